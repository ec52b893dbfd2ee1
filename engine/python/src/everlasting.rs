//! The parties to an everlasting-privacy election, other than its auditors.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use proofmill_engine::job::Monitor;
use proofmill_engine::{self as engine, Error, everlasting};
use pyo3::prelude::*;

use crate::{from_json, machine, pause, raise, supervise, to_json};

fn run<T: Send>(
    py: Python,
    progress: Option<Bound<PyAny>>,
    job: impl FnOnce(&Arc<Monitor>) -> engine::Result<T> + Send,
) -> PyResult<T> {
    supervise(py, &Arc::default(), progress, || pause(py), job)
}

/// Writes a key, or given a number of elections a credential. Returns its public part.
#[pyfunction]
pub fn everlasting_secret(
    py: Python,
    out: PathBuf,
    group: &str,
    elections: Option<usize>,
    options: &str,
) -> PyResult<Vec<u8>> {
    run(py, None, |monitor| match (from_json(group)?, machine(options, monitor)?, elections) {
        (level, machine, Some(elections)) => everlasting::register(&out, level, elections, &machine),
        (level, machine, None) => everlasting::make_key(&out, level, &machine),
    })
}

#[pyfunction]
pub fn everlasting_prepare(
    py: Python,
    out: PathBuf,
    manifest: &str,
    roll: &[u8],
    options: &str,
    progress: Option<Bound<PyAny>>,
) -> PyResult<String> {
    run(py, progress, |monitor| {
        everlasting::prepare(&out, from_json(manifest)?, roll.to_vec(), &machine(options, monitor)?, monitor)
    })
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct Booth(everlasting::Booth);

#[pymethods]
impl Booth {
    #[new]
    fn new(py: Python, board: PathBuf, options: &str) -> PyResult<Self> {
        // The machine outlives this call, so an interruption of this call must not stop it.
        let machine = machine(options, &Monitor::default()).map_err(raise)?;
        run(py, None, |monitor| everlasting::Booth::open(&board, machine, monitor)).map(Self)
    }

    fn facts(&self) -> PyResult<(String, [u8; 32])> {
        Ok((to_json(self.0.manifest())?, self.0.hash()))
    }

    fn cast(&self, py: Python, credential: PathBuf, choice: u32) -> PyResult<Vec<u8>> {
        run(py, None, |_| self.0.cast(&credential, choice))
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct Collector(Mutex<Option<everlasting::Collector>>);

impl Collector {
    fn with<T>(
        &self,
        work: impl FnOnce(&mut Option<everlasting::Collector>) -> Option<engine::Result<T>>,
    ) -> PyResult<T> {
        let result = work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
        result.unwrap_or_else(|| Err(Error::Usage("the board is finished".to_owned()))).map_err(raise)
    }
}

#[pymethods]
impl Collector {
    #[new]
    fn new(py: Python, board: PathBuf, out: PathBuf, keep: bool, progress: Option<Bound<PyAny>>) -> PyResult<Self> {
        let collector = run(py, progress, |monitor| everlasting::Collector::open(&board, &out, keep, monitor))?;
        Ok(Self(Mutex::new(Some(collector))))
    }

    fn add(&self, py: Python, ballot: &[u8]) -> PyResult<String> {
        py.detach(|| self.with(|collector| Some(collector.as_mut()?.add(ballot.to_vec()))))
    }

    fn finish(&self, py: Python, close: bool, key: Option<PathBuf>) -> PyResult<()> {
        py.detach(|| self.with(|collector| Some(collector.take()?.finish(close, key.as_deref()))))
    }

    fn discard(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
