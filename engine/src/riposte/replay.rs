//! Audits a recorded epoch by playing all its servers and its auditor again.

use std::collections::BTreeSet;
use std::path::Path;

use proofmill_formats::messages::Revealed;
use proofmill_formats::record_table::write_files;
use proofmill_formats::riposte::{MAX_FILE_BYTES, decode};
use proofmill_formats::source::{File, Files, Source, second_record};
use proofmill_formats::{Error as FileError, json};
use sha2::{Digest, Sha256};

use super::share::{self, Share};
use super::store::{Kind, State, published_bytes};
use super::{Board, Epoch, Hash, Row, Scheme, Server, epoch, hash, judge};
use crate::job::{Machine, Monitor, Session};
use crate::report::{Audit, Item, checks};
use crate::{Converted, Result};

pub(super) const FORMAT: &str = "riposte";
pub(super) const EPOCH_FILE: &str = "riposte.json";
const MAX_TABLES_BYTES: usize = 4 << 30;

checks! {
    WRITE "write" "Each write is well formed, is no replay, and is its client's only one"
    MINIMUM "minimum" "The epoch has its minimum of writes"
    TABLE "table" "Each published table is the sum of its server's accepted writes"
}

/// The writes that a server got, or else the notes that the auditor got.
pub(super) fn batch_file(batch: usize, server: Option<usize>) -> String {
    let party = server.map_or("auditor".to_owned(), |server| format!("server-{server}"));
    format!("batch-{:06}-{party}.arrows", batch + 1)
}

pub(super) fn table_file(server: usize) -> String {
    format!("published-{server}.table")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn is_landmark(path: &str) -> bool {
    file_name(path) == EPOCH_FILE
}

pub(super) fn is_part(path: &str) -> bool {
    let is = |start, end| file_name(path).starts_with(start) && path.ends_with(end);
    is_landmark(path) || is("batch-", ".arrows") || is("published-", ".table")
}

/// All the servers of an epoch.
pub(super) struct Cast {
    pub servers: Vec<Server>,
}

impl Cast {
    pub fn new(epoch: &Epoch, with_tables: bool) -> Result<Self> {
        if epoch.servers * epoch.table_bytes() > MAX_TABLES_BYTES {
            return Err(FileError::refused(EPOCH_FILE, "a recorded epoch's tables have at most 4 GiB together").into());
        }
        let share = || if with_tables { Share::Staged(share::empty(epoch)) } else { Share::Unkept };
        Ok(Self { servers: (0..epoch.servers).map(|server| Server::new(State::new(epoch, server, share()))).collect() })
    }

    pub fn apply(&mut self, session: &Session, secret: Hash, writes: Vec<Vec<Row>>) -> Result<Vec<Vec<Row>>> {
        self.servers.iter_mut().for_each(|server| server.set_secret(secret));
        self.servers.iter_mut().zip(writes).map(|(server, rows)| server.apply(session, rows)).collect()
    }

    pub fn commit(&mut self, session: &Session, evidence: &[Vec<Row>], notes: Option<&[Row]>) -> Result<Vec<Row>> {
        let verdicts =
            judge(session, self.servers[0].epoch(), &Vec::from_iter(evidence.iter().map(Vec::as_slice)), notes)?;
        self.servers.iter_mut().try_for_each(|server| server.commit(session, &verdicts).map(drop))?;
        Ok(verdicts)
    }
}

struct Record<'f> {
    epoch: Epoch,
    /// Each server's file, and then the auditor's if there is one.
    batches: Vec<Vec<File<'f>>>,
    /// All of them, or none.
    tables: Vec<File<'f>>,
}

impl<'f> Record<'f> {
    fn find(files: &'f Files) -> Result<Option<Self>> {
        let mut landmarks = files.iter().filter(|file| is_landmark(file.path()));
        let Some(landmark) = landmarks.next() else { return Ok(None) };
        landmarks.next().map_or(Ok(()), |second| Err(second_record(second.path())))?;
        let root = &landmark.path()[..landmark.path().len() - EPOCH_FILE.len()];
        let epoch = Epoch::parse(landmark.path(), &landmark.read_all(epoch::MAX_FILE_BYTES)?)?;

        let mut unused =
            BTreeSet::from_iter(files.iter().map(|file| file.path()).filter(|&path| path != landmark.path()));
        let mut all_or_none = |names: Vec<String>| {
            let found = Vec::from_iter(names.iter().filter_map(|name| files.get(&format!("{root}{name}"))));
            found.iter().for_each(|file| _ = unused.remove(file.path()));
            match names
                .iter()
                .find(|&name| !found.is_empty() && found.iter().all(|file| file_name(file.path()) != name))
            {
                Some(name) => Err(FileError::incomplete(format!("{root}{name}"), "the file is missing")),
                None => Ok(found),
            }
        };
        let parties =
            Vec::from_iter((0..epoch.servers).map(Some).chain((epoch.scheme == Scheme::SquareRoot).then_some(None)));
        let batches = (0..).map(|batch| all_or_none(parties.iter().map(|&party| batch_file(batch, party)).collect()));
        let batches = batches
            .take_while(|found| !found.as_ref().is_ok_and(Vec::is_empty))
            .collect::<std::result::Result<_, _>>()?;
        let tables = all_or_none((0..epoch.servers).map(table_file).collect())?;
        if let Some(stray) = unused.first() {
            return Err(
                FileError::refused(stray, "it has no place in the epoch, or an earlier batch is missing").into()
            );
        }
        let size = published_bytes(&epoch);
        match tables.iter().find(|table| table.size() != size) {
            Some(table) if table.size() < size => {
                Err(FileError::incomplete(table.path(), "the table is cut short").into())
            }
            Some(table) => Err(FileError::malformed(table.path(), "the table is larger than the epoch's").into()),
            None => Ok(Some(Self { epoch, batches, tables })),
        }
    }
}

