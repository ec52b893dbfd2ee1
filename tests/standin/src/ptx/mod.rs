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
pub struct Module {
    source: parse::Source,
    kernels: HashMap<String, OnceLock<Result<Arc<Kernel>, Fault>>>,
}

impl Module {
    pub fn split(ptx: &str) -> Result<Self, Fault> {
        let source = parse::module(ptx)?;
        Ok(Self { kernels: source.entries.keys().map(|name| (name.clone(), OnceLock::new())).collect(), source })
    }

    pub fn kernel(&self, name: &str) -> Option<Result<Arc<Kernel>, Fault>> {
        let translate = || {
            let entry = parse::entry(&self.source, &self.source.entries[name])?;
            translate::kernel(name, entry, &self.source.constants).map(Arc::new)
        };
        Some(self.kernels.get(name)?.get_or_init(translate).clone())
    }
}

pub struct Kernel {
    pub name: String,
    pub max_threads: u32,
    /// The blocks that its launch bounds ask to fit on a multiprocessor.
    pub resident_blocks: u32,
    /// Where each parameter lies in the parameter space.
    parameters: Vec<Range<usize>>,
    shared_bytes: usize,
    constants: Vec<u8>,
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
