//! A server's folder, and the files that hold a table. `docs/dpf.md` gives their layout.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use proofmill_formats::riposte::read_file;
use proofmill_formats::sink::DraftFile;
use proofmill_formats::{Error as FileError, json};
use proofmill_kernels::secret::{Randomness, SecretBytes};

use super::ledger::{ENTRY_BYTES, Ledger};
use super::share::{self, Share};
use super::work::parts;
use super::{Epoch, Hash, Plan};
use crate::{Error, Result};

const MAGIC: &[u8; 12] = b"proofmillDPF";
const VERSION: u8 = 1;
const HEADER_BYTES: usize = 72;
const SECRET_BYTES: usize = 32;
const EPOCH_FILE: &str = "epoch.json";
const TABLE_FILE: &str = "table";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// With the secret and the ledger.
    Saved,
    Published,
}

pub(super) struct State {
    pub epoch: Epoch,
    pub server: usize,
    /// All servers have the same, and nobody else has it.
    pub secret: SecretBytes,
    pub ledger: Ledger,
    pub closed: bool,
    pub share: Share,
}

impl State {
    pub fn new(epoch: &Epoch, server: usize, share: Share) -> Self {
        let (secret, ledger) = (SecretBytes::zeros(SECRET_BYTES), Ledger::default());
        Self { epoch: epoch.clone(), server, secret, ledger, closed: false, share }
    }

    pub fn export(&self, kind: Kind, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        let mut put = |bytes: &[u8]| take(bytes).map(|()| _ = hasher.update(bytes));
        let flags = [VERSION, kind as u8, self.server as u8, u8::from(self.closed || kind == Kind::Published)];
        put(&[&MAGIC[..], &flags, &self.epoch.digest(), &self.ledger.writes().to_le_bytes(), &self.ledger.state()]
            .concat())?;
        if kind == Kind::Saved {
            put(self.secret.expose())?;
            for entries in &self.ledger.entries().chunks(1 << 14) {
                put(Vec::from_iter(entries).as_flattened().as_flattened())?;
            }
        }
        self.share.export(&self.epoch, &mut put)?;
        take(hasher.finalize().as_bytes())
    }
}

pub(super) fn published_bytes(epoch: &Epoch) -> u64 {
    (HEADER_BYTES + epoch.table_bytes() + size_of::<Hash>()) as u64
}

pub(super) fn write_draft(state: &State, kind: Kind, mut draft: DraftFile, path: &Path) -> Result<()> {
    state.export(kind, &mut |bytes| draft.write_all(bytes).map_err(failed(path)))?;
    Ok(draft.finish()?)
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| FileError::io(path.display(), error).into()
}

/// A file with a table, while it is read. Nothing from it may be used before [`Reader::finish`].
pub(super) struct Reader<'p> {
    path: &'p Path,
    file: BufReader<File>,
    hasher: blake3::Hasher,
    pub server: usize,
    pub closed: bool,
    pub writes: u64,
    /// [`Ledger::state`].
    pub state: [u8; 16],
}

impl<'p> Reader<'p> {
    pub fn open(path: &'p Path, kind: Kind, epoch: &Epoch) -> Result<Self> {
        let (file, name) = (File::open(path).map_err(failed(path))?, path.display());
        let (size, mut header) = (file.metadata().map_err(failed(path))?.len(), [0; HEADER_BYTES]);
        let mut reader = Self {
            path,
            file: BufReader::new(file),
            hasher: blake3::Hasher::new(),
            server: 0,
            closed: false,
            writes: 0,
            state: [0; 16],
        };
        reader.fill(&mut header[..size.min(HEADER_BYTES as u64) as usize])?;
        let [version, found, server, closed] = [12, 13, 14, 15].map(|at| header[at]);
        let writes = u64::from_le_bytes(header.as_chunks().0[6]);
        let private = if kind == Kind::Saved {
            writes.saturating_mul(ENTRY_BYTES as u64).saturating_add(SECRET_BYTES as u64)
        } else {
            0
        };
        let expected = private.saturating_add(published_bytes(epoch));
        Err(Error::from(match () {
            () if !header.starts_with(MAGIC) => FileError::malformed(name, "this is not a server's table"),
            () if size < HEADER_BYTES as u64 => FileError::incomplete(name, "the table's header is cut short"),
            () if version != VERSION => FileError::Unsupported(format!(
                "{name}: the table has version {version}, and this Proofmill reads version {VERSION}"
            )),
            () if found != kind as u8 => {
                FileError::refused(name, "a saved table and a published one cannot stand for each other")
            }
            () if header[16..48] != epoch.digest() => FileError::refused(name, "the table belongs to another epoch"),
            () if size < expected => {
                FileError::incomplete(name, format_args!("the table has {size} of {expected} bytes"))
            }
            () if size > expected || usize::from(server) >= epoch.servers => {
                FileError::damaged(name, "the table contradicts its header")
            }
            () => {
                let state = *header.last_chunk().expect("the header ends with it");
                return Ok(Self { server: server.into(), closed: closed != 0, writes, state, ..reader });
            }
        }))
    }

    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact(bytes).map_err(failed(self.path))?;
        self.hasher.update(bytes);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let (found, mut stated) = (self.hasher.finalize(), [0; 32]);
        self.fill(&mut stated)?;
        if found == stated {
            Ok(())
        } else {
            Err(FileError::damaged(self.path.display(), "its checksum is wrong").into())
        }
    }
}

