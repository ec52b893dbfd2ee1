//! Arrow schemas, and streaming readers and writers of outside formats.

pub mod anonpass;
pub mod belenios;
pub mod electionguard;
mod error;
pub mod everlasting;
pub mod helios;
mod ipc_index;
pub mod json;
pub mod messages;
pub mod mix;
mod parquet_survey;
pub mod record_table;
pub mod riposte;
pub mod sink;
pub mod source;
pub mod spelling;
pub mod table;
pub mod verdicts;
pub mod verificatum;

pub use error::{Error, Result};
