//! Something with threads and devices of its own, which lives as long as a Python object.

use std::sync::{Arc, Mutex};

use proofmill_engine::Result;
use proofmill_engine::job::Monitor;
use pyo3::prelude::*;

use crate::{UsageError, pause, supervise};

pub struct Kept<V> {
    pub value: V,
    /// The Python class.
    name: &'static str,
    monitor: Arc<Monitor>,
    /// Calls take turns: each uses all the threads, and an interrupt is meant for one.
    turn: Mutex<()>,
    /// A forked process has none of the threads.
    process: u32,
}

impl<V: Send + Sync> Kept<V> {
    pub fn new(py: Python, name: &'static str, open: impl FnOnce(&Arc<Monitor>) -> Result<V> + Send) -> PyResult<Self> {
        let monitor = Arc::new(Monitor::default());
        let value = supervise(py, &monitor, None, || pause(py), open)?;
        Ok(Self { value, name, monitor, turn: Mutex::default(), process: std::process::id() })
    }

    pub fn call<T: Send>(&self, py: Python, work: impl FnOnce(&V) -> Result<T> + Send) -> PyResult<T> {
        if self.process != std::process::id() {
            let name = self.name;
            return Err(UsageError::new_err(format!("a {name} cannot be used after a fork: make one in each process")));
        }
        let _turn = pyo3::sync::MutexExt::lock_py_attached(&self.turn, py);
        self.monitor.resume();
        supervise(py, &self.monitor, None, || pause(py), |_| work(&self.value))
    }
}
