//! What a server or a gateway keeps on disk: its epoch, and the tokens of that epoch and later ones.

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use proofmill_formats::Error as FileError;
use rusqlite::{CachedStatement, Connection, OptionalExtension};

use super::PublicKey;
use super::message::{EPOCHS, Point};
use super::tokens::Spent;
use crate::database::{self, Format};
use crate::transcript::Hash;
use crate::{Error, Result};

const TABLES: &str = "
    CREATE TABLE service (key BLOB NOT NULL, epoch INTEGER NOT NULL, epoch_seconds INTEGER);
    CREATE TABLE tokens (epoch INTEGER, token BLOB, tag BLOB, PRIMARY KEY (epoch, token)) WITHOUT ROWID;
    CREATE TABLE accounts (account BLOB PRIMARY KEY, commitment BLOB NOT NULL, signature BLOB NOT NULL) WITHOUT ROWID;";

pub const SERVER: Format = Format { name: "an Anon-Pass server's state", id: *b"PMas", version: 1, tables: TABLES };
pub const GATEWAY: Format = Format { name: "an Anon-Pass gateway's state", id: *b"PMag", ..SERVER };

pub struct Ledger {
    database: Connection,
    epoch: u64,
    epoch_seconds: Option<NonZeroU32>,
}

fn by_the_clock(epoch_seconds: NonZeroU32) -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / u64::from(epoch_seconds.get())
}

impl Ledger {
    pub fn open(
        (path, create): (&Path, bool),
        format: &Format,
        key: &PublicKey,
        epoch_seconds: Option<NonZeroU32>,
    ) -> Result<Self> {
        let refused = |cause: &str| Err(FileError::refused(path.display(), cause).into());
        // A new one in the place of a lost one would give every credential a second seat.
        match (create, fs::metadata(path).is_ok_and(|file| file.len() > 0)) {
            (true, true) => return refused("it already exists"),
            (false, false) => return refused("the state is missing or empty"),
            _ => {}
        }
        let database = database::open(path, format)?;
        // Tokens are random, so a batch touches a page for nearly each. This keeps 32 MiB of them.
        database.execute_batch("PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 16384")?;
        database.execute(
            "INSERT INTO service SELECT ?, 0, NULL WHERE NOT EXISTS (SELECT * FROM service)",
            [key.digest()],
        )?;
        let (owner, epoch, before): (Hash, i64, Option<u32>) =
            database.query_row("SELECT key, epoch, epoch_seconds FROM service", [], |row| row.try_into())?;
        let Ok(epoch) = u64::try_from(epoch) else { return refused("its epoch is negative") };
        if owner != *key.digest() {
            return refused("it belongs to another key");
        }
        // Epochs never go back, so a slower clock would stop them, and no session would end.
        match (before, epoch_seconds) {
            (Some(before), _) if Some(before) != epoch_seconds.map(u32::from) => {
                return refused(&format!("its epoch_seconds is {before}, which only a new key can change"));
            }
            (None, Some(seconds)) if epoch > by_the_clock(seconds) => {
                return refused("its epoch is ahead of the clock");
            }
            (None, Some(seconds)) => _ = database.execute("UPDATE service SET epoch_seconds = ?", [seconds.get()])?,
            _ => {}
        }
        Ok(Self { database, epoch, epoch_seconds })
    }

    /// The current epoch. It never goes back, even if the clock does.
    pub fn epoch(&mut self) -> Result<u64> {
        self.epoch_seconds.map_or(Ok(()), |seconds| self.begin(by_the_clock(seconds)))?;
        Ok(self.epoch)
    }

    /// Ends every epoch up to this one, unless they have ended, and forgets their tokens.
    pub fn end(&mut self, epoch: u64) -> Result<()> {
        if self.epoch_seconds.is_some() {
            return Err(Error::Usage("the clock ends the epochs, because epoch_seconds is set".to_owned()));
        } else if epoch >= EPOCHS - 1 {
            return Err(Error::Usage("an epoch is below 2^62".to_owned()));
        }
        self.begin(epoch + 1)
    }

    fn begin(&mut self, epoch: u64) -> Result<()> {
        if epoch > self.epoch {
            let change = self.database.transaction()?;
            change.execute("UPDATE service SET epoch = ?", [epoch as i64])?;
            change.execute("DELETE FROM tokens WHERE epoch < ?", [epoch as i64])?;
            change.commit()?;
            self.epoch = epoch;
        }
        Ok(())
    }

    /// One transaction. What `work` changes is on disk when this returns, and is undone if it fails.
    pub fn change<T>(&mut self, work: impl FnOnce(&mut Entries) -> Result<T>) -> Result<T> {
        let change = self.database.transaction()?;
        let result = work(&mut Entries {
            find: change.prepare_cached("SELECT tag FROM tokens WHERE epoch = ? AND token = ?")?,
            insert: change.prepare_cached("INSERT INTO tokens VALUES (?, ?, ?)")?,
            database: &change,
            tag: None,
        })?;
        change.commit()?;
        Ok(result)
    }
}

pub struct Entries<'a> {
    database: &'a Connection,
    find: CachedStatement<'a>,
    insert: CachedStatement<'a>,
    /// What is kept with the tokens that are added next: the hash of a server's request, or of a gateway's binding.
    pub tag: Option<Hash>,
}

impl Entries<'_> {
    fn find(&mut self, epoch: u64, token: &Point) -> Result<Option<Option<Hash>>> {
        Ok(self.find.query_row((epoch as i64, &token[..]), |row| row.get(0)).optional()?)
    }

    /// Whether the token was added with the current tag.
    pub fn has_tagged(&mut self, epoch: u64, token: &Point) -> Result<bool> {
        Ok(self.tag.is_some() && self.find(epoch, token)? == Some(self.tag))
    }

    /// Keeps an account's first signature, and returns that one if it is on this commitment.
    pub fn enrol(&mut self, account: &[u8], commitment: &[u8], signature: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut insert = self.database.prepare_cached("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?)")?;
        insert.execute([account, commitment, signature])?;
        let mut find =
            self.database.prepare_cached("SELECT signature FROM accounts WHERE account = ? AND commitment = ?")?;
        Ok(find.query_row([account, commitment], |row| row.get(0)).optional()?)
    }
}

impl Spent for Entries<'_> {
    fn has(&mut self, epoch: u64, token: &Point) -> Result<bool> {
        Ok(self.find(epoch, token)?.is_some())
    }

    fn add(&mut self, epoch: u64, token: &Point) -> Result<()> {
        self.insert.execute((epoch as i64, &token[..], &self.tag))?;
        Ok(())
    }
}
