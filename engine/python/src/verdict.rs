//! Verdict's parties. `_native.pyi` describes them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proofmill_engine::job::Session;
use proofmill_engine::verdict::{self, Client, Fault, Halt, Outcome, Post, Roster, Ruling, Server, Setup, Step};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::kept::Kept;
use crate::{from_json, raise, to_json};

pyo3::import_exception!(proofmill.verdict, Misbehaviour);

type Messages = Vec<PyBackedBytes>;
type Rulings = Vec<(Option<u32>, Option<String>)>;
/// The round as JSON, its clients, and each slot's kind of post and message.
type Posts = (String, Vec<u32>, Vec<(&'static str, Option<Vec<u8>>)>);

fn slices(messages: &Messages) -> Vec<&[u8]> {
    messages.iter().map(|message| &message[..]).collect()
}

fn lock<T>(party: &Mutex<T>) -> MutexGuard<'_, T> {
    party.lock().unwrap_or_else(PoisonError::into_inner)
}

fn rulings(rulings: Vec<Ruling>) -> Rulings {
    rulings.into_iter().map(|it| (it.client, it.refusal.map(|refusal| refusal.reason().into_owned()))).collect()
}

fn named(faults: Vec<Fault>) -> Vec<(String, String)> {
    faults.into_iter().map(|Fault { party, reason }| (party.to_string(), reason)).collect()
}

fn posts(outcome: Outcome) -> PyResult<Posts> {
    let post = |post| match post {
        Post::Idle => ("idle", None),
        Post::Message(message) => ("message", Some(message)),
        Post::Accusation { .. } => ("accusation", None),
        Post::Spoilt => ("spoilt", None),
    };
    Ok((to_json(&outcome.round)?, outcome.clients, outcome.posts.into_iter().map(post).collect()))
}

/// The threads and devices that parties share.
#[pyclass(frozen, module = "proofmill._native")]
pub struct VerdictHost(Kept<Session>);

impl VerdictHost {
    /// For work that is all in a stage.
    fn run<T: Send>(&self, py: Python, work: impl FnOnce(&Session) -> Step<T> + Send) -> PyResult<T> {
        match self.0.call(py, |session| Ok(work(session)))? {
            Ok(value) => Ok(value),
            Err(halt) => Err(Misbehaviour::new_err((named(Halt::into_faults(halt).map_err(raise)?),))),
        }
    }

    fn step<T: Send>(&self, py: Python, work: impl FnOnce(&Session) -> Step<T> + Send) -> PyResult<T> {
        self.run(py, |session| verdict::on_own_threads(session, || work(session)))
    }
}

#[pymethods]
impl VerdictHost {
    #[new]
    fn new(py: Python, options: &str) -> PyResult<Self> {
        Kept::new(py, "party", |monitor| Session::local(from_json(options)?, Arc::clone(monitor))).map(Self)
    }

    fn roster(&self, py: Python, document: &str) -> PyResult<VerdictRoster> {
        self.step(py, |session| Roster::new(session, &from_json(document)?)).map(VerdictRoster)
    }

    fn setup(&self, py: Python, roster: &VerdictRoster, messages: Messages) -> PyResult<VerdictSetup> {
        self.step(py, |session| Setup::new(session, &roster.0, &slices(&messages))).map(Arc::new).map(VerdictSetup)
    }

    fn verify(&self, py: Python, setup: &VerdictSetup, submissions: Messages) -> PyResult<Rulings> {
        self.run(py, |session| Ok(setup.0.verify(session, &slices(&submissions))?)).map(rulings)
    }

    fn reveal(&self, py: Python, setup: &VerdictSetup, submissions: Messages, messages: Messages) -> PyResult<Posts> {
        posts(self.step(py, |session| setup.0.reveal(session, &slices(&submissions), &slices(&messages)))?)
    }

    fn read(&self, py: Python, setup: &VerdictSetup, outcomes: Messages) -> PyResult<Posts> {
        posts(self.step(py, |session| setup.0.read(session, &slices(&outcomes)))?)
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct VerdictRoster(Roster);

#[pyclass(frozen, module = "proofmill._native")]
pub struct VerdictSetup(Arc<Setup>);

#[pymethods]
impl VerdictSetup {
    fn facts(&self) -> (usize, Vec<u32>, [u8; 32]) {
        (self.0.slot_count(), self.0.clients.clone(), self.0.digest)
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct VerdictClient(Mutex<Client>, Py<VerdictHost>);

impl VerdictClient {
    fn step<T: Send>(&self, py: Python, work: impl FnOnce(&mut Client, &Session) -> Step<T> + Send) -> PyResult<T> {
        self.1.get().step(py, |session| work(&mut lock(&self.0), session))
    }
}

#[pymethods]
impl VerdictClient {
    #[new]
    fn new(host: Py<VerdictHost>, state: Option<PathBuf>, policy: &str, index: u32) -> PyResult<Self> {
        let client = from_json(policy).and_then(|policy| Client::open(state.as_deref(), policy, index));
        Ok(Self(Mutex::new(client.map_err(raise)?), host))
    }

    fn key(&self, py: Python) -> PyResult<Vec<u8>> {
        self.step(py, |client, session| client.key(session))
    }

    fn enrol(&self, py: Python, roster: &VerdictRoster) -> PyResult<Vec<u8>> {
        self.step(py, |client, session| client.enrol(session, &roster.0))
    }

    fn disclose(&self, py: Python, roster: &VerdictRoster, server: u32) -> PyResult<Vec<u8>> {
        self.step(py, |client, session| client.disclose(session, &roster.0, server))
    }

    fn start(&self, py: Python, setup: &VerdictSetup) -> PyResult<usize> {
        self.step(py, |client, session| client.start(session, Arc::clone(&setup.0)))
    }

    fn submit(&self, py: Python, round: &str, message: Option<&[u8]>) -> PyResult<Vec<u8>> {
        self.step(py, |client, session| client.submit(session, from_json(round)?, message))
    }

    fn jam(&self, py: Python, round: &str) -> PyResult<Vec<u8>> {
        self.step(py, |client, session| client.jam(session, from_json(round)?))
    }

    fn accuse(&self, py: Python, round: &str, outcomes: Messages) -> PyResult<Vec<u8>> {
        self.step(py, |client, session| client.accuse(session, from_json(round)?, &slices(&outcomes)))
    }

    fn rebut(&self, py: Python, traces: Messages) -> PyResult<Vec<Vec<u8>>> {
        self.step(py, |client, session| client.rebut(session, &slices(&traces)))
    }
}

#[pyclass(frozen, module = "proofmill._native")]
pub struct VerdictServer(Mutex<Server>, Py<VerdictHost>);

impl VerdictServer {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut Server, &Session) -> Step<T> + Send) -> PyResult<T> {
        self.1.get().step(py, |session| work(&mut lock(&self.0), session))
    }
}

#[pymethods]
impl VerdictServer {
    #[new]
    fn new(host: Py<VerdictHost>, state: Option<PathBuf>) -> PyResult<Self> {
        Ok(Self(Mutex::new(Server::open(state.as_deref()).map_err(raise)?), host))
    }

    fn key(&self, py: Python, policy: &str, index: u32) -> PyResult<Vec<u8>> {
        self.with(py, |server, session| server.key(session, from_json(policy)?, index))
    }

    fn join(&self, py: Python, document: &str) -> PyResult<()> {
        self.with(py, |server, session| server.join(session, &from_json(document)?))
    }

    fn accept(&self, py: Python, submissions: Messages) -> PyResult<Rulings> {
        self.1.get().run(py, |session| lock(&self.0).accept(session, &slices(&submissions))).map(rulings)
    }

    fn close(&self, py: Python, round: &str, excluded: Vec<u32>) -> PyResult<Vec<u8>> {
        self.with(py, |server, session| server.close(session, from_json(round)?, &excluded))
    }

    #[allow(clippy::type_complexity)]
    fn step(&self, py: Python, name: &str, messages: Messages) -> PyResult<(Vec<Vec<u8>>, Vec<(String, String)>)> {
        let reply = self.with(py, |server, session| server.step(session, name, &slices(&messages)))?;
        Ok((reply.messages, named(reply.named)))
    }
}

#[pyfunction]
pub fn verdict_record(py: Python, out: PathBuf, document: &str, messages: Messages) -> PyResult<()> {
    py.detach(|| verdict::write_record(&out, &from_json(document)?, &slices(&messages))).map_err(raise)
}

/// A record's roster as JSON, and its messages: those of the set-up, the submissions, and the others.
#[pyfunction]
pub fn verdict_load(py: Python, path: PathBuf) -> PyResult<(String, [Vec<Vec<u8>>; 3])> {
    let (document, messages) = py.detach(|| verdict::read_record(&path)).map_err(raise)?;
    Ok((to_json(&document)?, messages))
}
