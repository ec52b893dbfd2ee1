//! One server's share of the table, wherever it is kept.

use std::ops::Range;
use std::sync::Mutex;

use proofmill_kernels::expansion::{Block, Expander, Table, xor};
use proofmill_kernels::secret::SecretBytes;
use rayon::prelude::*;

use super::work::{Batch, Piece, parts};
use super::{Epoch, Scheme, curve};
use crate::Result;
use crate::job::{Device, Machine, Session};

/// The table goes to workers, and to files, in pieces of this size.
pub(super) const PIECE_BYTES: usize = 4 << 20;
/// Cells times writes in a piece of the curve scheme: a second or two of one core.
const PIECE_TERMS: usize = 1 << 17;

pub(super) enum Share {
    /// On this machine's processor, or split by rows among its GPUs, where it stays between batches.
    Resident(Vec<(Expander, Table)>),
    /// Here, while stages compute what it gains.
    Staged(SecretBytes),
    /// Only the sums are wanted.
    Unkept,
}

/// A table with no write in it.
pub(super) fn empty(epoch: &Epoch) -> SecretBytes {
    match epoch.scheme {
        Scheme::Curve => curve::group().identity().repeat(epoch.rows() * epoch.columns()).into(),
        _ => SecretBytes::zeros(epoch.table_bytes()),
    }
}

impl Share {
    pub fn resident(epoch: &Epoch, cells: SecretBytes, machine: &Machine) -> Result<Self> {
        let (width, mut devices) = (epoch.row_bytes() / size_of::<Block>(), Vec::from_iter(machine.devices()));
        devices.drain(..usize::from(devices.len() > 1));
        let (slabs, mut cells) = (parts(epoch.rows(), epoch.rows().div_ceil(devices.len())), Some(cells));
        let place = |(rows, device): (Range<usize>, &Device)| {
            let part = |all: &SecretBytes| {
                all.expose()[rows.start * epoch.row_bytes()..rows.end * epoch.row_bytes()].to_vec().into()
            };
            let content = if rows.len() == epoch.rows() { cells.take() } else { cells.as_ref().map(part) };
            let aes = device.expander()?;
            let table = aes.table(rows, width, content)?;
            Ok((aes, table))
        };
        machine.on_threads(|| slabs.zip(devices).map(place).collect::<Result<_>>().map(Self::Resident))
    }

    /// Adds the writes, and returns their sums side by side if they are `checked`. After an error the table is unknown.
    pub fn add(&mut self, session: &Session, batch: &Batch, checked: bool) -> Result<Vec<u8>> {
        let (epoch, mut sums) = (&*batch.epoch, Vec::new());
        let mut join = |more: &[u8]| {
            sums.resize(more.len(), 0);
            xor(&mut sums, more);
        };
        match self {
            _ if batch.writes.is_empty() => {}
            Self::Unkept if !checked => {}
            Self::Resident(tables) => {
                let each = tables.par_iter_mut().map(|(aes, table)| batch.add_to(table, aes, checked));
                session.install(|| each.collect::<Result<Vec<_>>>())?.iter().for_each(|more| join(more));
            }
            Self::Staged(cells) if epoch.scheme == Scheme::Curve => {
                let (column, cells) = (epoch.rows() * curve::POINT_BYTES, Mutex::new(cells));
                let cells = || cells.lock().expect("nothing panics under the lock");
                let most = PIECE_TERMS / epoch.rows() / (1 + batch.writes.len());
                let mut pieces = parts(epoch.columns(), most).map(|columns| {
                    let part = cells().expose()[columns.start * column..columns.end * column].to_vec();
                    Piece::Columns(columns, part.into())
                });
                batch.run(session, &mut pieces, &mut |answer| {
                    let after = answer.cells.expose();
                    cells().expose_mut()[answer.start * column..][..after.len()].copy_from_slice(after);
                })?;
            }
            Self::Staged(_) | Self::Unkept => {
                let kept = matches!(self, Self::Staged(_));
                let mut pieces = parts(epoch.rows(), PIECE_BYTES / epoch.row_bytes()).map(|rows| Piece::Rows {
                    rows,
                    kept,
                    checked,
                });
                batch.run(session, &mut pieces, &mut |answer| {
                    if let Self::Staged(cells) = self {
                        xor(&mut cells.expose_mut()[answer.start * epoch.row_bytes()..], answer.cells.expose());
                    }
                    join(answer.sums.expose());
                })?;
            }
        }
        Ok(sums)
    }

    /// Hands over the table's bytes, in order.
    pub fn export(&self, epoch: &Epoch, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self {
            Self::Resident(tables) => {
                let mut buffer = SecretBytes::zeros(PIECE_BYTES.min(epoch.table_bytes()));
                for (_, table) in tables {
                    for range in parts(table.rows().len() * epoch.row_bytes(), PIECE_BYTES) {
                        let piece = &mut buffer.expose_mut()[..range.len()];
                        table.read(range.start, piece)?;
                        take(piece)?;
                    }
                }
                Ok(())
            }
            Self::Staged(cells) => cells.expose().chunks(PIECE_BYTES).try_for_each(take),
            Self::Unkept => Ok(()),
        }
    }
}
