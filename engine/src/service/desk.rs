//! What a protocol offers to the service.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::job::Session;
use crate::{Error, Result};

/// The one owner of a protocol's state. Calls come one at a time, and always with the same session.
///
/// A call that fails must leave the state as it was: a failed batch is tried again in halves.
pub trait Desk: Send {
    /// The columns that an operation takes, or nothing if there is no such operation.
    fn schema(&self, operation: &str) -> Option<SchemaRef>;

    /// Whether requests may share a batch. If not, each comes whole, and its answer may have any number of rows.
    fn merges(&self, _operation: &str) -> bool {
        true
    }

    /// One row for each row, in their order. The rows have the operation's schema and may come from many callers, so
    /// a bad row is an answer and never an error. What an answer promises is on disk before it is returned.
    fn answer(&mut self, session: &Session, operation: &str, rows: &RecordBatch) -> Result<RecordBatch>;

    /// Does something that is not about rows, such as closing a round.
    fn act(&mut self, session: &Session, action: &str, arguments: Value) -> Result<Value>;
}

pub(crate) fn arguments<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).map_err(|error| Error::Usage(format!("bad arguments: {error}")))
}

pub(crate) fn no_such_action(action: &str, known: &str) -> Error {
    Error::Usage(format!("there is no action {action:.80?}: this desk has {known}"))
}

pub(crate) const MAX_NAME_BYTES: usize = 64;

/// A desk's or an operation's, which become labels of metrics.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"-_.".contains(&letter));
    match is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        true => Ok(()),
        false => Err(Error::Usage(format!("a name has 1 to {MAX_NAME_BYTES} letters, digits, '-', '_' or '.'"))),
    }
}
