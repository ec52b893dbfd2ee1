//! Why a job ended without a verdict.

use std::any::Any;
use std::convert::Infallible;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Why a job ended without a verdict.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] proofmill_formats::Error),
    #[error(transparent)]
    Kernel(#[from] proofmill_kernels::Error),
    /// A caller's column that cannot be used. The message names it.
    #[error("{0}")]
    Column(String),
    /// An option that cannot be honoured.
    #[error("{0}")]
    Usage(String),
    #[error("cannot use a temporary file in {folder} (TMPDIR chooses another place): {0}", folder = std::env::temp_dir().display())]
    Scratch(std::io::Error),
    #[error("cannot use the checkpoint {}: {source}. The shards that it has are kept", folder.display())]
    Checkpoint { folder: PathBuf, source: std::io::Error },
    #[error("the server's database failed: {0}")]
    Database(#[from] rusqlite::Error),
    /// What another machine met.
    #[error("{message}")]
    Remote { kind: ErrorKind, message: String },
    /// A stage ran to its end but for these shards, which were given up.
    #[error("shards were not run: {}", .0.join("; "))]
    Lost(Vec<String>),
    /// The engine caught itself in a fault.
    #[error("internal error, so no verdict is given: {0}")]
    Internal(String),
}

/// Whose fault an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    Input,
    Device,
    Usage,
    Other,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::Input(_) | Error::Column(_) => ErrorKind::Input,
            Error::Kernel(_) => ErrorKind::Device,
            Error::Usage(_) => ErrorKind::Usage,
            Error::Remote { kind, .. } => *kind,
            Error::Scratch(_) | Error::Checkpoint { .. } | Error::Database(_) | Error::Lost(_) | Error::Internal(_) => {
                ErrorKind::Other
            }
        }
    }

    /// For a plan, which can only fail as a reader does.
    pub(crate) fn into_input(self) -> proofmill_formats::Error {
        match self {
            Error::Input(error) => error,
            other => proofmill_formats::Error::io("the record", std::io::Error::other(other)),
        }
    }

    pub fn panicked(panic: Box<dyn Any + Send>) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::Internal(message.unwrap_or("a thread failed").to_owned())
    }
}

pub(crate) type Undecodable = postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>;
type Unencodable = postcard::SerializerError<Infallible, Infallible>;

impl From<Undecodable> for Error {
    fn from(error: Undecodable) -> Self {
        Error::Internal(format!("an intermediate result cannot be decoded: {error}"))
    }
}

impl From<Unencodable> for Error {
    fn from(error: Unencodable) -> Self {
        Error::Internal(format!("an intermediate result cannot be encoded: {error}"))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
