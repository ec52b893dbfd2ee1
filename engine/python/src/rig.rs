//! One raw kernel with its input, for `proofmill bench` to time.

use std::sync::Mutex;

use proofmill_engine::benchmark;
use pyo3::prelude::*;

use crate::kept::Kept;
use crate::{from_json, machine, to_json};

#[pyclass(frozen, module = "proofmill._native")]
pub struct Rig(Kept<Mutex<benchmark::Rig>>);

#[pymethods]
impl Rig {
    #[new]
    fn new(py: Python, order: &str, options: &str) -> PyResult<Self> {
        Kept::new(py, "Rig", |monitor| Ok(benchmark::Rig::new(from_json(order)?, machine(options, monitor)?)?.into()))
            .map(Self)
    }

    fn run(&self, py: Python) -> PyResult<String> {
        to_json(&self.0.call(py, |rig| rig.lock().expect("a rig is not used after a panic").run())?)
    }

    fn answer(&self, py: Python) -> PyResult<[u8; 32]> {
        self.0.call(py, |rig| rig.lock().expect("a rig is not used after a panic").answer())
    }
}
