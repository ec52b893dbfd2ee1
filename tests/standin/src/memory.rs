//! Device memory that checks every access.
//!
//! An address holds the allocation's number above the offset. Numbers are never reused, so one look-up checks the
//! bounds, and a stale pointer or one of another device names no allocation.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};
use std::sync::{Arc, Mutex};

use crate::Fault;
use crate::order::{History, Moment, Use};

const OFFSET_BITS: u32 = 36;
const WRITTEN: u16 = 0x100;

/// Bytes, each with a flag for whether it has been written.
pub struct Bytes(Box<[AtomicU16]>);

impl Bytes {
    pub fn unwritten(length: usize) -> Self {
        Self((0..length).map(|_| AtomicU16::new(0)).collect())
    }

    pub fn holding(bytes: &[u8]) -> Self {
        Self(bytes.iter().map(|&byte| AtomicU16::new(WRITTEN | u16::from(byte))).collect())
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Fault> {
        let mut flags = WRITTEN;
        for (cell, byte) in self.range(offset, into.len())?.iter().zip(into) {
            let cell = cell.load(Relaxed);
            flags &= cell;
            *byte = cell as u8;
        }
        if flags == 0 { Err(format!("a read of unwritten memory at offset {offset}")) } else { Ok(()) }
    }

    pub fn write(&self, offset: u64, from: &[u8]) -> Result<(), Fault> {
        for (cell, &byte) in self.range(offset, from.len())?.iter().zip(from) {
            cell.store(WRITTEN | u16::from(byte), Relaxed);
        }
        Ok(())
    }

    fn range(&self, offset: u64, length: usize) -> Result<&[AtomicU16], Fault> {
        let range = self.0.get(offset as usize..).and_then(|rest| rest.get(..length));
        range.ok_or_else(|| format!("out of bounds: {length} bytes at offset {offset} of {}", self.0.len()))
    }
}

struct Allocation {
    bytes: Bytes,
    history: Mutex<History>,
}

/// The global memory of one device.
#[derive(Default)]
pub struct Heap(Mutex<HashMap<u64, Arc<Allocation>>>);

impl Heap {
    /// `None` if the heap would grow beyond `limit`. Without a `moment`, any stream may use the memory at once.
    pub fn allocate(&self, length: usize, limit: usize, moment: Option<&Moment>) -> Option<u64> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let mut allocations = self.0.lock().unwrap();
        let used: usize = allocations.values().map(|allocation| allocation.bytes.0.len()).sum();
        if length > limit - used {
            return None;
        }
        let mut history = History::default();
        if let Some(moment) = moment {
            history.record(Use::Write, moment).expect("the first use has nothing to race with");
        }
        let number = NEXT_NUMBER.fetch_add(1, Relaxed);
        allocations.insert(number, Arc::new(Allocation { bytes: Bytes::unwritten(length), history: history.into() }));
        Some(number << OFFSET_BITS)
    }

    pub fn free(&self, address: u64, moment: &Moment) -> Result<(), Fault> {
        let (number, offset) = split(address);
        let allocation = self.0.lock().unwrap().remove(&number).filter(|_| offset == 0);
        allocation.ok_or_else(|| stale(address))?.history.lock().unwrap().record(Use::Write, moment)
    }

    /// The heap as one copy or launch uses it.
    pub fn view(&self, moment: Moment) -> View<'_> {
        View { heap: self, moment, touched: Vec::new() }
    }
}

pub struct View<'a> {
    heap: &'a Heap,
    moment: Moment,
    /// The uses that are already in their allocation's history.
    touched: Vec<(u64, Use, Arc<Allocation>)>,
}

impl View<'_> {
    /// The allocation that `address` points into, and the offset there.
    pub fn locate(&mut self, address: u64, what: Use) -> Result<(&Bytes, u64), Fault> {
        let (number, offset) = split(address);
        let known = self.touched.iter().position(|touched| (touched.0, touched.1) == (number, what));
        if known.is_none() {
            let allocation = self.heap.0.lock().unwrap().get(&number).ok_or_else(|| stale(address))?.clone();
            allocation.history.lock().unwrap().record(what, &self.moment)?;
            self.touched.push((number, what, allocation));
        }
        Ok((&self.touched[known.unwrap_or(self.touched.len() - 1)].2.bytes, offset))
    }

    /// Makes the allocation at `address` read as zeros in this view only.
    pub fn blank(&mut self, address: u64) -> Result<(), Fault> {
        let bytes = Bytes::holding(&vec![0; self.locate(address, Use::Read)?.0.0.len()]);
        self.touched
            .insert(0, (split(address).0, Use::Read, Arc::new(Allocation { bytes, history: Mutex::default() })));
        Ok(())
    }

    /// Fills the allocation at `address` with zeros.
    pub fn clear(&mut self, address: u64) -> Result<(), Fault> {
        let (bytes, _) = self.locate(address, Use::Write)?;
        bytes.write(0, &vec![0; bytes.0.len()])
    }
}

fn split(address: u64) -> (u64, u64) {
    (address >> OFFSET_BITS, address % (1 << OFFSET_BITS))
}

fn stale(address: u64) -> Fault {
    format!("{address:#x} is not allocated on this device")
}
