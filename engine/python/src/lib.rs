//! The native module. Options come in and results go out as JSON, which the Python package gives types.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use proofmill_engine::job::{Machine, Monitor, Session};
use proofmill_engine::{self as engine, Error, benchmark, electionguard};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

pyo3::import_exception!(proofmill.errors, DeviceError);
pyo3::import_exception!(proofmill.errors, InputError);
pyo3::import_exception!(proofmill.errors, ProofmillError);
pyo3::import_exception!(proofmill.errors, UsageError);

/// How often the calling thread looks for signals and reports progress.
const POLL: Duration = Duration::from_millis(100);

fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Input(_) => InputError::new_err(message),
        Error::Kernel(_) => DeviceError::new_err(message),
        Error::Usage(_) => UsageError::new_err(message),
        Error::Scratch(_) | Error::Internal(_) => ProofmillError::new_err(message),
    }
}

fn from_json<T: DeserializeOwned>(json: &str) -> engine::Result<T> {
    // The position in a text that the caller never saw would only confuse.
    let value: serde_json::Value = serde_json::from_str(json).map_err(|error| Error::Usage(error.to_string()))?;
    serde_json::from_value(value).map_err(|error| Error::Usage(format!("bad option: {error}")))
}

fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| ProofmillError::new_err(error.to_string()))
}

/// Runs a job on a thread of its own, without the GIL. Meanwhile this thread runs Python's signal handlers and the
/// `progress` callback, and stops the job if either raises.
fn run<T: Serialize + Send>(
    py: Python,
    progress: Option<Bound<PyAny>>,
    job: impl FnOnce(&Arc<Monitor>) -> engine::Result<T> + Send,
) -> PyResult<String> {
    let (monitor, caller) = (Arc::new(Monitor::default()), thread::current());
    let (finished, done) = std::sync::mpsc::channel::<()>();
    let watch = || -> PyResult<()> {
        while done.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            py.detach(|| thread::park_timeout(POLL));
            py.check_signals()?;
            if let Some(progress) = &progress {
                progress.call1((to_json(&monitor.progress())?,))?;
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let result = job(&monitor);
            drop(finished);
            caller.unpark();
            result
        });
        let watched = watch().inspect_err(|_| monitor.stop());
        let result = py.detach(|| worker.join());
        watched?;
        to_json(&result.unwrap_or_else(|_| Err(Error::Internal("the job panicked".to_owned()))).map_err(raise)?)
    })
}

fn machine(options: &str, monitor: &Monitor) -> engine::Result<Machine> {
    Machine::new(&from_json(options)?, monitor.stop_flag())
}

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    const VERSION: &str = engine::VERSION;

    #[pyfunction]
    fn verify(py: Python, path: PathBuf, options: &str, progress: Option<Bound<PyAny>>) -> PyResult<String> {
        run(py, progress, |monitor| engine::verify(&path, &Session::local(from_json(options)?, Arc::clone(monitor))?))
    }

    #[pyfunction]
    fn generate(
        py: Python,
        out: PathBuf,
        recipe: &str,
        options: &str,
        progress: Option<Bound<PyAny>>,
    ) -> PyResult<String> {
        run(py, progress, |monitor| {
            electionguard::generate(&from_json(recipe)?, &out, &machine(options, monitor)?, monitor)
        })
    }

    #[pyfunction]
    fn devices(py: Python) -> PyResult<String> {
        run(py, None, |_| Ok(engine::job::devices()))
    }

    #[pyfunction]
    fn time_kernels(py: Python, bits: u64, rows: usize, options: &str) -> PyResult<String> {
        run(py, None, |monitor| benchmark::kernels(&machine(options, monitor)?, bits, rows, monitor))
    }

    #[pyfunction]
    fn multiply_ceilings(py: Python) -> PyResult<String> {
        run(py, None, |monitor| benchmark::ceilings(monitor))
    }
}
