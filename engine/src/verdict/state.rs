//! A party's secret, and what it has said. They are one database, so a key never comes back without its promises.

use std::path::Path;

use proofmill_formats::json;
use proofmill_formats::mix::Hex;
use proofmill_kernels::secret::{Randomness, SecretBytes, Secrets};
use rusqlite::{Connection, OptionalExtension, params};

use super::message::{Header, Kind, Round};
use super::policy::{Policy, Rules};
use super::roster::{self, MAX_CLIENTS, MAX_SERVERS, Roster};
use super::tools::Tools;
use super::{Hash, Party, Role, Step, hash};
use crate::database::{self, Format};
use crate::job::Session;
use crate::{Error, Result};

/// A party remembers so many rounds before its latest, and takes no step in an older one.
pub const KEPT_ROUNDS: u32 = 8;

const FORMAT: Format = Format {
    name: "the state of a party to Verdict",
    id: *b"PMvd",
    version: 1,
    tables: "
        CREATE TABLE party (policy TEXT NOT NULL, server INTEGER NOT NULL, number INTEGER NOT NULL, seed BLOB NOT NULL);
        CREATE TABLE said (step TEXT NOT NULL, round INTEGER NOT NULL, input BLOB NOT NULL, output BLOB NOT NULL,
            PRIMARY KEY (round, step));
        CREATE TABLE submissions (round INTEGER NOT NULL, client INTEGER NOT NULL, digest BLOB NOT NULL,
            message BLOB NOT NULL, PRIMARY KEY (round, client));",
};

/// Without a path nothing outlives the process, the key included.
pub fn connect(path: Option<&Path>) -> Result<Connection> {
    let Some(path) = path else {
        let database = Connection::open_in_memory()?;
        database.execute_batch(FORMAT.tables)?;
        return Ok(database);
    };
    database::open(path, &FORMAT)
}

pub struct Identity {
    pub rules: Rules,
    pub party: Party,
    seed: SecretBytes,
}

impl Identity {
    pub fn load(database: &Connection) -> Result<Option<Self>> {
        let read = |row: &rusqlite::Row| <(String, bool, u32, Vec<u8>)>::try_from(row);
        let Some((policy, is_server, index, seed)) = database.query_row("SELECT * FROM party", [], read).optional()?
        else {
            return Ok(None);
        };
        let policy: Policy = json::typed(policy.as_bytes(), 100).map_err(|flaw| flaw.in_file("the stored policy"))?;
        let party = if is_server { Party::server(index) } else { Party::client(index) };
        Ok(Some(Self { rules: policy.try_into()?, party, seed: seed.into() }))
    }

    /// The one that the database has, which must be this party's under this policy, or else a new one.
    pub fn establish(database: &Connection, policy: Policy, party: Party) -> Result<Self> {
        let (rules, most) =
            (Rules::try_from(policy)?, if party.role == Role::Server { MAX_SERVERS } else { MAX_CLIENTS });
        match Self::load(database)? {
            Some(found) if (found.rules.digest, found.party) == (rules.digest, party) => Ok(found),
            Some(found) => Err(Error::Usage(format!(
                "this state is that of {} under {} policy: each party needs its own, and a new one for each session",
                found.party,
                if found.rules.digest == rules.digest { "this" } else { "another" }
            ))),
            None if party.index as usize >= most => {
                Err(Error::Usage(format!("the index of {party} is not below {most}")))
            }
            None => {
                let (seed, policy) =
                    (Randomness::system().bytes(32), crate::request::to_value(&rules.policy)?.to_string());
                let row = params![policy, party.role == Role::Server, party.index, seed.expose()];
                database.execute("INSERT INTO party VALUES (?, ?, ?, ?)", row)?;
                Ok(Self { rules, party, seed })
            }
        }
    }

