//! The native module. Options come in and results go out as JSON, which the Python package gives types.

mod anonpass;
mod arrow;
mod cluster;
mod columns;
mod dpf;
mod everlasting;
mod kept;
mod rig;
mod verdict;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use proofmill_engine::job::{Machine, Monitor, Remote, Seal, Session};
use proofmill_engine::{self as engine, Error, ErrorKind, Request, benchmark};
use proofmill_kernels::secret::WipingAllocator;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

pyo3::import_exception!(proofmill.errors, DeviceError);
pyo3::import_exception!(proofmill.errors, InputError);
pyo3::import_exception!(proofmill.errors, ProofmillError);
pyo3::import_exception!(proofmill.errors, UsageError);

/// The system's allocator keeps what each thread has freed, so that memory would grow with the threads.
#[global_allocator]
static ALLOCATOR: WipingAllocator<mimalloc::MiMalloc> = WipingAllocator(mimalloc::MiMalloc);

/// How often the calling thread looks for signals and reports progress.
const POLL: Duration = Duration::from_millis(100);

fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Input => InputError::new_err(message),
        ErrorKind::Device => DeviceError::new_err(message),
        ErrorKind::Usage => UsageError::new_err(message),
        ErrorKind::Other => ProofmillError::new_err(message),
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
    to_json(&supervise(py, &Arc::default(), progress, || pause(py), job)?)
}

/// Waits until the job ends, or it is time to look for signals.
fn pause(py: Python) -> PyResult<()> {
    py.detach(|| thread::park_timeout(POLL));
    Ok(())
}

/// The same, calling `wait` again and again until the job ends.
fn supervise<T: Send>(
    py: Python,
    monitor: &Arc<Monitor>,
    progress: Option<Bound<PyAny>>,
    wait: impl Fn() -> PyResult<()>,
    job: impl FnOnce(&Arc<Monitor>) -> engine::Result<T> + Send,
) -> PyResult<T> {
    let (caller, finished) = (thread::current(), AtomicBool::new(false));
    let watch = || -> PyResult<()> {
        let mut reported = Instant::now();
        while !finished.load(Ordering::Acquire) {
            wait()?;
            py.check_signals()?;
            if let Some(progress) = progress.as_ref().filter(|_| reported.elapsed() >= POLL) {
                reported = Instant::now();
                progress.call1((to_json(&monitor.progress())?,))?;
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let result = catch_unwind(AssertUnwindSafe(|| job(monitor)));
            finished.store(true, Ordering::Release);
            caller.unpark();
            result
        });
        let watched = watch().inspect_err(|_| monitor.stop());
        let result = py.detach(|| worker.join()).flatten();
        watched?;
        result.unwrap_or_else(|panic| Err(Error::panicked(panic))).map_err(raise)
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
    #[pymodule_export]
    const BUILD: &str = engine::BUILD;
    #[pymodule_export]
    use super::anonpass::{
        PassClient, PassGateway, PassRecorder, PassServer, PassVerifier, anonpass_create, anonpass_key,
        anonpass_samples,
    };
    #[pymodule_export]
    use super::arrow::Array;
    #[pymodule_export]
    use super::cluster::{Outpost, Parcel, Queue};
    #[pymodule_export]
    use super::columns::{Elements, Group};
    #[pymodule_export]
    use super::dpf::{DpfBatch, DpfClient, DpfEpoch, DpfServer};
    #[pymodule_export]
    use super::everlasting::{Booth, Collector, everlasting_prepare, everlasting_secret};
    #[pymodule_export]
    use super::rig::Rig;
    #[pymodule_export]
    use super::verdict::{
        VerdictClient, VerdictHost, VerdictRoster, VerdictServer, VerdictSetup, verdict_load, verdict_record,
    };

    /// A panic is caught and becomes an error with its message, so it need not be printed as well.
    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        if std::env::var_os("RUST_BACKTRACE").is_none() {
            std::panic::set_hook(Box::new(|_| {}));
        }
        Ok(())
    }

    #[pyfunction]
    fn locally(py: Python, request: &str, options: &str, progress: Option<Bound<PyAny>>) -> PyResult<String> {
        run(py, progress, |monitor| {
            from_json::<Request>(request)?.run(&Session::local(from_json(options)?, Arc::clone(monitor))?)
        })
    }

    /// Runs a job with its shards going to `scheduler`, which is called with the queue until the job ends.
    #[pyfunction]
    fn remotely(
        py: Python,
        request: &str,
        options: &str,
        key: Option<&[u8]>,
        progress: Option<Bound<PyAny>>,
        scheduler: Bound<PyAny>,
    ) -> PyResult<String> {
        let monitor = Arc::new(Monitor::default());
        let (remote, queue) = Remote::new(monitor.stop_flag(), Seal::new(key).map_err(raise)?);
        let queue = Bound::new(py, Queue(queue))?;
        let wait = || scheduler.call1((&queue,)).map(drop);
        to_json(&supervise(py, &monitor, progress, wait, |monitor| {
            let session = Session::new(from_json(options)?, Arc::clone(monitor), Box::new(remote))?;
            from_json::<Request>(request)?.run(&session)
        })?)
    }

    #[pyfunction]
    fn convert(
        py: Python,
        path: PathBuf,
        out: PathBuf,
        options: &str,
        progress: Option<Bound<PyAny>>,
    ) -> PyResult<String> {
        run(py, progress, |monitor| engine::convert(&path, &out, &machine(options, monitor)?, monitor))
    }

    #[pyfunction]
    fn generate(
        py: Python,
        out: PathBuf,
        recipe: &str,
        options: &str,
        progress: Option<Bound<PyAny>>,
    ) -> PyResult<String> {
        run(py, progress, |monitor| engine::generate(&from_json(recipe)?, &out, &from_json(options)?, monitor))
    }

    #[pyfunction]
    fn hex_messages(column: Bound<PyAny>) -> PyResult<String> {
        let messages = arrow::import(&column, "messages")?.strings().map_err(raise)?;
        to_json(&Vec::from_iter(messages.into_iter().map(engine::mix::Hex)))
    }

    #[pyfunction]
    fn message_column(messages: &str, binary: bool) -> PyResult<Array> {
        Ok(Array(engine::mix::message_column(&from_json::<Vec<_>>(messages).map_err(raise)?, binary)))
    }

    #[pyfunction]
    fn group_names() -> Vec<&'static str> {
        engine::groups::names()
    }

    #[pyfunction]
    fn devices(py: Python) -> PyResult<String> {
        run(py, None, |_| Ok(engine::job::devices()))
    }

    #[pyfunction]
    fn phase_seconds() -> std::collections::BTreeMap<&'static str, f64> {
        proofmill_kernels::Phase::seconds().collect()
    }

    #[pyfunction]
    fn multiply_ceilings(py: Python) -> PyResult<String> {
        run(py, None, |monitor| benchmark::ceilings(monitor))
    }
}
