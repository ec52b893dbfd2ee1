//! What a protocol offers to the service.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde_json::Value;

use crate::Result;
use crate::job::Session;

/// The one owner of a protocol's state. Calls come one at a time, and always with the same session.
pub trait Desk: Send {
    /// The columns that an operation takes, or nothing if there is no such operation.
    fn schema(&self, operation: &str) -> Option<SchemaRef>;

    /// One row for each row, in their order. The rows have the operation's schema and may come from many callers, so
    /// a bad row is an answer and never an error. What an answer promises is on disk before it is returned.
    fn answer(&mut self, session: &Session, operation: &str, rows: &RecordBatch) -> Result<RecordBatch>;

    /// Does something that is not about rows, such as closing a round.
    fn act(&mut self, session: &Session, action: &str, arguments: Value) -> Result<Value>;
}
