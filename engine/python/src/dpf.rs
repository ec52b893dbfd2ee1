//! Riposte's roles. `_native.pyi` describes them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::StructArray;
use proofmill_engine::columns::Input;
use proofmill_engine::job::{Monitor, Session};
use proofmill_engine::riposte::{self, Client, Epoch, Message, Row, Server};
use proofmill_engine::{Error, Result};
use proofmill_kernels::secret::Secrecy;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyCapsule, PyList};

use crate::arrow::{Array, import};
use crate::kept::Kept;
use crate::{from_json, pause, raise, supervise, to_json};

fn session(options: &str, monitor: &Arc<Monitor>) -> Result<Session> {
    Session::local(from_json(options)?, Arc::clone(monitor))
}

fn once<T: Send>(py: Python, options: &str, work: impl FnOnce(&Session) -> Result<T> + Send) -> PyResult<T> {
    supervise(py, &Arc::default(), None, || pause(py), |monitor| work(&session(options, monitor)?))
}

/// The rows are wiped when they are freed, because the second field goes last.
#[pyclass(frozen, module = "proofmill.dpf", name = "Batch")]
pub struct DpfBatch(Arc<Vec<Row>>, #[allow(dead_code)] Secrecy);

impl From<Vec<Row>> for DpfBatch {
    fn from(rows: Vec<Row>) -> Self {
        Self(Arc::new(rows), Secrecy::begin())
    }
}

#[pymethods]
impl DpfBatch {
    #[new]
    fn new(table: &Bound<PyAny>) -> PyResult<Self> {
        if let Ok(batch) = table.cast::<Self>() {
            return Ok(Self(Arc::clone(&batch.get().0), Secrecy::begin()));
        } else if let Ok(pairs) = table.cast::<PyList>() {
            let pairs: Vec<(String, PyBackedBytes)> = pairs.extract()?;
            return Ok(Vec::from_iter(pairs.iter().map(|(client, data)| Row::new(client, data.to_vec()))).into());
        }
        riposte::rows_of(&import(table, "a batch")?).map(Self::from).map_err(raise)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        let _secrecy = Secrecy::begin();
        py.detach(|| riposte::load(&path)).map(Self::from).map_err(raise)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| riposte::save(&self.0, &path)).map_err(raise)
    }

    #[getter]
    fn clients(&self) -> Vec<&str> {
        self.0.iter().map(|row| &*row.client).collect()
    }

    #[getter]
    fn data(&self) -> Vec<&[u8]> {
        self.0.iter().map(|row| &*row.data).collect()
    }

    #[getter]
    fn refusals(&self) -> Vec<Option<&str>> {
        self.0.iter().map(|row| row.refusal.as_deref()).collect()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        Array(Arc::new(StructArray::from(riposte::to_arrow(&self.0)))).__arrow_c_array__(py, requested_schema)
    }
}

type Board = (u64, Vec<(usize, Vec<u8>)>, Vec<usize>);

#[pyclass(frozen, module = "proofmill._native")]
pub struct DpfEpoch(Epoch);

#[pymethods]
impl DpfEpoch {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Epoch::load(&path).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn create(plan: &str, out: PathBuf, secret: PathBuf) -> PyResult<()> {
        from_json(plan).and_then(|plan| riposte::create_epoch(&plan, &out, &secret)).map(drop).map_err(raise)
    }

    fn facts(&self) -> PyResult<String> {
        to_json(&self.0.facts())
    }

    fn create_server(&self, py: Python, folder: PathBuf, number: usize, secret: PathBuf) -> PyResult<()> {
        py.detach(|| riposte::create_server(&folder, &self.0, number, &secret)).map_err(raise)
    }

    fn judge(
        &self,
        py: Python,
        evidence: Vec<Bound<DpfBatch>>,
        notes: Option<&DpfBatch>,
        options: &str,
    ) -> PyResult<DpfBatch> {
        let evidence = Vec::from_iter(evidence.iter().map(|batch| &batch.get().0[..]));
        once(py, options, |session| riposte::judge(session, &self.0, &evidence, notes.map(|notes| &notes.0[..])))
            .map(Into::into)
    }