/// A server's folder, which no other process can open meanwhile.
pub(super) struct Home {
    folder: PathBuf,
    lock: File,
}

impl Home {
    pub fn lock(folder: &Path) -> Result<Self> {
        let lock = File::open(folder).map_err(failed(folder))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => FileError::refused(folder.display(), "the server is already open").into(),
            TryLockError::Error(error) => failed(folder)(error),
        })?;
        // A process that was killed while saving has left its draft, or a new name that the disk may not have yet.
        let entries = fs::read_dir(folder).map_err(failed(folder))?.flatten().map(|entry| entry.path());
        entries.filter(|path| DraftFile::is_draft(path)).try_for_each(fs::remove_file).map_err(failed(folder))?;
        lock.sync_all().map_err(failed(folder))?;
        Ok(Self { folder: std::path::absolute(folder).map_err(failed(folder))?, lock })
    }

    pub fn load(&self) -> Result<State> {
        let (epoch, path) = (Epoch::load(&self.folder.join(EPOCH_FILE))?, self.folder.join(TABLE_FILE));
        let mut reader = Reader::open(&path, Kind::Saved, &epoch)?;
        let mut state = State { closed: reader.closed, ..State::new(&epoch, reader.server, Share::Unkept) };
        reader.fill(state.secret.expose_mut())?;
        for _ in 0..reader.writes {
            let mut entry = [[0; 16]; 2];
            reader.fill(entry.as_flattened_mut())?;
            state.ledger.restore(entry);
        }
        let mut cells = SecretBytes::zeros(epoch.table_bytes());
        parts(epoch.table_bytes(), 1 << 18).try_for_each(|range| reader.fill(&mut cells.expose_mut()[range]))?;
        reader.finish()?;
        Ok(State { share: Share::Staged(cells), ..state })
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let path = self.folder.join(TABLE_FILE);
        write_draft(state, Kind::Saved, DraftFile::replacing_private(&path)?, &path)?;
        self.lock.sync_all().map_err(failed(&self.folder))
    }
}

/// Writes a new epoch's public file, and the secret that its servers share.
pub fn create_epoch(plan: &Plan, out: &Path, secret: &Path) -> Result<Epoch> {
    let (epoch, mut randomness) = (Epoch::new(plan, rand::random())?, Randomness::system());
    let drafts = (DraftFile::new(out)?, DraftFile::private(secret)?);
    drafts.1.save((const_hex::encode(randomness.bytes(SECRET_BYTES).expose()) + "\n").as_bytes())?;
    drafts.0.save(&json::to_file(&epoch))?;
    Ok(epoch)
}

/// Makes a server's folder, with an empty table.
pub fn create_server(folder: &Path, epoch: &Epoch, server: usize, secret: &Path) -> Result<()> {
    if server >= epoch.servers {
        return Err(Error::Usage(format!("this epoch's servers have the numbers 0 to {}", epoch.servers - 1)));
    }
    let mut state = State::new(epoch, server, Share::Staged(share::empty(epoch)));
    let text = read_file(secret, 1 << 10)?;
    let digits = json::text(&text).map_or_default(str::trim);
    const_hex::decode_to_slice(digits, state.secret.expose_mut())
        .map_err(|_| FileError::malformed(secret.display(), "the servers' secret is 64 hex digits, in UTF-8"))?;

    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed(folder))?;
    let (home, path) = (Home::lock(folder)?, folder.join(EPOCH_FILE));
    if folder.join(TABLE_FILE).exists() {
        return Err(
            FileError::refused(folder.display(), "it already has a server's table; choose another folder").into()
        );
    }
    DraftFile::replacing(&path)?.save(&json::to_file(epoch))?;
    home.save(&state)?;
    File::open(folder.join("..")).and_then(|parent| parent.sync_all()).map_err(failed(folder))
}
