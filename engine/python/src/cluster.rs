//! The two ends of a job on other machines, for a scheduler in Python. `_native.pyi` describes them.

use std::sync::Arc;
use std::time::Duration;

use proofmill_engine::job::{self, Machine, Seal};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::{from_json, raise};

#[pyclass(frozen, module = "proofmill._native")]
pub struct Queue(pub job::Queue);

#[pymethods]
impl Queue {
    fn take(&self, py: Python, seconds: f64) -> Option<Parcel> {
        py.detach(|| self.0.take(Duration::try_from_secs_f64(seconds).unwrap_or_default())).map(Parcel)
    }

    fn finish(&self, id: u64, node: String, reply: &[u8]) {
        self.0.finish(id, node, reply.to_vec());
    }

    fn abandon(&self, id: u64, reason: String) {
        self.0.abandon(id, reason);
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct Parcel(job::Parcel);

#[pymethods]
impl Parcel {
    #[getter]
    fn id(&self) -> u64 {
        self.0.id
    }

    #[getter]
    fn stage(&self) -> u64 {
        self.0.stage
    }

    #[getter]
    fn name(&self) -> String {
        self.0.name()
    }

    #[getter]
    fn resident_bytes(&self) -> u64 {
        self.0.resident_bytes()
    }

    fn task(&self) -> &[u8] {
        &self.0.task
    }

    fn by_reference(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.by_reference()).map_err(raise)
    }

    fn by_value(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.by_value()).map_err(raise)
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct Outpost(job::Outpost);

#[pymethods]
impl Outpost {
    #[new]
    fn new(py: Python, options: &str, key: Option<&[u8]>) -> PyResult<Self> {
        let machine = py.detach(|| Machine::new(&from_json(options)?, Arc::default())).map_err(raise)?;
        py.detach(|| machine.use_gpus());
        Ok(Self(job::Outpost::new(machine, Seal::new(key).map_err(raise)?)))
    }

    #[getter]
    fn slots(&self) -> usize {
        self.0.slots()
    }

    fn run(&self, py: Python, task: PyBackedBytes, shard: PyBackedBytes) -> PyResult<Option<Vec<u8>>> {
        py.detach(|| self.0.run(&task, &shard)).map_err(raise)
    }
}