    /// A hash that only this party can compute.
    pub fn keyed(&self, purpose: &str, data: &[u8]) -> Hash {
        hash("secret", &[self.seed.expose(), purpose.as_bytes(), data])
    }

    pub fn secret(&self, tools: &Tools, purpose: &str) -> Secrets {
        tools.scalars(SecretBytes::from(self.keyed(purpose, &[]).to_vec()).expose())
    }

    /// The entry for the roster.
    pub fn public_key(&self, session: &Session, database: &Connection) -> Step<Vec<u8>> {
        once(database, "key", 0, &[], || {
            let tools = &Tools::new(session, &self.rules)?;
            let Hex(entry) =
                roster::publish(tools, self.party, &self.secret(tools, "key"), &mut Randomness::system())?.remove(0);
            Ok(entry)
        })
    }

    /// Binds the key to a roster that has it, for good.
    pub fn join(&self, session: &Session, database: &Connection, roster: &Roster, kept: &[u8]) -> Step<()> {
        let key = self.public_key(session, database)?;
        if roster.rules.digest != self.rules.digest || roster.key(self.party) != key.get(..self.rules.key_bytes) {
            return Err(
                Error::Usage(format!("the roster does not have the policy and the key of {}", self.party)).into()
            );
        }
        once(database, "roster", 0, &roster.digest, || Ok(kept.to_vec())).map(drop)
    }

    /// A signed message.
    pub fn say(&self, tools: &Tools, scope: &Hash, (kind, round): (Kind, Round), body: &[u8]) -> Step<Vec<u8>> {
        self.sign(tools, scope, Header { kind, sender: self.party.index, round }.draft(&self.rules, &[body]))
    }

    pub fn sign(&self, tools: &Tools, scope: &Hash, draft: Vec<u8>) -> Step<Vec<u8>> {
        let mut drafts = vec![draft];
        tools.seal(scope, &mut drafts, &self.secret(tools, "key"), &mut Randomness::system())?;
        Ok(drafts.remove(0))
    }
}

/// The input and the output of a step that was taken.
pub fn said(database: &Connection, step: &str, round: u32) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    let query = "SELECT input, output FROM said WHERE round = ? AND step = ?";
    Ok(database.query_row(query, params![round, step], |row| row.try_into()).optional()?)
}

/// The latest round in which a step was taken, or 0.
pub fn latest(database: &Connection) -> Result<u32> {
    Ok(database.query_row("SELECT coalesce(max(round), 0) FROM said", [], |row| row.get(0))?)
}

/// Takes a step of a round, or with 0 of the set-up, once. The same input gets the first output again, and any other is
/// refused. The output is on disk before it is returned.
pub fn once(
    database: &Connection,
    step: &str,
    round: u32,
    input: &[u8],
    take: impl FnOnce() -> Step<Vec<u8>>,
) -> Step<Vec<u8>> {
    let of = if round == 0 { "this session".to_owned() } else { format!("round {round}") };
    match said(database, step, round)? {
        Some((first, output)) if first == input => return Ok(output),
        Some(_) => {
            let refusal = format!("this key has made its {step} for {of}, and a different one could give senders away");
            return Err(Error::Usage(refusal).into());
        }
        None if round > 0 && round < latest(database)?.saturating_sub(KEPT_ROUNDS) => {
            return Err(
                Error::Usage(format!("{of} is more than {KEPT_ROUNDS} before the latest, and is forgotten")).into()
            );
        }
        None => {}
    }
    let (output, oldest) = (take()?, round.saturating_sub(KEPT_ROUNDS));
    let transaction = database.unchecked_transaction()?;
    transaction.execute("INSERT INTO said VALUES (?, ?, ?, ?)", params![step, round, input, output])?;
    transaction.execute("DELETE FROM said WHERE round > 0 AND round < ?", [oldest])?;
    transaction.execute("DELETE FROM submissions WHERE round < ?", [oldest])?;
    transaction.commit()?;
    Ok(output)
}
