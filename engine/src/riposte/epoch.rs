//! An epoch's public parameters, and the sizes that follow from them.

use std::path::Path;

use proofmill_formats::json;
use proofmill_formats::riposte::read_file;
use serde::{Deserialize, Serialize};

use super::write::HEADER_BYTES;
use super::{Hash, board, curve, hash, square_root, tree};
use crate::{Error, Result};

const VERSION: u64 = 1;
pub(super) const MAX_FILE_BYTES: u64 = 1 << 16;
const MAX_TABLE_BYTES: usize = 16 << 30;
/// The writes of one batch and their evidence, together.
const BATCH_BYTES: usize = 64 << 20;
const MAX_BATCH_WRITES: usize = 1 << 15;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    /// Two servers and an auditor.
    #[default]
    SquareRoot,
    /// Two servers.
    Tree,
    /// Any number of servers, on P-256.
    Curve,
}

/// What an operator chooses.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    pub scheme: Scheme,
    pub cells: usize,
    pub cell_bytes: Option<usize>,
    pub servers: Option<usize>,
    pub min_writes: u64,
}

impl Default for Plan {
    fn default() -> Self {
        Self { scheme: Scheme::default(), cells: 1 << 16, cell_bytes: None, servers: None, min_writes: 100 }
    }
}

/// Only [`Epoch::new`] and [`Epoch::parse`] check the fields.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Epoch {
    version: u64,
    pub(super) id: String,
    pub(super) scheme: Scheme,
    pub(super) servers: usize,
    pub(super) cells: usize,
    pub(super) cell_bytes: usize,
    /// No server publishes a table with fewer.
    pub(super) min_writes: u64,
}

/// An epoch with its sizes.
#[derive(Debug, Serialize)]
pub struct Facts {
    #[serde(flatten)]
    epoch: Epoch,
    message_bytes: usize,
    write_bytes: usize,
    table_bytes: usize,
    batch_limit: usize,
}

impl Epoch {
    pub fn new(plan: &Plan, id: [u8; 16]) -> Result<Self> {
        let (servers, cell_bytes) = if plan.scheme == Scheme::Curve { (3, curve::PAYLOAD_BYTES) } else { (2, 160) };
        let (servers, cell_bytes) = (plan.servers.unwrap_or(servers), plan.cell_bytes.unwrap_or(cell_bytes));
        let (id, Plan { scheme, cells, min_writes, .. }) = (const_hex::encode(id), *plan);
        let epoch = Self { version: VERSION, id, scheme, servers, cells, cell_bytes, min_writes };
        epoch.flaw().map_or(Ok(epoch), |flaw| Err(Error::Usage(flaw.to_owned())))
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let Versioned { version } = json::typed(bytes, 100).map_err(|flaw| flaw.in_file(name))?;
        if version != VERSION {
            let cause = format!("{name}: the epoch has version {version}, and this Proofmill reads version {VERSION}");
            return Err(proofmill_formats::Error::Unsupported(cause).into());
        }
        let epoch: Self = json::typed(bytes, 100).map_err(|flaw| flaw.in_file(name))?;
        epoch.flaw().map_or(Ok(epoch), |flaw| Err(proofmill_formats::Error::refused(name, flaw).into()))
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &read_file(path, MAX_FILE_BYTES)?)
    }

    fn flaw(&self) -> Option<&'static str> {
        let on_curve = self.scheme == Scheme::Curve;
        Some(match () {
            () if self.id.len() != 32 || !self.id.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                "an epoch's id has 32 hex digits"
            }
            () if self.min_writes == 0 => "the minimum of writes must be at least 1",
            () if !(4..=1 << if on_curve { 24 } else { 28 }).contains(&self.cells) => {
                "a table has from 4 to 2^28 cells, or to 2^24 in the curve scheme"
            }
            () if !(2..=if on_curve { 16 } else { 2 }).contains(&self.servers) => {
                "there are 2 servers, or from 2 to 16 in the curve scheme"
            }
            () if on_curve && self.cell_bytes != curve::PAYLOAD_BYTES => "a cell of the curve scheme has 31 bytes",
            () if !(on_curve || (32..=4096).contains(&self.cell_bytes) && self.cell_bytes.is_multiple_of(16)) => {
                "a cell has a multiple of 16 bytes, from 32 to 4096"
            }
            () if self.cells * self.cell_bytes > MAX_TABLE_BYTES => "a table has at most 16 GiB",
            () => return None,
        })
    }

    pub fn facts(&self) -> Facts {
        let (write_bytes, table_bytes, batch_limit) = (self.write_bytes(), self.table_bytes(), self.batch_limit());
        Facts { epoch: self.clone(), message_bytes: board::capacity(self), write_bytes, table_bytes, batch_limit }
    }

    pub(super) fn digest(&self) -> Hash {
        let numbers =
            [self.scheme as u64, self.servers as u64, self.cells as u64, self.cell_bytes as u64, self.min_writes];
        hash("epoch", &[self.id.as_bytes(), numbers.map(u64::to_le_bytes).as_flattened()])
    }

    /// y, the cells in a row. A square-root key has 129·x + 8·w·y bits, which is least near y = √(129·L / 8·w).
    pub(super) fn columns(&self) -> usize {
        match self.scheme {
            Scheme::SquareRoot => {
                1 << (129 * self.cells / (8 * self.cell_bytes)).isqrt().clamp(2, self.cells / 2).ilog2()
            }
            Scheme::Tree => self.cells.next_power_of_two().min(256),
            Scheme::Curve => self.cells.isqrt(),
        }
    }

    /// x. Cells past the last one fill the last row, and are never read.
    pub(super) fn rows(&self) -> usize {
        self.cells.div_ceil(self.columns())
    }

    /// The bytes of a cell in a server's table.
    pub(super) fn stored_bytes(&self) -> usize {
        if self.scheme == Scheme::Curve { curve::POINT_BYTES } else { self.cell_bytes }
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.columns() * self.stored_bytes()
    }

    pub(super) fn table_bytes(&self) -> usize {
        self.rows() * self.row_bytes()
    }

    pub(super) fn write_bytes(&self) -> usize {
        HEADER_BYTES
            + match self.scheme {
                Scheme::SquareRoot => square_root::key_bytes(self),
                Scheme::Tree => tree::key_bytes(self),
                Scheme::Curve => curve::key_bytes(self),
            }
    }

    pub(super) fn evidence_bytes(&self) -> usize {
        size_of::<Hash>() * if self.scheme == Scheme::SquareRoot { 1 + self.rows() + self.columns() } else { 1 }
    }

    pub fn batch_limit(&self) -> usize {
        (BATCH_BYTES / (self.write_bytes() + self.evidence_bytes())).clamp(1, MAX_BATCH_WRITES)
    }

    pub(super) fn check_batch(&self, writes: usize) -> Result<()> {
        match self.batch_limit() {
            limit if writes > limit => Err(Error::Usage(format!(
                "a batch of this epoch has at most {limit} writes, and this one has {writes}"
            ))),
            _ => Ok(()),
        }
    }
}
