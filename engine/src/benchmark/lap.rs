//! The watch for what Python cannot time from outside.

use std::collections::BTreeMap;
use std::time::Instant;

use proofmill_kernels::Phase;
use proofmill_kernels::cpu::process_seconds;
use serde::Serialize;

use crate::Result;

/// The fields are those of `Lap` in `proofmill_bench.measuring`.
#[derive(Debug, Serialize)]
pub struct Lap {
    seconds: f64,
    cpu_seconds: f64,
    phases: BTreeMap<&'static str, f64>,
}

impl Lap {
    pub fn of<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let (before, spent, start) = (BTreeMap::from_iter(Phase::seconds()), process_seconds(), Instant::now());
        let result = work()?;
        let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), process_seconds() - spent);
        let phases = Phase::seconds().map(|(name, after)| (name, after - before[name])).collect();
        Ok((result, Self { seconds, cpu_seconds, phases }))
    }
}
