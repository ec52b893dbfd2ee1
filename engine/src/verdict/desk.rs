//! A server behind the service: submissions are rows, and its other steps are actions.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray, UInt32Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use proofmill_formats::mix::Hex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Document, Halt, Policy, Reply, Round, Server, on_own_threads};
use crate::job::Session;
use crate::service::Desk;
use crate::{Error, Result};

const SUBMIT: &str = "submit";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    policy: Option<Policy>,
    index: Option<u32>,
    roster: Option<Document>,
    round: Option<Round>,
    exclude: Vec<u32>,
    messages: Vec<Hex>,
}

impl Desk for Server {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        (operation == SUBMIT).then(|| Arc::new(Schema::new(vec![Field::new("submission", DataType::Binary, true)])))
    }

    fn answer(&mut self, session: &Session, _: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        let submissions = Vec::from_iter(rows.column(0).as_binary::<i32>().iter().map(Option::unwrap_or_default));
        let rulings = self.accept(session, &submissions).or_else(|halt| {
            let faults = halt.into_faults()?;
            Err(Error::Internal(format!("the stored set-up no longer holds: {}", faults[0].reason)))
        })?;
        let accepted = BooleanArray::from_iter(rulings.iter().map(|ruling| Some(ruling.refusal.is_none())));
        let reasons = StringArray::from_iter(rulings.iter().map(|ruling| Some(ruling.refusal?.reason())));
        let columns: [(&str, ArrayRef, bool); 3] = [
            ("accepted", Arc::new(accepted), false),
            ("client", Arc::new(UInt32Array::from_iter(rulings.iter().map(|ruling| ruling.client))), true),
            ("reason", Arc::new(reasons), true),
        ];
        RecordBatch::try_from_iter_with_nullable(columns).map_err(|error| Error::Internal(error.to_string()))
    }

    /// `done` is false if the step was not taken because of those that are `named`.
    fn act(&mut self, session: &Session, action: &str, arguments: Value) -> Result<Value> {
        let Arguments { policy, index, roster, round, exclude, messages } = serde_json::from_value(arguments)
            .map_err(|error| Error::Usage(format!("bad argument of {action}: {error}")))?;
        let needs = |what: &str| Halt::from(Error::Usage(format!("the action {action} needs {what}")));
        let taken = on_own_threads(session, || match action {
            "key" => {
                let (policy, index) = policy.zip(index).ok_or_else(|| needs("a policy and an index"))?;
                self.key(session, policy, index).map(Reply::from)
            }
            "open" => self.join(session, &roster.ok_or_else(|| needs("a roster"))?).map(|()| Reply::default()),
            "close" => self.close(session, round.ok_or_else(|| needs("a round"))?, &exclude).map(Reply::from),
            _ => self.step(session, action, &Vec::from_iter(messages.iter().map(|message| &message.0[..]))),
        });
        let (done, Reply { messages, named }) = match taken {
            Ok(reply) => (true, reply),
            Err(halt) => (false, Reply { messages: Vec::new(), named: halt.into_faults()? }),
        };
        Ok(json!({ "done": done, "messages": Vec::from_iter(messages.into_iter().map(Hex)), "named": named }))
    }
}
