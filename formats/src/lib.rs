//! Arrow schemas, and streaming readers and writers of outside formats.

mod error;
pub mod sink;
pub mod source;

pub use error::{Error, Result};
