//! Why a job ended without a verdict.

/// Why a job ended without a verdict.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] proofmill_formats::Error),
    #[error(transparent)]
    Kernel(#[from] proofmill_kernels::Error),
    /// An option that cannot be honoured.
    #[error("{0}")]
    Usage(String),
    #[error("cannot use a temporary file in {folder} (TMPDIR chooses another place): {0}", folder = std::env::temp_dir().display())]
    Scratch(std::io::Error),
    /// The engine caught itself in a fault.
    #[error("internal error, so no verdict is given: {0}")]
    Internal(String),
}

impl Error {
    pub fn is_interruption(&self) -> bool {
        matches!(
            self,
            Error::Input(proofmill_formats::Error::Interrupted) | Error::Kernel(proofmill_kernels::Error::Interrupted)
        )
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Error::Internal(format!("an intermediate result cannot be coded: {error}"))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
