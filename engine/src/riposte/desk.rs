//! A server and the auditor, for the service. A request is a whole batch, because all servers must take the same ones.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Epoch, Row, Scheme, Server, judge, rows_of, to_arrow};
use crate::columns::Input;
use crate::job::Session;
use crate::request::to_value;
use crate::service::{Desk, arguments, no_such_action, rows};
use crate::{Error, Result};

const PUBLISHED_FILE: &str = "published.table";

fn read(rows: &RecordBatch) -> Result<Vec<Row>> {
    rows_of(&Input::of("a batch", Arc::new(StructArray::from(rows.clone()))))
}

/// A batch's columns, and the number of the server whose evidence a row is. A client's note has none.
fn judging_schema() -> SchemaRef {
    let server = Arc::new(Field::new("server", DataType::UInt32, true));
    Arc::new(Schema::new([&to_arrow(&[]).schema().fields()[..], &[server]].concat()))
}

fn judge_rows(session: &Session, epoch: &Epoch, rows: &RecordBatch) -> Result<RecordBatch> {
    let (mut evidence, mut notes) = (vec![Vec::new(); epoch.servers], Vec::new());
    let unknown = || Error::Usage(format!("this epoch's servers have the numbers 0 to {}", epoch.servers - 1));
    for (row, server) in read(rows)?.into_iter().zip(rows["server"].as_primitive::<UInt32Type>()) {
        server.map_or(Ok(&mut notes), |server| evidence.get_mut(server as usize).ok_or_else(unknown))?.push(row);
    }
    let notes = (epoch.scheme == Scheme::SquareRoot || !notes.is_empty()).then_some(&notes[..]);
    Ok(to_arrow(&judge(session, epoch, &Vec::from_iter(evidence.iter().map(Vec::as_slice)), notes)?))
}

pub struct AuditorDesk(Epoch);

impl AuditorDesk {
    pub fn open(epoch: &Path) -> Result<Self> {
        Epoch::load(epoch).map(Self)
    }
}

impl Desk for AuditorDesk {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        (operation == "judge").then(judging_schema)
    }

    fn merges(&self, _: &str) -> bool {
        false
    }

    fn answer(&mut self, session: &Session, _: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        judge_rows(session, &self.0, rows)
    }

    fn act(&mut self, _: &Session, action: &str, _: Value) -> Result<Value> {
        if action == "epoch" { to_value(self.0.facts()) } else { Err(no_such_action(action, "epoch")) }
    }
}

pub struct ServerDesk {
    folder: PathBuf,
    epoch: Epoch,
    /// Nothing after a failure in mid-batch. The next call goes on from the saved table, which has every commit.
    server: Option<Server>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Publication {
    receipts: Vec<String>,
}

impl ServerDesk {
    pub fn open(folder: PathBuf, session: &Session) -> Result<Self> {
        let server = Server::open(session, &folder)?;
        Ok(Self { folder, epoch: server.epoch().clone(), server: Some(server) })
    }

    fn with_server<T>(&mut self, session: &Session, work: impl FnOnce(&mut Server) -> Result<T>) -> Result<T> {
        let mut server = self.server.take().map_or_else(|| Server::open(session, &self.folder), Ok)?;
        let result = work(&mut server);
        self.server = matches!(result, Ok(_) | Err(Error::Usage(_))).then_some(server);
        result
    }
}

impl Desk for ServerDesk {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        match operation {
            "apply" | "commit" => Some(to_arrow(&[]).schema()),
            // A server that saw the other's evidence of a square-root write would learn its cell.
            "judge" if self.epoch.scheme != Scheme::SquareRoot => Some(judging_schema()),
            _ => None,
        }
    }

    fn merges(&self, _: &str) -> bool {
        false
    }

    fn answer(&mut self, session: &Session, operation: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        if operation == "judge" {
            return judge_rows(session, &self.epoch, rows);
        }
        let rows = read(rows)?;
        if operation == "apply" {
            return self.with_server(session, |server| Ok(to_arrow(&server.apply(session, rows)?)));
        }
        self.with_server(session, |server| server.commit(session, &rows).and_then(|_| server.save()))?;
        Ok(rows::verdicts(&mut rows.iter().map(|row| row.refusal.as_deref()), Vec::new()))
    }

    fn act(&mut self, session: &Session, action: &str, given: Value) -> Result<Value> {
        let out = self.folder.join(PUBLISHED_FILE);
        match action {
            "epoch" => to_value(self.epoch.facts()),
            "status" => self.with_server(session, |server| to_value(server.status(session))),
            "abort" => self.with_server(session, |server| server.abort(session)).map(|()| json!({})),
            "publish" => {
                let Publication { receipts } = arguments(given)?;
                self.with_server(session, |server| server.publish(&out, &receipts))?;
                Ok(json!({"file": PUBLISHED_FILE}))
            }
            _ => Err(no_such_action(action, "epoch, status, abort and publish")),
        }
    }
}
