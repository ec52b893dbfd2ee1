//! A table that stays on a GPU: the host side of `expansion.cu`.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::Gpu;
use super::buffer::{Buffer, Draft};
use super::device::Device;
use super::modules::EXPANSION;
use crate::Result;
use crate::expansion::{self, Block};

/// The rows that a thread of `streams` has.
const STRIP: usize = 4;
const SCHEDULE_BYTES: usize = 11 * size_of::<Block>();

#[repr(C)]
#[derive(Clone, Copy)]
struct Key {
    first_row: u32,
    rows: u32,
    first_seed: u32,
    word: u32,
}

#[repr(C)]
struct Pass {
    before: u64,
    keys: u64,
    seeds: u64,
    bits: u64,
    material: u64,
    round_keys: u64,
    sums: u64,
    key_count: u32,
    first_row: u32,
    rows: u32,
    word_blocks: u32,
    depth: u32,
    checked: u32,
    first_scheduled: u32,
    scheduled: u32,
}

// SAFETY: plain data, laid out as its namesake in `expansion.cu`.
unsafe impl DeviceRepr for Pass {}

#[derive(Clone)]
pub struct Kernels {
    device: Arc<Device>,
    schedule: CudaFunction,
    streams: CudaFunction,
    trees: CudaFunction,
}

impl Kernels {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let device = gpu.open()?;
        let [schedule, streams, trees] = ["schedule", "streams", "trees"].map(|name| device.kernel(&EXPANSION, name));
        Ok(Self { device, schedule: schedule?, streams: streams?, trees: trees? })
    }

    pub fn table(&self, bytes: usize, content: Option<&[u8]>) -> Result<Table> {
        let blocks = match content {
            Some(content) => Buffer::upload(&self.device, content)?,
            None => Draft::zeroed(&self.device, bytes)?.finish()?,
        };
        Ok(Table { kernels: self.clone(), blocks })
    }
}

/// A pass writes a new buffer, so the device needs room for the table twice.
pub struct Table {
    kernels: Kernels,
    blocks: Buffer,
}

fn narrow(number: usize) -> u32 {
    u32::try_from(number).expect("a pass has fewer than 2^32 of anything")
}

impl Table {
    /// [`expansion::Table::add`], which has checked the keys' sizes and cut them to the rows.
    pub fn add(&mut self, rows: Range<usize>, width: usize, keys: &[expansion::Key]) -> Result<Vec<Block>> {
        let Kernels { device, schedule, streams, trees } = &self.kernels;
        let (mut listed, mut seeds, mut bits, mut material) =
            (Vec::new(), Vec::<Block>::new(), Vec::<u8>::new(), Vec::<Block>::new());
        for key in keys {
            let [first_row, rows, first_seed, word] =
                [key.first_row, key.seeds.len(), seeds.len(), material.len()].map(narrow);
            listed.push(Key { first_row, rows, first_seed, word });
            seeds.extend(key.seeds);
            bits.extend(key.bits);
            material.extend(key.word);
            material.extend(key.tree.iter().flat_map(|tree| tree.corrections.as_flattened()));
            if let Some(check) = key.tree.and_then(|tree| tree.check.as_ref()) {
                material.extend([&check.hash_key[..], &check.correction, &check.sum_key].concat().as_chunks().0);
            }
        }
        seeds.extend(keys.iter().filter_map(|key| key.tree).flat_map(|tree| [tree.extend, tree.convert]));
        let (kernel, threads, scheduled) = match keys[0].tree {
            None => (streams, rows.len().div_ceil(STRIP) * width, 0..seeds.len()),
            Some(_) => (trees, rows.len() << keys[0].depth(), bits.len()..seeds.len()),
        };

        let (listed, seeds) = (Buffer::upload(device, &listed)?, Buffer::upload(device, &seeds)?);
        let (bits, material) = (Buffer::upload(device, &bits)?, Buffer::upload(device, &material)?);
        let round_keys = Draft::new(device, scheduled.len() * SCHEDULE_BYTES)?;
        let sums = Draft::zeroed(device, keys.len() * keys[0].sum_blocks() * size_of::<Block>())?;
        let after = Draft::new(device, rows.len() * width * size_of::<Block>())?;
        let pass = Pass {
            before: self.blocks.address(),
            keys: listed.address(),
            seeds: seeds.address(),
            bits: bits.address(),
            material: material.address(),
            round_keys: round_keys.address(),
            sums: sums.address(),
            key_count: narrow(keys.len()),
            first_row: narrow(rows.start),
            rows: narrow(rows.len()),
            word_blocks: narrow(keys[0].word.len()),
            depth: narrow(keys[0].depth()),
            checked: keys[0].is_checked().into(),
            first_scheduled: narrow(scheduled.start),
            scheduled: narrow(scheduled.len()),
        };
        // SAFETY: the buffers have the sizes that `pass` states. Each key lies within the rows and has the material of
        // the first key's kind, and some key has a seed.
        unsafe {
            round_keys.run(schedule, scheduled.len(), &[&seeds], &pass)?;
            after.run(kernel, narrow(threads) as usize, &[&self.blocks, &listed, &seeds, &bits, &material], &pass)?;
        }
        let sums = sums.finish()?.download()?;
        self.blocks = after.finish()?;
        Ok(sums.as_chunks().0.to_vec())
    }

    pub fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        self.blocks.read(start, out)
    }
}
