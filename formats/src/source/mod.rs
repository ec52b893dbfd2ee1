//! The files of a record, whatever holds them: a folder, a zip, a tar (plain, gzip, xz, zstd), a table
//! (Arrow IPC, Parquet) or one bare file.
//!
//! Nothing is unpacked to disk. The container may be hostile, so whatever two readers could understand differently
//! (a repeated path, a link, data that the archive's own index hides) is refused, as is anything beyond the [`Limits`].

mod detect;
mod disk;
pub(crate) mod files;
mod folder;
mod hashing;
mod limits;
mod member;
pub(crate) mod names;
mod notes;
mod table;
mod tar;
mod zip;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io, iter};

use self::detect::Format;
use self::disk::DiskFile;
pub use self::files::{File, Files};
use self::folder::Folder;
pub(crate) use self::limits::check_member_size;
pub use self::limits::{Limits, MAX_MEMBER_BYTES};
pub use self::member::{Member, Origin, shared_bytes};
pub use self::names::is_litter;
use self::notes::Notes;
use self::table::Table;
use self::tar::Tar;
use self::zip::Zip;
use crate::{Error, Result};

/// An opened record.
pub struct Source {
    container: Container,
    context: Context,
    notes: Notes,
    /// The bits of an `f64`.
    position: AtomicU64,
    /// The kind of record that a file marks.
    kind_of: fn(&str) -> Option<usize>,
    /// The first file of each kind that any pass has met.
    landmarks: Mutex<BTreeMap<usize, String>>,
}

enum Container {
    Folder(Folder),
    Zip(Zip),
    Tar(Box<Tar>),
    Table(Box<Table>),
    File(DiskFile),
}

/// What every part of the reading needs to know.
#[derive(Clone)]
struct Context {
    /// The record's path as the user gave it, for messages.
    name: String,
    limits: Limits,
    stop: Arc<AtomicBool>,
}

/// One regular file passed: the member if it is wanted, and the share of the container that now lies behind.
struct Step {
    member: Option<Member>,
    position: f64,
}

impl Source {
    /// Recognises the container by its content. A folder or a zip is listed and checked here, a tar as it is scanned.
    ///
    /// Once `stop` is set, this and every later call soon ends with [`Error::Interrupted`].
    pub fn open(path: &Path, stop: Arc<AtomicBool>) -> Result<Source> {
        Source::open_with_limits(path, stop, Limits::default())
    }

