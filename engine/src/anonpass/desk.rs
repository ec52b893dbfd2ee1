//! The server's operations and actions in the service.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use itertools::izip;
use serde::Deserialize;
use serde_json::Value;

use super::{Answer, Login, Server};
use crate::job::Session;
use crate::request::to_value;
use crate::service::Desk;
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ending {
    epoch: u64,
}

/// A null counts as empty.
fn binary(rows: &RecordBatch, column: usize) -> impl Iterator<Item = &[u8]> {
    rows.column(column).as_binary::<i32>().iter().map(Option::unwrap_or_default)
}

fn to_batch(answers: &[Answer]) -> Result<RecordBatch> {
    let reasons = answers.iter().map(|answer| answer.as_ref().err().map(|refusal| refusal.code()));
    let replies = answers.iter().map(|answer| answer.as_ref().ok());
    let repeated = Vec::from_iter(replies.clone().map(|reply| reply.is_some_and(|reply| reply.repeated)));
    let columns: [(_, ArrayRef, _); 4] = [
        ("accepted", Arc::new(BooleanArray::from(Vec::from_iter(answers.iter().map(Answer::is_ok)))), false),
        ("reason", Arc::new(StringArray::from_iter(reasons)), true),
        ("reply", Arc::new(BinaryArray::from_iter(replies.map(|reply| Some(&reply?.bytes)))), true),
        ("repeated", Arc::new(BooleanArray::from(repeated)), false),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).map_err(|error| Error::Internal(error.to_string()))
}

impl Desk for Server {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        let binary = |name| Field::new(name, DataType::Binary, true);
        Some(Arc::new(Schema::new(match operation {
            "register" => vec![Field::new("account", DataType::Utf8, true), binary("message")],
            "login" => vec![binary("message"), binary("bind"), binary("request")],
            _ => return None,
        })))
    }

    fn answer(&mut self, session: &Session, operation: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        to_batch(&match operation {
            "register" => {
                let accounts = rows.column(0).as_string::<i32>().iter().map(|name| name.unwrap_or_default().as_bytes());
                self.register(session, &Vec::from_iter(binary(rows, 1).zip(accounts)))?
            }
            "login" => {
                let rows = izip!(binary(rows, 0), binary(rows, 1), binary(rows, 2));
                self.login(
                    session,
                    &Vec::from_iter(rows.map(|(message, bind, request)| Login { message, bind, request })),
                )?
            }
            _ => return Err(Error::Usage(format!("there is no operation \"{operation}\": choose register or login"))),
        })
    }

    fn act(&mut self, _: &Session, action: &str, arguments: Value) -> Result<Value> {
        match action {
            "key" => return to_value(self.key()),
            "epoch" => {}
            "end-epoch" => {
                let ending = serde_json::from_value::<Ending>(arguments);
                self.end_epoch(ending.map_err(|error| Error::Usage(format!("bad argument: {error}")))?.epoch)?;
            }
            _ => return Err(Error::Usage(format!("there is no action \"{action}\": choose key, epoch or end-epoch"))),
        }
        to_value(self.policy()?)
    }
}
