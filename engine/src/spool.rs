//! Intermediate results that may outgrow memory.

use std::cell::RefCell;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use tempfile::SpooledTempFile;

use crate::{Error, Result};

/// Values set aside for later: in memory at first, then in a temporary file that has no name.
pub struct Spool(SpooledTempFile);

/// Where a value is in its [`Spool`].
#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    start: u64,
    bytes: usize,
}

impl Default for Spool {
    fn default() -> Self {
        Self(SpooledTempFile::new(16 << 20))
    }
}

impl Spool {
    pub fn put(&mut self, value: &(impl Serialize + ?Sized)) -> Result<Ticket> {
        let bytes = postcard::to_vec(value)?;
        let start = self.0.seek(SeekFrom::End(0)).map_err(Error::Scratch)?;
        self.0.write_all(&bytes).map_err(Error::Scratch)?;
        Ok(Ticket { start, bytes: bytes.len() })
    }

    pub fn get<T: DeserializeOwned>(&mut self, ticket: Ticket) -> Result<T> {
        let mut bytes = vec![0; ticket.bytes];
        self.0
            .seek(SeekFrom::Start(ticket.start))
            .and_then(|_| self.0.read_exact(&mut bytes))
            .map_err(Error::Scratch)?;
        Ok(postcard::from_bytes(&bytes)?)
    }
}

/// A column of values of one width, set aside in blocks and read by ranges of rows.
pub struct Shelf {
    width: usize,
    spool: Mutex<Spool>,
    /// In order, with no gap.
    blocks: Vec<(Range<usize>, Ticket)>,
}

impl Shelf {
    /// Each ticket is for the bytes of its rows.
    pub fn new(width: usize, spool: Spool, mut blocks: Vec<(Range<usize>, Ticket)>) -> Self {
        blocks.sort_by_key(|(rows, _)| (rows.start, rows.end));
        Self { width, spool: Mutex::new(spool), blocks }
    }

    pub fn rows(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let mut values = Vec::with_capacity(rows.len() * self.width);
        let from = self.blocks.partition_point(|(block, _)| block.end <= rows.start);
        for (block, ticket) in self.blocks[from..].iter().take_while(|(block, _)| block.start < rows.end) {
            let bytes: ByteBuf = self.spool.lock().expect("nothing panics under the lock").get(*ticket)?;
            let at = |row: usize| (row.clamp(block.start, block.end) - block.start) * self.width;
            values.extend(&bytes[at(rows.start)..at(rows.end)]);
        }
        Ok(values)
    }
}

/// Sorts any number of items, holding a fixed number of them in memory.
pub struct Sorter<T> {
    held: Vec<T>,
    capacity: usize,
    spool: Spool,
    /// Each sorted run, in blocks that are read back one at a time.
    runs: Vec<Vec<Ticket>>,
}

impl<T: Ord + Serialize + DeserializeOwned> Sorter<T> {
    pub fn new(capacity: usize) -> Self {
        Self { held: Vec::new(), capacity, spool: Spool::default(), runs: Vec::new() }
    }

    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        for item in items {
            self.held.push(item);
            if self.held.len() == self.capacity {
                self.held.sort_unstable();
                let blocks = self.held.chunks(self.capacity.div_ceil(1024)).map(|block| self.spool.put(block));
                self.runs.push(blocks.collect::<Result<_>>()?);
                self.held.clear();
            }
        }
        Ok(())
    }

    /// Hands all items to `consume` in ascending order.
    pub fn drain<R>(mut self, consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> Result<R>) -> Result<R> {
        self.held.sort_unstable();
        let (spool, failure) = (RefCell::new(self.spool), RefCell::new(None));
        let block = |&ticket: &Ticket| {
            spool.borrow_mut().get::<Vec<T>>(ticket).map_err(|error| failure.replace(Some(error))).unwrap_or_default()
        };
        let result = consume(&mut self.runs.iter().map(|run| run.iter().flat_map(&block)).kmerge().merge(self.held));
        failure.into_inner().map_or(result, Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_across_runs() {
        for count in [0, 99, 100, 101, 1234] {
            let items = (0..count).map(|i: u32| i.wrapping_mul(2_654_435_761) % 500);
            let mut sorter = Sorter::new(100);
            sorter.extend(items.clone()).unwrap();
            assert!(sorter.held.len() < 100);
            assert_eq!(sorter.drain(|sorted| Ok(sorted.collect_vec())).unwrap(), items.sorted().collect_vec());
        }
    }
}
