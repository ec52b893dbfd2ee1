//! Anon-Pass's parties. `_native.pyi` describes them.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{Array as _, BooleanArray, LargeBinaryArray, LargeStringArray};
use proofmill_engine::anonpass::{self, Answer, Client, Gateway, Login, PublicKey, Recorder, Refusal, Request, Server};
use proofmill_engine::columns::Input;
use proofmill_engine::job::Session;
use proofmill_engine::{Error, Result};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyList, PyTuple};

use crate::arrow::{Array, import};
use crate::kept::Kept;
use crate::{from_json, machine, pause, raise, supervise};

#[derive(FromPyObject)]
enum Cell {
    Bytes(PyBackedBytes),
    Text(PyBackedStr),
}

/// A list of bytes or strings, or an Arrow column.
fn column(values: &Bound<PyAny>, name: &str) -> PyResult<Input> {
    if !values.is_instance_of::<PyList>() && !values.is_instance_of::<PyTuple>() {
        return import(values, name);
    }
    let cells: Vec<Option<Cell>> = values.extract()?;
    let array = LargeBinaryArray::from_iter(cells.iter().map(|cell| match cell.as_ref()? {
        Cell::Bytes(bytes) => Some(&bytes[..]),
        Cell::Text(text) => Some(text.as_bytes()),
    }));
    Ok(Input::new(name.to_owned(), array.data_type().clone(), vec![Arc::new(array)]))
}

/// The column's values, of which there must be so many. A null counts as empty.
fn cells(column: &Input, rows: usize) -> Result<impl Iterator<Item = &[u8]>> {
    if column.rows() != rows {
        return Err(Error::Column(format!("\"{}\" has {} rows, and must have {rows}", column.name(), column.rows())));
    }
    Ok(column.values()?.map(Option::unwrap_or_default))
}

fn pairs<'a>(left: &'a Input, right: &'a Input) -> Result<Vec<(&'a [u8], &'a [u8])>> {
    Ok(cells(left, left.rows())?.zip(cells(right, left.rows())?).collect())
}

fn reasons(refusals: impl Iterator<Item = Option<Refusal>>) -> Array {
    Array(Arc::new(LargeStringArray::from_iter(refusals.map(|refusal| refusal.map(Refusal::code)))))
}

/// Reasons, replies, and whether each is repeated.
type Answers = (Array, Array, Array);

fn answers(answers: Vec<Answer>) -> Answers {
    let replies = answers.iter().map(|answer| answer.as_ref().ok());
    let repeated =
        BooleanArray::from(Vec::from_iter(replies.clone().map(|reply| reply.is_some_and(|reply| reply.repeated))));
    let replies = LargeBinaryArray::from_iter(replies.map(|reply| Some(&reply?.bytes)));
    (reasons(answers.into_iter().map(Answer::err)), Array(Arc::new(replies)), Array(Arc::new(repeated)))
}

/// Something that holds a file until it is closed.
struct Closable<T>(Mutex<Option<T>>);

impl<T> Closable<T> {
    fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut value = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        work(value.as_mut().ok_or_else(|| Error::Usage("it has been closed".to_owned()))?)
    }

    fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[pyfunction]
pub fn anonpass_create(py: Python, folder: PathBuf, service: &str) -> PyResult<()> {
    py.detach(|| anonpass::create(&folder, service).map(drop)).map_err(raise)
}

#[pyfunction]
pub fn anonpass_key(path: PathBuf) -> PyResult<[u8; 32]> {
    PublicKey::read(&path).map(|key| *key.digest()).map_err(raise)
}

