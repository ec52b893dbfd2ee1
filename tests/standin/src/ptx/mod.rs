//! Runs PTX a warp at a time.
//!
//! A kernel is parsed (`parse`) and translated (`translate`) into a list of closures, each of which does one
//! instruction (`instructions`) for all 32 lanes with the host's vector unit (`warp`). `schedule` deals with branches,
//! divergence and barriers.

mod instructions;
mod parse;
mod schedule;
mod translate;
mod warp;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use schedule::{Counts, Launch};

use crate::Fault;

/// Kernels are translated when they are first asked for.
pub struct Module(HashMap<String, Entry>);

struct Entry {
    text: String,
    kernel: OnceLock<Result<Arc<Kernel>, Fault>>,
}

impl Module {
    pub fn split(ptx: &str) -> Result<Self, Fault> {
        let entries = parse::entries(ptx)?.into_iter();
        Ok(Self(entries.map(|(name, text)| (name, Entry { text, kernel: OnceLock::new() })).collect()))
    }

    pub fn kernel(&self, name: &str) -> Option<Result<Arc<Kernel>, Fault>> {
        let Entry { text, kernel } = self.0.get(name)?;
        Some(kernel.get_or_init(|| translate::kernel(name, parse::entry(text)?).map(Arc::new)).clone())
    }
}

pub struct Kernel {
    pub name: String,
    pub max_threads: u32,
    /// Where each parameter lies in the parameter space.
    parameters: Vec<Range<usize>>,
    shared_bytes: usize,
    /// What a warp's registers hold when it starts.
    registers: warp::Warp,
    steps: Vec<translate::Step>,
}

impl Kernel {
    /// The parameter space, from the bytes that `argument` returns for each parameter's index and size.
    pub fn pack<'a>(&self, argument: impl Fn(usize, usize) -> &'a [u8]) -> Vec<u8> {
        let mut space = vec![0; self.parameters.last().map_or(0, |last| last.end)];
        for (index, range) in self.parameters.iter().enumerate() {
            space[range.clone()].copy_from_slice(argument(index, range.len()));
        }
        space
    }
}
