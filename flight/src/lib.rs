//! An Arrow Flight front end. It knows nothing of protocols. `docs/service.md` describes what callers see.
//!
//! ```text
//! connection -> gate (token, budgets) -> calls (decoding, retries) -> queue -> worker (merging) -> Handler
//! ```
//!
//! All but the last two steps run on the front end's own threads, so a refusal never waits for the handler.

mod caller;
mod calls;
pub mod codec;
mod connection;
mod gate;
mod metrics;
mod queue;
mod retries;
mod service;
mod settings;
mod worker;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
pub use caller::Caller;
pub use service::Service;
pub use settings::{Limits, Settings, Tls};
pub use tonic::{Code, Status};

/// The header with which a caller names a request, so that it can be repeated.
const REQUEST_ID: &str = "proofmill-request-id";
/// gRPC libraries drop a status whose message passes a few kilobytes, and each byte may take three.
const MESSAGE_BYTES: usize = 1000;

/// The path of a flight descriptor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub desk: String,
    pub operation: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.desk, self.operation)
    }
}

pub struct Operation {
    pub schema: SchemaRef,
    /// Whether requests may share a batch. The answer then has one row for each row.
    pub merges: bool,
}

/// What stands behind the front end. After an error or a panic its state must be as it was before the call.
pub trait Handler {
    fn operation(&self, name: &Name) -> Result<Operation, Status>;

    /// The rows have the operation's schema.
    fn answer(&mut self, name: &Name, rows: &RecordBatch) -> Result<RecordBatch, Status>;

    fn act(&mut self, action: &str, body: &[u8]) -> Result<Vec<u8>, Status>;
}

/// Turns a panic into a status with this code, and keeps any status short enough to arrive.
fn guarded<T>(code: Code, about: &str, work: impl FnOnce() -> Result<T, Status>) -> Result<T, Status> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Status::new(code, format!("{about}: {}", cause.unwrap_or("no cause is known"))))
    });
    result.map_err(|status| {
        let kept = status.message().char_indices().take_while(|&(place, _)| place < MESSAGE_BYTES);
        Status::new(status.code(), String::from_iter(kept.map(|(_, letter)| letter)))
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under the lock")
}
