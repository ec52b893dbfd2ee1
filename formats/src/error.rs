//! Why a record could not be read or written. None of these is a verdict on an election.

use std::fmt::{self, Display, Write};
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {}", Printable(path), describe(source))]
    Io { path: String, source: io::Error },

    #[error("{}: no such file or folder", Printable(path))]
    NotFound { path: String },

    /// A folder or an archive without a single regular file.
    #[error("{}: the {container} is empty: there are no files in it", Printable(path))]
    Empty { path: String, container: &'static str },

    /// A cut archive or an unfinished download.
    #[error("{}: incomplete copy: {cause}; download or copy it again", Printable(path))]
    IncompleteCopy { path: String, cause: String },

    /// The container's own checksums or structure do not hold.
    #[error("{}: damaged copy: {}; download or copy it again", Printable(path), Printable(cause))]
    DamagedCopy { path: String, cause: String },

    #[error("{}: changed while it was being read; run again once nothing is writing to it", Printable(path))]
    Changed { path: String },

    /// Readable, but ambiguous or beyond a limit.
    #[error("{}: refused: {}", Printable(path), Printable(cause))]
    Refused { path: String, cause: String },

    /// A file whose content does not follow its format.
    #[error("{}: {}", Printable(path), Printable(cause))]
    Malformed { path: String, cause: String },

    /// The whole message, which names the format.
    #[error("{}", Printable(.0))]
    Unsupported(String),

    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Also recovers an [`Error`] that had to pass through a [`Read`](io::Read) as an [`io::Error`].
    pub fn io(path: impl Display, source: io::Error) -> Error {
        source.downcast().unwrap_or_else(|source| Error::Io { path: path.to_string(), source })
    }

    pub fn incomplete(path: impl Display, cause: impl Display) -> Error {
        Error::IncompleteCopy { path: path.to_string(), cause: cause.to_string() }
    }

    pub fn damaged(path: impl Display, cause: impl Display) -> Error {
        Error::DamagedCopy { path: path.to_string(), cause: cause.to_string() }
    }

    pub fn changed(path: impl Display) -> Error {
        Error::Changed { path: path.to_string() }
    }

    pub fn refused(path: impl Display, cause: impl Display) -> Error {
        Error::Refused { path: path.to_string(), cause: cause.to_string() }
    }

    pub fn malformed(path: impl Display, cause: impl Display) -> Error {
        Error::Malformed { path: path.to_string(), cause: cause.to_string() }
    }
}

/// A missing file is the commonest error, and has the same words wherever it is met.
fn describe(error: &io::Error) -> &dyn Display {
    if error.kind() == io::ErrorKind::NotFound { &"no such file or folder" } else { error }
}

/// Text that a record chose, with control characters escaped so that it cannot redraw the terminal.
struct Printable<'a>(&'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| if c.is_control() { c.escape_default().fmt(f) } else { f.write_char(c) })
    }
}