    pub fn open_with_limits(path: &Path, stop: Arc<AtomicBool>, limits: Limits) -> Result<Source> {
        let context = Context { name: path.display().to_string(), limits, stop };
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Error::NotFound { path: context.name.clone() },
            _ => Error::io(&context.name, error),
        };
        let metadata = fs::metadata(path).map_err(unreadable)?;
        let container = if metadata.is_dir() {
            Container::Folder(Folder::list(fs::canonicalize(path).map_err(unreadable)?, &context)?)
        } else if metadata.is_file() {
            let file = DiskFile::open(fs::canonicalize(path).map_err(unreadable)?, &context.name)?;
            match detect::format(&file)? {
                Format::Zip => Container::Zip(Zip::list(file, &context)?),
                Format::Tar(compression) => Container::Tar(Box::new(Tar::new(file, compression, &context))),
                Format::Table(flavour) => Container::Table(Box::new(Table::open(file, flavour, &context)?)),
                Format::Bare => Container::File(file),
            }
        } else {
            let cause = "it is a pipe or a device, which cannot be read twice; save the record to a file first";
            return Err(Error::refused(&context.name, cause));
        };
        let (notes, position, landmarks) = Default::default();
        Ok(Source { container, context, notes, position, kind_of: |_| None, landmarks })
    }

    /// Makes a pass fail once files have been met that mark records of two kinds.
    pub fn of_one_kind(self, kind_of: fn(&str) -> Option<usize>) -> Source {
        Source { kind_of, ..self }
    }

    /// What `find` makes of the first path of which it makes anything.
    pub fn first<T: Send>(&self, find: impl Fn(&str) -> Option<T> + Send + Sync) -> Result<Option<T>> {
        let found = Mutex::new(None);
        for step in self.steps(|path| {
            let mut found = lock(&found);
            *found = found.take().or_else(|| find(path));
            false
        }) {
            self.context.check_stop()?;
            if step.map(|_| lock(&found).is_some())? {
                break;
            }
        }
        Ok(lock(&found).take())
    }

    /// One of `folder`, `zip`, `tar`, `tar.gz`, `tar.xz`, `tar.zst`, `arrow`, `parquet` and `file`.
    pub fn kind(&self) -> &'static str {
        match &self.container {
            Container::Folder(_) => "folder",
            Container::Zip(_) => "zip",
            Container::Tar(tar) => tar.kind(),
            Container::Table(table) => table.kind(),
            Container::File(_) => "file",
        }
    }

    /// One pass over the regular files for which `want(path)` holds. It may be dropped early and started again, and
    /// it ends after its first error.
    ///
    /// Archives yield members in the order in which they store them. A folder yields its own files, then its
    /// subfolders, each sorted by name. A tar's checksums may come after its members: before blaming a member for
    /// its content, finish a pass or call [`digest`](Source::digest).
    pub fn scan<'a>(
        &'a self,
        want: impl Fn(&str) -> bool + Send + 'a,
    ) -> impl Iterator<Item = Result<Member>> + Send + 'a {
        self.set_position(0.0);
        let mut steps = Some(self.steps(want));
        iter::from_fn(move || {
            let next = self.next_member(steps.as_mut()?).transpose();
            if !matches!(next, Some(Ok(_))) {
                steps = None;
            }
            next
        })
    }

    fn steps<'a>(
        &'a self,
        want: impl Fn(&str) -> bool + Send + 'a,
    ) -> Box<dyn Iterator<Item = Result<Step>> + Send + 'a> {
        let want = move |path: &str| {
            self.mark(path);
            want(path)
        };
        let steps: Box<dyn Iterator<Item = Result<Step>> + Send + 'a> = match &self.container {
            Container::Folder(folder) => Box::new(folder.steps(want)),
            Container::Zip(zip) => Box::new(zip.steps(want)),
            Container::Tar(tar) => Box::new(tar.steps(want)),
            Container::Table(table) => Box::new(table.steps(want)),
            Container::File(file) => {
                let member = Some(file.as_member()).filter(|member| want(&member.path));
                Box::new(iter::once(Ok(Step { member, position: 1.0 })))
            }
        };
        Box::new(steps.map(|step| self.check_one_kind().and(step)))
    }

    fn mark(&self, path: &str) {
        if let Some(kind) = (self.kind_of)(path) {
            lock(&self.landmarks).entry(kind).or_insert_with(|| path.to_owned());
        }
    }

    fn check_one_kind(&self) -> Result<()> {
        lock(&self.landmarks).values().nth(1).map_or(Ok(()), |second| Err(second_record(second)))
    }

    /// What a pass does with every path that it meets.
    fn notice(&self, path: &str) -> Result<()> {
        self.mark(path);
        self.check_one_kind()
    }

    fn next_member(&self, steps: &mut impl Iterator<Item = Result<Step>>) -> Result<Option<Member>> {
        for step in steps {
            self.context.check_stop()?;
            let Step { member, position } = step?;
            self.set_position(position);
            if let Some(member) = member {
                limits::check_member_size(&member.path, member.size)?;
                return Ok(Some(member));
            }
        }
        self.set_position(1.0);
        Ok(None)
    }

    /// The share of the current pass that has been yielded or skipped, by bytes, from 0 to 1.
    pub fn position(&self) -> f64 {
        f64::from_bits(self.position.load(Ordering::Relaxed))
    }

    fn set_position(&self, position: f64) {
        self.position.store(position.to_bits(), Ordering::Relaxed);
    }

    /// Records the SHA-256 of the bytes that were used for a member.
    ///
    /// # Errors
    /// [`Error::Changed`] if another digest was noted for this path.
    pub fn note(&self, path: &str, sha256: [u8; 32]) -> Result<()> {
        self.notes.insert(path, sha256)
    }

    /// The record's SHA-256 in lower-case hex. For a file or an archive it is what `sha256sum` prints, and a tar that
    /// no pass has finished is read to its end here.
    ///
    /// For a folder it is the hash of the lines `<SHA-256 in hex>  <relative path>\n` of all its regular files, sorted
    /// bytewise by path. Noted digests are used and other files are read here. With GNU coreutils 9, in the folder:
    ///
    /// ```text
    /// find . -type f -printf '%P\0' | LC_ALL=C sort -z | xargs -0 sha256sum -- | sha256sum
    /// ```
    pub fn digest(&self) -> Result<String> {
        let digest = match &self.container {
            Container::Folder(folder) => folder.digest(&self.notes, &self.context)?,
            Container::Zip(zip) => zip.digest()?,
            Container::Tar(tar) => tar.digest()?,
            Container::Table(table) => table.digest()?,
            Container::File(file) => match self.notes.get(&file.as_member().path) {
                Some(noted) => noted,
                None => file.sha256(|| self.context.check_stop())?,
            },
        };
        Ok(const_hex::encode(digest))
    }
}

impl Context {
    fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Refuses the record because of one entry.
    fn refuse(&self, entry: &str, cause: &str) -> Error {
        Error::refused(&self.name, format!("\"{entry}\" {cause}"))
    }

    fn empty(&self, container: &'static str) -> Error {
        Error::Empty { path: self.name.clone(), container }
    }
}

pub fn second_record(path: &str) -> Error {
    Error::refused(path, "this is a second record in one folder or archive; verify each by itself")
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// No lock in this module guards a value that a panic could leave half written.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
