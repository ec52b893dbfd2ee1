//! A server's step on one batch as a job, with its inputs named by path; and batches from a caller's Arrow columns.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmill_formats::Error as FileError;
use proofmill_formats::riposte::{self as batches, MAX_FILE_BYTES};
use proofmill_formats::sink::DraftFile;
use serde::{Deserialize, Serialize};

use super::{Committed, Epoch, Row, Server, Status};
use crate::columns::Input;
use crate::job::Session;
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(20);

#[derive(Debug, Deserialize)]
struct Location(#[serde(deserialize_with = "crate::request::path")] PathBuf);

/// Applies the writes. With `evidence` it writes that file; with `verdicts` it commits and saves; with both it waits
/// for the verdicts to appear in between, and so expands the keys only once.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    folder: Location,
    writes: Vec<Location>,
    evidence: Option<Location>,
    verdicts: Option<Location>,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    checked: usize,
    committed: Option<Committed>,
    /// Those of the cluster that did some of the work.
    nodes: BTreeSet<String>,
    #[serde(flatten)]
    status: Status,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        session.monitor().begin("opening the table", "");
        let mut server = Server::open(session, &self.folder.0)?;
        let draft = self
            .evidence
            .map(|Location(path)| DraftFile::replacing_private(&path).map(|draft| (draft, path)))
            .transpose()?;
        let known = self.verdicts.as_ref().filter(|_| draft.is_none()).map(|path| load(&path.0)).transpose()?;
        let (rows, skipped) = gather(server.epoch(), &self.writes)?;
        session.monitor().begin("checking writes", "");
        let (checked, evidence) = (rows.len(), server.apply(session, rows)?);
        draft.map_or(Ok(()), |(draft, path)| batches::save(&evidence, draft, &path))?;
        drop(evidence);

        let commit = |Location(path)| -> Result<Committed> {
            session.monitor().begin("waiting for the verdicts", "");
            while !path.exists() {
                session.monitor().check_stop()?;
                std::thread::sleep(POLL);
            }
            let committed = server.commit(session, &known.map_or_else(|| load(&path), Ok)?)?;
            session.monitor().begin("saving the table", "");
            server.save().map(|()| committed)
        };
        let committed = self.verdicts.map(commit).transpose()?;
        let nodes = session.work().devices.into_iter().filter_map(|device| device.node).collect();
        let mut status = server.status(session);
        status.warnings.extend(skipped);
        Ok(Outcome { checked, committed, nodes, status })
    }
}

/// The rows of all the files, and a warning for each that holds no batch: one client's file must not stop the others.
fn gather(epoch: &Epoch, files: &[Location]) -> Result<(Vec<Row>, Vec<String>)> {
    let (mut rows, mut bytes, mut skipped) = (Vec::new(), 0, Vec::new());
    for Location(path) in files {
        match load(path).and_then(|more| epoch.check_batch(more.len()).map(|()| more)) {
            Ok(more) => {
                bytes += more.iter().map(|row| (row.client.len() + row.data.len()) as u64).sum::<u64>();
                rows.extend(more);
            }
            Err(error) if files.len() == 1 || matches!(error, Error::Input(FileError::Io { .. })) => return Err(error),
            Err(error) => skipped.push(format!("Skipped {}: {error}.", path.display())),
        }
        epoch.check_batch(rows.len())?;
        if bytes > MAX_FILE_BYTES {
            return Err(Error::Usage(format!("the writes of a batch have at most {MAX_FILE_BYTES} bytes")));
        }
    }
    Ok((rows, skipped))
}

pub fn load(path: &Path) -> Result<Vec<Row>> {
    Ok(batches::load(path)?)
}

/// Writes a file with mode 600.
pub fn save(rows: &[Row], path: &Path) -> Result<()> {
    Ok(batches::save(rows, DraftFile::replacing_private(path)?, path)?)
}

/// The rows of a table with the columns `client` and `data`, and perhaps `refusal`. A null counts as empty.
pub fn rows_of(table: &Input) -> Result<Vec<Row>> {
    let [clients, data] = ["client", "data"].map(|name| table.field(name));
    let (clients, data, refusals) = (clients?, data?, table.field("refusal").ok());
    let mut refusals = refusals.as_ref().map(Input::values).transpose()?.into_iter().flatten();
    let text = |bytes: &[u8]| {
        str::from_utf8(bytes)
            .map(str::to_owned)
            .map_err(|_| Error::Column("a client's name or a refusal is not UTF-8".to_owned()))
    };
    let row = |(client, data): (Option<&[u8]>, Option<&[u8]>)| {
        let refusal = refusals.next().flatten().map(text).transpose()?;
        Ok(Row { client: text(client.unwrap_or_default())?, data: data.unwrap_or_default().to_vec(), refusal })
    };
    clients.values()?.zip(data.values()?).map(row).collect()
}
