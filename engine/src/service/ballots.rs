//! Ballots as they are cast. Each gets the audit's own checks, and a copy of an accepted one is refused.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use itertools::{Itertools, izip};
use proofmill_formats::Error as FileError;
use proofmill_formats::source::{Member, Source};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Desk, no_such_action, rows};
use crate::database::{self, Format};
use crate::job::Session;
use crate::report::{Check, CheckId};
use crate::{Error, Result, belenios, electionguard, everlasting, helios};

const FORMAT: Format = Format {
    name: "a ballot box's state",
    id: *b"PmBb",
    version: 1,
    tables: "CREATE TABLE election (name TEXT NOT NULL); CREATE TABLE ballots (count INTEGER NOT NULL);
        INSERT INTO ballots VALUES (0);
        CREATE TABLE marks (mark BLOB PRIMARY KEY, ballot BLOB NOT NULL, request BLOB) WITHOUT ROWID",
};

/// The election in a source, if it holds one of this protocol. An election whose own checks fail is an error.
type Find = fn(&Source, &Session) -> Result<Option<Box<dyn Scrutineer>>>;

const PROTOCOLS: &[Find] =
    &[belenios::scrutineer, electionguard::scrutineer, everlasting::scrutineer, helios::scrutineer];

/// A hash of something that no two ballots may share.
pub type Mark = [u8; 16];

pub fn mark(purpose: &str, bytes: &[u8]) -> Mark {
    let hash = blake3::Hasher::new_derive_key(purpose).update(bytes).finalize();
    *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
}

/// What is known of a ballot by itself.
#[derive(Serialize, Deserialize)]
pub struct Ruling {
    /// The path of its member.
    pub path: String,
    pub objection: Option<(CheckId, String)>,
    /// What its voter knows it by.
    pub tracker: String,
    pub marks: Vec<Mark>,
}

impl Ruling {
    pub fn malformed(path: &str, objection: (CheckId, String)) -> Self {
        Self { path: path.to_owned(), objection: Some(objection), tracker: String::new(), marks: Vec::new() }
    }
}

/// An election whose set-up has passed its checks.
pub trait Scrutineer: Send {
    /// As a report gives it.
    fn election(&self) -> &str;

    fn checks(&self) -> &[Check];

    /// The path that a ballot's file is given in a batch.
    fn path(&self, row: usize) -> String {
        row.to_string()
    }

    /// In any order.
    fn judge(&self, session: &Session, ballots: Vec<Member>) -> Result<Vec<Ruling>>;
}

pub struct BallotBox {
    scrutineer: Box<dyn Scrutineer>,
    database: Connection,
}