    fn read(&self, py: Python, tables: Vec<PathBuf>, options: &str) -> PyResult<Board> {
        let board = once(py, options, |session| riposte::read(session, &self.0, &tables))?;
        Ok((board.writes, board.messages, board.collisions))
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct DpfClient(Kept<(Client, Session)>);

/// A list of strings, bytes and None, or an Arrow column of such.
fn values(column: &Bound<PyAny>, name: &str) -> PyResult<Vec<Option<Vec<u8>>>> {
    let Ok(list) = column.cast::<PyList>() else {
        let input: Input = import(column, name)?;
        return Ok(input.values().map_err(raise)?.map(|value| value.map(<[u8]>::to_vec)).collect());
    };
    let bytes = |value: Bound<PyAny>| match value.extract::<String>() {
        Ok(text) => Ok(Some(text.into_bytes())),
        Err(_) => Ok(value.extract::<Option<PyBackedBytes>>()?.map(|bytes| bytes.to_vec())),
    };
    list.iter().map(bytes).collect()
}

#[pymethods]
impl DpfClient {
    #[new]
    fn new(py: Python, epoch: &DpfEpoch, options: &str) -> PyResult<Self> {
        let open = |monitor: &Arc<Monitor>| {
            let session = session(options, monitor)?;
            Ok((Client::new(&session, &epoch.0)?, session))
        };
        Kept::new(py, "Client", open).map(Self)
    }

    fn write(
        &self,
        py: Python,
        clients: Bound<PyAny>,
        messages: Bound<PyAny>,
        cells: Option<Vec<usize>>,
    ) -> PyResult<(Vec<DpfBatch>, Option<DpfBatch>)> {
        let _secrecy = Secrecy::begin();
        let (clients, texts) = (values(&clients, "clients")?, values(&messages, "messages")?);
        let writes = self.0.call(py, |(client, session)| {
            if clients.len() != texts.len() || cells.as_ref().is_some_and(|cells| cells.len() != texts.len()) {
                return Err(Error::Usage("each message needs one client, and one cell if cells are given".to_owned()));
            }
            let messages = clients.iter().zip(&texts).enumerate().map(|(row, (name, text))| {
                let name = str::from_utf8(name.as_deref().unwrap_or_default());
                let client =
                    name.map_err(|_| Error::Usage(format!("message {row}: its client's name is not UTF-8")))?;
                Ok(Message { client, text: text.as_deref(), cell: cells.as_ref().map(|cells| cells[row]) })
            });
            client.write(session, &messages.collect::<Result<Vec<_>>>()?)
        })?;
        Ok((writes.servers.into_iter().map(Into::into).collect(), writes.notes.map(Into::into)))
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct DpfServer(Kept<Mutex<Option<(Server, Session)>>>);

impl DpfServer {
    fn call<T: Send>(&self, py: Python, work: impl FnOnce(&mut Server, &Session) -> Result<T> + Send) -> PyResult<T> {
        self.0.call(py, |open| match open.lock().as_deref_mut() {
            Ok(Some((server, session))) => work(server, session),
            _ => Err(Error::Usage("the server has been closed".to_owned())),
        })
    }
}

#[pymethods]
impl DpfServer {
    #[new]
    fn new(py: Python, folder: PathBuf, options: &str) -> PyResult<Self> {
        let open = |monitor: &Arc<Monitor>| {
            let session = session(options, monitor)?;
            Ok(Mutex::new(Some((Server::open(&session, &folder)?, session))))
        };
        Kept::new(py, "Server", open).map(Self)
    }

    fn status(&self, py: Python) -> PyResult<String> {
        to_json(&self.call(py, |server, session| Ok(server.status(session)))?)
    }

    fn apply(&self, py: Python, writes: &DpfBatch) -> PyResult<DpfBatch> {
        self.call(py, |server, session| server.apply(session, writes.0.to_vec())).map(Into::into)
    }

    fn commit(&self, py: Python, verdicts: &DpfBatch) -> PyResult<String> {
        to_json(&self.call(py, |server, session| server.commit(session, &verdicts.0))?)
    }

    fn abort(&self, py: Python) -> PyResult<()> {
        self.call(py, |server, session| server.abort(session))
    }

    fn save(&self, py: Python) -> PyResult<()> {
        self.call(py, |server, _| server.save())
    }

    fn publish(&self, py: Python, out: PathBuf, receipts: Vec<String>) -> PyResult<()> {
        self.call(py, |server, _| server.publish(&out, &receipts))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.call(py, |open| {
            open.lock().unwrap_or_else(PoisonError::into_inner).take();
            Ok(())
        })
    }
}