pub(super) fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let files = Files::list(source, is_part)?;
    let Some(_) = Record::find(&files)? else { return Ok(None) };
    monitor.begin("converting", "");
    let files = write_files(out, files.iter().map(|file| (file_name(file.path()).to_owned(), file)))?;
    Ok(Some(Converted { format: FORMAT, ballots: 0, files }))
}

pub(super) fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    let files = session.reading(|| Files::list(source, is_part))?;
    let Some(record) = Record::find(&files)? else { return Ok(None) };
    let mut audit = Audit::new(FORMAT, record.epoch.id.clone(), CATALOGUE.to_vec(), session)?;
    audit.limits = vec![
        "That the record has every write that was sent, or that the names are those of real, distinct clients.",
        "That the writers were anonymous: a record with every server's keys identifies all of them.",
    ];
    let replayed = replay(&record, session, &mut audit);
    audit.survive(replayed)?;
    Ok(Some(audit))
}

fn replay(Record { epoch, batches, tables }: &Record, session: &Session, audit: &mut Audit) -> Result<()> {
    let (mut cast, mut writes) = (Cast::new(epoch, !tables.is_empty())?, 0);
    for batch in batches {
        let read = |file: &File| {
            let rows = decode(file.path(), file.read_all(MAX_FILE_BYTES)?)?;
            epoch.check_batch(rows.len()).map_err(|error| json::Flaw::new(error).in_file(file.path()))?;
            Ok(rows)
        };
        let mut servers: Vec<Vec<Row>> = session.reading(|| batch.iter().map(read).collect::<Result<_>>())?;
        let notes = servers.split_off(epoch.servers).pop();
        // The servers' secret comes from a hash of the keys, so whoever made those could not know it.
        let secret = hash("replay", &[Vec::from_iter(batch.iter().map(File::sha256)).as_flattened()]);
        let evidence = cast.apply(session, secret, servers)?;
        for Row { client, data, refusal } in cast.commit(session, &evidence, notes.as_deref())? {
            audit.enrol(&client, "written", &const_hex::encode_upper(&data[..16]))?;
            audit.with(|findings| findings.flaw(WRITE, refusal, || Item::subject(&client)))?;
            writes += 1;
        }
    }
    let accepted = cast.servers[0].state.ledger.writes();
    audit.counts.extend([("writes", writes), ("accepted", accepted), ("cells", epoch.cells as u64)]);
    audit.finish(WRITE..=WRITE);
    if tables.is_empty() {
        audit.warnings.push("The record has no published tables, so there are no messages yet.".to_owned());
        return Ok(());
    }

    let too_few = || ("the epoch", format!("it has {accepted} writes, and its minimum is {}", epoch.min_writes));
    audit.with(|findings| findings.judge(MINIMUM, accepted >= epoch.min_writes, too_few))?;
    for (server, table) in cast.servers.iter().zip(tables) {
        let mut sha256 = Sha256::new();
        server.state.export(Kind::Published, &mut |bytes| {
            sha256.update(bytes);
            Ok(())
        })?;
        let wrong =
            || (format!("server {}", server.state.server), "its published table is not what the accepted writes give");
        audit.with(|findings| findings.judge(TABLE, sha256.finalize() == table.sha256(), wrong))?;
    }
    audit.finish(MINIMUM..=TABLE);

    let cells = cast
        .servers
        .iter()
        .map(|server| if let Share::Staged(cells) = &server.state.share { cells.expose() } else { &[] });
    let mut rest = Vec::from_iter(cells);
    let board = Board::combine(session, epoch, accepted, &mut |server, bytes| {
        bytes.copy_from_slice(rest[server].split_off(..bytes.len()).expect("the table has its size"));
        Ok(())
    })?;
    audit.counts.extend([("messages", board.messages.len() as u64), ("collisions", board.collisions.len() as u64)]);
    let mut messages = Revealed::default();
    board.messages.iter().try_for_each(|(_, message)| messages.push(message))?;
    audit.result = serde_json::json!({ "messages": messages.texts });
    Ok(())
}
