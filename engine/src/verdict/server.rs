//! A server, and what it keeps between its steps.

use std::path::Path;

use proofmill_formats::json;
use proofmill_kernels::secret::SecretBytes;
use rusqlite::Connection;

use super::message::{self, Kind, Round};
use super::policy::Policy;
use super::roster::{self, Document, Roster};
use super::screening::Ruling;
use super::seat::{Seat, too_early};
use super::setup::Setup;
use super::state::{self, Identity, once, said};
use super::tools::Tools;
use super::{Fault, Party, Role, Step, agreement, inbox};
use crate::job::Session;
use crate::{Error, Result};

/// What a step gives: messages for everyone, and the parties that it has found out.
#[derive(Default)]
pub struct Reply {
    pub messages: Vec<Vec<u8>>,
    pub named: Vec<Fault>,
}

impl From<Vec<u8>> for Reply {
    fn from(message: Vec<u8>) -> Self {
        Self { messages: vec![message], named: Vec::new() }
    }
}

pub struct Server {
    database: Connection,
    /// All of these come back from the database after a restart.
    identity: Option<Identity>,
    /// With the secret that the server shares with each client.
    roster: Option<(Roster, SecretBytes)>,
    setup: Option<Setup>,
}

impl Server {
    /// The server whose state is at `path`, or one that has no key yet.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let database = state::connect(path)?;
        let identity = Identity::load(&database)?;
        if identity.as_ref().is_some_and(|identity| identity.party.role != Role::Server) {
            return Err(Error::Usage("this state is a client's, and not a server's".to_owned()));
        }
        Ok(Self { database, identity, roster: None, setup: None })
    }

    /// Its entry for the roster. The first call makes the key.
    pub fn key(&mut self, session: &Session, policy: Policy, index: u32) -> Step<Vec<u8>> {
        let identity = self.identity.insert(Identity::establish(&self.database, policy, Party::server(index))?);
        identity.public_key(session, &self.database)
    }

    /// Opens the session of a roster that has its key.
    pub fn join(&mut self, session: &Session, document: &Document) -> Step<()> {
        let (identity, roster) =
            (self.identity.as_ref().ok_or_else(|| too_early("key"))?, Roster::new(session, document)?);
        identity.join(session, &self.database, &roster, &proofmill_formats::json::to_file(document))?;
        let tools = &Tools::new(session, &identity.rules)?;
        let pairs = roster.secrets_of_server(tools, identity.party.index, &identity.secret(tools, "key"))?;
        self.roster = Some((roster, pairs));
        Ok(())
    }

    /// Verifies again what was stored before a restart.
    fn resume(&mut self, session: &Session) -> Step<()> {
        if self.roster.is_none()
            && let Some((_, stored)) = said(&self.database, "roster", 0)?
        {
            self.join(
                session,
                &json::typed(&stored, roster::MAX_VALUES).map_err(|flaw| flaw.in_file("the stored roster"))?,
            )?;
        }
        if let (Some((roster, _)), None) = (&self.roster, &self.setup)
            && let Some((_, stored)) = said(&self.database, "set-up", 0)?
        {
            self.setup = Some(Setup::new(session, roster, &message::split("the stored set-up", &stored)?)?);
        }
        Ok(())
    }

    fn seat<'a>(&'a self, session: &'a Session) -> Step<Seat<'a>> {
        let (identity, (roster, pairs)) =
            self.identity.as_ref().zip(self.roster.as_ref()).ok_or_else(|| too_early("roster"))?;
        Ok(Seat {
            session,
            database: &self.database,
            identity,
            roster,
            pairs,
            tools: Tools::new(session, &roster.rules)?,
        })
    }

    fn setup(&self) -> Step<&Setup> {
        self.setup.as_ref().ok_or_else(|| too_early("set-up"))
    }

    /// The steps that take messages, by name.
    pub fn step(&mut self, session: &Session, name: &str, messages: &[&[u8]]) -> Step<Reply> {
        self.resume(session)?;
        if name == "start" {
            let setup = Setup::new(session, self.seat(session)?.roster, messages)?;
            once(&self.database, "set-up", 0, &setup.digest, || Ok(messages.concat()))?;
            self.setup = Some(setup);
            return Ok(Reply::default());
        }
        let seat = self.seat(session)?;
        let messages = &seat.roster.receive(&seat.tools, self.setup.as_ref().map(|setup| &setup.digest), messages)?;
        match name {
            "complain" => seat.complain(messages),
            "shuffle" => seat.shuffle(messages).map(Reply::from),
            "open-slots" => seat.open_slots(messages).map(Reply::from),
            "pledge" => seat.pledge(self.setup()?, messages).map(Reply::from),
            "answer" => seat.answer(self.setup()?, messages).map(Reply::from),
            "sign" => seat.sign(self.setup()?, messages),
            "trace" => seat.trace(self.setup()?, messages),
            "judge" => seat.judge(self.setup()?, messages),
            _ => Err(Error::Usage(format!("a Verdict server has no action \"{name}\"")).into()),
        }
    }

    /// Judges submissions, and keeps the good ones. A lazy server leaves out their proofs.
    pub fn accept(&mut self, session: &Session, submissions: &[&[u8]]) -> Step<Vec<Ruling>> {
        self.resume(session)?;
        Ok(inbox::accept(&self.database, session, self.setup()?, submissions)?)
    }

    /// Closes a round, and all before it. Returns its proposal, which leaves out the `excluded` clients. A round with
    /// no count of slots has all from its first on.
    pub fn close(&mut self, session: &Session, mut round: Round, excluded: &[u32]) -> Step<Vec<u8>> {
        self.resume(session)?;
        let (seat, setup) = (self.seat(session)?, self.setup()?);
        round = setup.complete(round)?;
        once(&self.database, "proposal", round.number, &round.encode(), || {
            let mut entries = inbox::entries(&self.database, round)?;
            let excluded = std::collections::HashSet::<&u32>::from_iter(excluded);
            entries.retain(|(client, _)| !excluded.contains(client));
            seat.identity.say(&seat.tools, &setup.digest, (Kind::Proposal, round), &agreement::encode(&entries))
        })
    }
}
