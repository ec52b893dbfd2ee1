//! Messages in cells, and the board that the published tables combine to.
//!
//! A cell is the message's length, the message, zeros, a salt and a checksum. What two writes make of one cell passes
//! the checksum with probability 2^−64. The salt keeps equal messages from cancelling, which points do not.

use std::path::PathBuf;

use proofmill_kernels::expansion::xor;
use proofmill_kernels::secret::Randomness;

use super::share::PIECE_BYTES;
use super::store::{Kind, Reader};
use super::work::{Batch, Piece, parts};
use super::{Epoch, Hash, Scheme, curve, hash};
use crate::embedding::Embedding;
use crate::job::Session;
use crate::{Error, Result};

/// Cover traffic goes here, and is not read.
pub(super) const COVER_CELL: usize = 0;
const LENGTH_BYTES: usize = 2;
const CHECKSUM_BYTES: usize = 8;

fn salt_bytes(epoch: &Epoch) -> usize {
    if epoch.scheme == Scheme::Curve { 0 } else { 8 }
}

pub(super) fn capacity(epoch: &Epoch) -> usize {
    epoch.cell_bytes - LENGTH_BYTES - salt_bytes(epoch) - CHECKSUM_BYTES
}

fn checksum(epoch: &Hash, cell: usize, body: &[u8]) -> [u8; CHECKSUM_BYTES] {
    hash("cell", &[epoch, &(cell as u64).to_le_bytes(), body])
}

/// The content of a cell, for a message that fits.
pub(super) fn frame(epoch: &Epoch, cell: usize, message: &[u8], randomness: &mut Randomness) -> Vec<u8> {
    let mut body = [&(message.len() as u16).to_le_bytes(), message].concat();
    body.resize(LENGTH_BYTES + capacity(epoch), 0);
    body.extend(randomness.bytes(salt_bytes(epoch)).expose());
    body.extend(checksum(&epoch.digest(), cell, &body));
    body
}

#[derive(Debug, Default)]
pub struct Board {
    /// How many writes the servers committed.
    pub writes: u64,
    /// Each with its cell.
    pub messages: Vec<(usize, Vec<u8>)>,
    /// The cells that hold something other than one message.
    pub collisions: Vec<usize>,
}

impl Board {
    /// Combines the tables, of which `next(server, bytes)` gives the next bytes.
    pub(super) fn combine(
        session: &Session,
        epoch: &Epoch,
        writes: u64,
        next: &mut dyn FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let (mut board, width, digest) = (Self { writes, ..Self::default() }, epoch.stored_bytes(), epoch.digest());
        let embedding = (epoch.scheme == Scheme::Curve).then(|| Embedding::new(&curve::group())).transpose()?;
        for cells in parts(epoch.table_bytes() / width, PIECE_BYTES / width) {
            let (size, mut bytes) = (cells.len() * width, vec![0; epoch.servers * cells.len() * width]);
            bytes.chunks_mut(size).enumerate().try_for_each(|(server, part)| next(server, part))?;
            if embedding.is_some() {
                bytes = Batch::new(epoch, 0, &[], false).ask(session, Piece::Combine(bytes.into()))?;
            } else {
                let (first, second) = bytes.split_at_mut(size);
                xor(first, second);
            }
            for (cell, content) in
                cells.zip(bytes.chunks(width)).filter(|&(cell, _)| cell != COVER_CELL && cell < epoch.cells)
            {
                let content = match &embedding {
                    Some(embedding) => embedding.extract(content),
                    None => (content.iter().fold(0, |any, byte| any | byte) != 0).then(|| content.to_vec()),
                };
                content.into_iter().for_each(|content| board.post(epoch, &digest, cell, &content));
            }
        }
        Ok(board)
    }

    fn post(&mut self, epoch: &Epoch, digest: &Hash, cell: usize, content: &[u8]) {
        let (body, stated) = content.split_at(content.len() - CHECKSUM_BYTES);
        let length = usize::from(u16::from_le_bytes([body[0], body[1]]));
        if stated == checksum(digest, cell, body) && length <= capacity(epoch) {
            self.messages.push((cell, body[LENGTH_BYTES..][..length].to_vec()));
        } else {
            self.collisions.push(cell);
        }
    }
}

/// Combines the files that the servers have published, in any order.
pub fn read(session: &Session, epoch: &Epoch, tables: &[PathBuf]) -> Result<Board> {
    let mut readers: Vec<Reader> =
        tables.iter().map(|path| Reader::open(path, Kind::Published, epoch)).collect::<Result<_>>()?;
    readers.sort_by_key(|reader| reader.server);
    if !readers.iter().map(|reader| reader.server).eq(0..epoch.servers) {
        return Err(Error::Usage(format!(
            "the table of each of the epoch's {} servers is needed, once",
            epoch.servers
        )));
    } else if readers.iter().any(|reader| (reader.writes, reader.state) != (readers[0].writes, readers[0].state)) {
        return Err(Error::Usage(
            "the servers have not committed the same writes, so their tables say nothing".to_owned(),
        ));
    }
    let board = Board::combine(session, epoch, readers[0].writes, &mut |server, bytes| readers[server].fill(bytes))?;
    readers.into_iter().try_for_each(Reader::finish).map(|()| board)
}