/// The id of a check, and the reason.
type Refusal = (&'static str, String);

impl BallotBox {
    pub fn open(election: &Path, state: &Path, session: &Session) -> Result<Self> {
        let source = Source::open(election, session.monitor().stop_flag())?;
        let none = || Error::Usage(format!("{}: no election whose ballots can be cast here", election.display()));
        let scrutineer = PROTOCOLS.iter().find_map(|find| find(&source, session).transpose()).ok_or_else(none)??;
        let (database, name) = (database::open(state, &FORMAT)?, scrutineer.election());
        database.execute("INSERT INTO election SELECT ? WHERE NOT EXISTS (SELECT * FROM election)", [name])?;
        match database.query_row("SELECT name = ? FROM election", [name], |row| row.get(0))? {
            true => Ok(Self { scrutineer, database }),
            false => Err(FileError::refused(state.display(), "it belongs to another election").into()),
        }
    }

    /// One ruling for each file, in their order.
    fn judge(&self, session: &Session, files: &[&[u8]]) -> Result<Vec<Ruling>> {
        let paths = (0..files.len()).map(|row| self.scrutineer.path(row)).collect_vec();
        let members = paths.iter().zip(files).map(|(path, file)| Member::from_bytes(path.clone(), file.to_vec()));
        let mut rulings = self.scrutineer.judge(session, members.collect())?;
        rulings.sort_unstable_by(|a, b| (a.path.len(), &a.path).cmp(&(b.path.len(), &b.path)));
        match rulings.iter().map(|ruling| &ruling.path).eq(&paths) {
            true => Ok(rulings),
            false => Err(Error::Internal("not every ballot was judged once".to_owned())),
        }
    }
}

/// Why a valid ballot cannot join the others. Otherwise it joins them, unless it did so under this very request.
fn admit(database: &Connection, file: &[u8], request: &[u8], marks: &[Mark]) -> Result<Option<Refusal>> {
    let (ballot, request) = (mark("ballot", file), (!request.is_empty()).then(|| mark("request", request)));
    let mut find = database.prepare_cached("SELECT ballot = ?, request = ? FROM marks WHERE mark = ?")?;
    let owner = |mark| find.query_row((ballot, request, mark), |row| row.try_into()).optional().transpose();
    let (check, reason) = match marks.iter().find_map(owner).transpose()? {
        Some((true, Some(true))) => return Ok(None),
        Some((true, _)) => ("repeated", "this very ballot has been accepted before"),
        Some((false, _)) => ("copied", "it shares its id, its tracker or a ciphertext with an accepted ballot"),
        None if !marks.iter().all_unique() => ("copied", "it has one ciphertext twice"),
        None => {
            let mut insert = database.prepare_cached("INSERT INTO marks VALUES (?, ?, ?)")?;
            marks.iter().try_for_each(|mark| insert.execute((mark, ballot, request)).map(drop))?;
            database.prepare_cached("UPDATE ballots SET count = count + 1")?.execute([])?;
            return Ok(None);
        }
    };
    Ok(Some((check, reason.to_owned())))
}

impl Desk for BallotBox {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        let fields = vec![Field::new("ballot", DataType::Binary, false), Field::new("request", DataType::Binary, true)];
        matches!(operation, "cast" | "check").then(|| Arc::new(Schema::new(fields)))
    }

    fn answer(&mut self, session: &Session, operation: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        let [files, requests] = [0, 1]
            .map(|column| rows.column(column).as_binary::<i32>().iter().map(Option::unwrap_or_default).collect_vec());
        let (rulings, is_cast) = (self.judge(session, &files)?, operation == "cast");
        let (checks, transaction) = (self.scrutineer.checks(), self.database.transaction()?);
        let refusal = |(ruling, file, request): (&Ruling, &[u8], &[u8])| match &ruling.objection {
            Some((key, reason)) => {
                Ok(Some((checks.iter().find(|check| check.key == *key).map_or("", |check| check.id), reason.clone())))
            }
            None if is_cast => admit(&transaction, file, request, &ruling.marks),
            // It is taken back at once, because the next row may be another caller's.
            None => {
                transaction.execute_batch("SAVEPOINT trial")?;
                let refusal = admit(&transaction, file, request, &ruling.marks)?;
                Ok(transaction.execute_batch("ROLLBACK TO trial; RELEASE trial").map(|()| refusal)?)
            }
        };
        let refusals = izip!(&rulings, files, requests).map(refusal).collect::<Result<Vec<_>>>()?;
        if is_cast {
            transaction.commit()?;
        }
        let failed = StringArray::from_iter(refusals.iter().map(|refusal| Some(refusal.as_ref()?.0)));
        let trackers = rulings.iter().map(|ruling| ruling.objection.is_none().then_some(&ruling.tracker));
        let others: Vec<(_, ArrayRef)> =
            vec![("check", Arc::new(failed)), ("tracker", Arc::new(StringArray::from_iter(trackers)))];
        Ok(rows::verdicts(&mut refusals.iter().map(|refusal| Some(&*refusal.as_ref()?.1)), others))
    }

    fn act(&mut self, _: &Session, action: &str, _: Value) -> Result<Value> {
        if action != "status" {
            return Err(no_such_action(action, "status"));
        }
        let ballots: i64 = self.database.query_row("SELECT count FROM ballots", [], |row| row.get(0))?;
        Ok(json!({"election": self.scrutineer.election(), "ballots": ballots}))
    }
}
