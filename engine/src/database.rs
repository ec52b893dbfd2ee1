//! The embedded SQLite in which a server keeps what it has promised.

use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use proofmill_formats::Error as FileError;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::Result;

/// What a database holds.
pub struct Format {
    /// Completes "this is not …".
    pub name: &'static str,
    /// SQLite's `application_id`, big-endian, and its `user_version`.
    pub id: [u8; 4],
    pub version: i32,
    /// The statements that make the tables of a new one.
    pub tables: &'static str,
}

/// Opens the database at `path`, or makes it with mode 600. The connection is its only owner until it is dropped or the
/// process ends, and a transaction is on disk once its commit returns.
pub fn open(path: &Path, format: &Format) -> Result<Connection> {
    let (name, failed) = (path.display(), |error| FileError::io(path.display(), error));
    // SQLite has a meaning of its own for some relative names, such as ":memory:".
    let path = std::path::absolute(path).map_err(failed)?;
    // A file that exists is not opened here: closing it would release the locks that this process has on it.
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path).map(drop) {
        Ok(()) => File::open(path.with_file_name("")).and_then(|folder| folder.sync_all()).map_err(failed)?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(failed(error).into()),
    }
    let foreign = || FileError::malformed(&name, format_args!("this is not {}", format.name));
    let (database, id, version) = connect(&path, format).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => FileError::refused(&name, "another server is using it"),
        Some(ErrorCode::NotADatabase) => foreign(),
        _ => FileError::malformed(&name, error),
    })?;
    if id.to_be_bytes() != format.id {
        return Err(foreign().into());
    } else if version != format.version {
        let versions = format!("{name}: it has version {version}, and this Proofmill reads version {}", format.version);
        return Err(FileError::Unsupported(versions).into());
    }
    database.pragma_update(None, "journal_mode", "WAL")?;
    Ok(database)
}

/// Takes the lock, and makes the tables if the file is empty. Returns the file's id and version too.
fn connect(path: &Path, format: &Format) -> rusqlite::Result<(Connection, i32, i32)> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut database = Connection::open_with_flags(path, flags)?;
    database.busy_timeout(Duration::ZERO)?;
    database.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF",
    )?;
    let setup = database.transaction_with_behavior(TransactionBehavior::Exclusive)?;
    let number = |query: &str| setup.query_row(query, [], |row| row.get::<_, i32>(0));
    if number("PRAGMA application_id")? == 0 && number("SELECT count(*) FROM sqlite_schema")? == 0 {
        setup.pragma_update(None, "application_id", i32::from_be_bytes(format.id))?;
        setup.pragma_update(None, "user_version", format.version)?;
        setup.execute_batch(format.tables)?;
    }
    let (id, version) = (number("PRAGMA application_id")?, number("PRAGMA user_version")?);
    setup.commit()?;
    Ok((database, id, version))
}