#[pyfunction]
pub fn anonpass_samples(
    py: Python,
    folder: PathBuf,
    samples: &str,
    options: &str,
) -> PyResult<(Array, Array, Vec<usize>)> {
    let (logins, faulty) = supervise(
        py,
        &Arc::default(),
        None,
        || pause(py),
        |monitor| anonpass::sample_logins(&folder, &from_json(samples)?, &machine(options, monitor)?, monitor),
    )?;
    let messages = LargeBinaryArray::from_iter_values(logins.iter().map(|(message, _)| message));
    let binds = LargeBinaryArray::from_iter_values(logins.iter().map(|(_, bind)| bind));
    Ok((Array(Arc::new(messages)), Array(Arc::new(binds)), faulty))
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct PassVerifier(Kept<(Session, PublicKey)>);

#[pymethods]
impl PassVerifier {
    #[new]
    fn new(py: Python, key: PathBuf, options: &str) -> PyResult<Self> {
        let open =
            |monitor: &Arc<_>| Ok((Session::local(from_json(options)?, Arc::clone(monitor))?, PublicKey::read(&key)?));
        Kept::new(py, "Verifier", open).map(Self)
    }

    fn check(&self, py: Python, messages: Bound<PyAny>, binds: Bound<PyAny>, policy: &str) -> PyResult<Array> {
        let (messages, binds) = (column(&messages, "messages")?, column(&binds, "binds")?);
        self.0.call(py, |(session, key)| {
            Ok(reasons(
                anonpass::check_logins(session, key, from_json(policy)?, &pairs(&messages, &binds)?)?.into_iter(),
            ))
        })
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct PassServer(Kept<(Session, Closable<Server>)>);

impl PassServer {
    fn call<T: Send>(&self, py: Python, work: impl FnOnce(&mut Server, &Session) -> Result<T> + Send) -> PyResult<T> {
        self.0.call(py, |(session, server)| server.with(|server| work(server, session)))
    }
}

#[pymethods]
impl PassServer {
    #[new]
    fn new(py: Python, folder: PathBuf, settings: &str, options: &str) -> PyResult<Self> {
        let open = |monitor: &Arc<_>| {
            let server = Server::open(&anonpass::Settings { folder, ..from_json(settings)? })?;
            Ok((Session::local(from_json(options)?, Arc::clone(monitor))?, Closable::new(server)))
        };
        Kept::new(py, "Server", open).map(Self)
    }

    fn epoch(&self, py: Python) -> PyResult<u64> {
        self.call(py, |server, _| Ok(server.policy()?.epoch))
    }

    fn end_epoch(&self, py: Python, epoch: u64) -> PyResult<()> {
        self.call(py, |server, _| server.end_epoch(epoch))
    }

    fn register(&self, py: Python, accounts: Bound<PyAny>, messages: Bound<PyAny>) -> PyResult<Answers> {
        let (accounts, messages) = (column(&accounts, "accounts")?, column(&messages, "messages")?);
        self.call(py, |server, session| server.register(session, &pairs(&messages, &accounts)?).map(answers))
    }

    fn login(
        &self,
        py: Python,
        messages: Bound<PyAny>,
        binds: Bound<PyAny>,
        requests: Option<Bound<PyAny>>,
    ) -> PyResult<Answers> {
        let (messages, binds) = (column(&messages, "messages")?, column(&binds, "binds")?);
        let requests = requests.map(|requests| column(&requests, "requests")).transpose()?;
        self.call(py, |server, session| {
            let mut requests = requests.as_ref().map(|requests| cells(requests, messages.rows())).transpose()?;
            let mut request = || requests.as_mut().and_then(Iterator::next).unwrap_or_default();
            let rows = pairs(&messages, &binds)?.into_iter().map(|(message, bind)| Login {
                message,
                bind,
                request: request(),
            });
            server.login(session, &Vec::from_iter(rows)).map(answers)
        })
    }

    fn close(&self, py: Python) {
        py.detach(|| drop(self.0.value.1.take()));
    }
}

/// Why a ticket is refused; or the last epoch, the token, and the token that it extends.
type Admitted = (Option<&'static str>, Option<u64>, Option<Vec<u8>>, Option<Vec<u8>>);

#[pyclass(frozen, module = "proofmill._native")]
pub struct PassGateway(Closable<Gateway>);

#[pymethods]
impl PassGateway {
    #[new]
    fn new(
        py: Python,
        key: PathBuf,
        state: PathBuf,
        create: bool,
        epoch_seconds: Option<NonZeroU32>,
    ) -> PyResult<Self> {
        py.detach(|| Gateway::open(PublicKey::read(&key)?, &state, create, epoch_seconds))
            .map(Closable::new)
            .map(Self)
            .map_err(raise)
    }

    fn epoch(&self, py: Python) -> PyResult<u64> {
        py.detach(|| self.0.with(Gateway::epoch)).map_err(raise)
    }

    fn end_epoch(&self, py: Python, epoch: u64) -> PyResult<()> {
        py.detach(|| self.0.with(|gateway| gateway.end_epoch(epoch))).map_err(raise)
    }

    fn admit(&self, py: Python, tickets: Bound<PyAny>, binds: Bound<PyAny>) -> PyResult<Vec<Admitted>> {
        let (tickets, binds) = (column(&tickets, "tickets")?, column(&binds, "binds")?);
        let answers = py.detach(|| self.0.with(|gateway| gateway.admit(&pairs(&tickets, &binds)?))).map_err(raise)?;
        let admitted = |answer: std::result::Result<anonpass::Admission, Refusal>| match answer {
            Ok(seat) => (None, Some(seat.last_epoch), Some(seat.token.to_vec()), seat.extends.map(Vec::from)),
            Err(refusal) => (Some(refusal.code()), None, None, None),
        };
        Ok(answers.into_iter().map(admitted).collect())
    }

    fn close(&self, py: Python) {
        py.detach(|| drop(self.0.take()));
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct PassClient(Client);

#[pymethods]
impl PassClient {
    #[new]
    fn new(py: Python, path: PathBuf, key: Option<PathBuf>) -> PyResult<Self> {
        let open = || key.map_or_else(|| Client::open(&path), |key| Client::create(&path, PublicKey::read(&key)?));
        py.detach(open).map(Self).map_err(raise)
    }

    fn registration(&self, py: Python, account: &str) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.registration(account)).map_err(raise)
    }

    fn finish(&self, py: Python, reply: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.finish(reply)).map_err(raise)
    }

    fn prove(&self, py: Python, reup: bool, epoch: u64, span: u8, bind: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| if reup { self.0.reup(epoch, span, bind) } else { self.0.login(epoch, span, bind) }).map_err(raise)
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct PassRecorder(Closable<Recorder>);

#[pymethods]
impl PassRecorder {
    #[new]
    fn new(out: PathBuf, key: PathBuf, max_epochs: u8, resumed: bool) -> PyResult<Self> {
        let recorder = PublicKey::read(&key).and_then(|key| Recorder::create(&out, &key, max_epochs, resumed, 0));
        recorder.map(Closable::new).map(Self).map_err(raise)
    }

    fn add(
        &self,
        py: Python,
        epoch: u64,
        senders: Bound<PyAny>,
        messages: Bound<PyAny>,
        binds: Bound<PyAny>,
    ) -> PyResult<()> {
        let (senders, messages, binds) =
            (column(&senders, "senders")?, column(&messages, "messages")?, column(&binds, "binds")?);
        let add = |recorder: &mut Recorder| {
            let request = |(sender, (message, bind))| match str::from_utf8(sender) {
                Ok(sender) => Ok(Request { sender, message, bind }),
                Err(_) => Err(Error::Column("a sender's name must be UTF-8 text".to_owned())),
            };
            let requests = cells(&senders, messages.rows())?.zip(pairs(&messages, &binds)?).map(request);
            recorder.add(epoch, &requests.collect::<Result<Vec<_>>>()?)
        };
        py.detach(|| self.0.with(add)).map_err(raise)
    }

    fn close(&self, py: Python, keep: bool) -> PyResult<()> {
        py.detach(|| self.0.take().filter(|_| keep).map_or(Ok(()), Recorder::finish)).map_err(raise)
    }
}
