//! The executor that keeps each finished shard on disk, and runs only what it does not have.
//!
//! A stage's shards are in a folder named by the hash of its task. A stored shard is used if the plan has every one of
//! its members with the same path and content, wherever they come. All other members go to the executor inside.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;
use proofmill_formats::source::Member;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::{Done, Executor, Merge, Plan, Receipt, Task, shards};
use crate::{Error, Result};

/// Members are hashed in parallel, so many bytes at a time.
const HASHING_BYTES: u64 = 16 << 20;
/// The most bytes of a tar's members that wait for the rest of their shard.
const WAITING_BYTES: u64 = 256 << 20;
/// A run that has just been stopped may still be ending.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const EXTENSION: &str = "shard";
const DRAFT_PREFIX: &str = ".draft-";

type Hash = [u8; 32];

pub struct Checkpoint {
    folder: PathBuf,
    inner: Box<dyn Executor>,
    pool: rayon::ThreadPool,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

fn failed(folder: &Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::Checkpoint { folder: folder.to_owned(), source }
}

impl Checkpoint {
    pub fn new(folder: &Path, inner: Box<dyn Executor>, pool: rayon::ThreadPool) -> Result<Self> {
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("proofmill.lock")));
        let lock = lock.map_err(failed(folder))?;
        // Some network file systems have no locks. Two runs there can lose each other's shards, but no more.
        let start = Instant::now();
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            if start.elapsed() > LOCK_PATIENCE {
                return Err(Error::Usage(format!("another run is using the checkpoint {}", folder.display())));
            }
            thread::sleep(LOCK_PATIENCE / 100);
        }
        Ok(Self { folder: folder.to_owned(), inner, pool, _lock: lock })
    }
}

impl Executor for Checkpoint {
    fn execute(&self, task: &Task, shard_bytes: u64, plan: &mut Plan, merge: &mut Merge) -> Result<()> {
        if task.is_secret() {
            return self.inner.execute(task, shard_bytes, plan, merge);
        }
        let task_hash: Hash = Sha256::digest(task.encoding()).into();
        let store = Store { folder: self.folder.join(const_hex::encode(&task_hash[..16])), task_hash };
        let mut matcher = Matcher::load(&store).map_err(failed(&self.folder))?;
        let merge = Mutex::new(merge);
        let merge = |done| merge.lock().expect("a panic in the merge ends the job")(done);

        let mut chunks = shards(plan, HASHING_BYTES);
        let mut rest = std::iter::from_fn(|| {
            while matcher.unmatched.is_empty() {
                let Some(chunk) = chunks.next() else {
                    matcher.give_up_beyond(None);
                    break;
                };
                if let Err(error) = chunk.and_then(|members| matcher.sort(members, &self.pool, &merge)) {
                    return Some(Err(error));
                }
            }
            matcher.unmatched.pop_front().map(Ok)
        });
        let mut kept = HashSet::new();
        self.inner.execute(task, shard_bytes, &mut rest, &mut |done| {
            kept.insert(store.save(&done).map_err(failed(&self.folder))?);
            merge(done)
        })?;

        // What a whole pass did not use is for ballots that have changed or gone.
        let unused = matcher.stored.iter().filter(|shard| !shard.reused && !kept.contains(&shard.file));
        unused.for_each(|shard| discard(&shard.file));
        Ok(())
    }
}

/// A file that cannot be removed only takes up room.
fn discard(file: &Path) {
    fs::remove_file(file).ok();
}

/// One stage's folder. A file is a checksum, then a [`Done`]. The checksum covers the task too.
struct Store {
    folder: PathBuf,
    task_hash: Hash,
}

impl Store {
    fn checksum(&self, body: &[u8]) -> Hash {
        Sha256::new_with_prefix(self.task_hash).chain_update(body).finalize().into()
    }

    /// Nothing is synced: a file that a power cut tears fails its checksum, and its shard is run again.
    fn save(&self, done: &Done) -> io::Result<PathBuf> {
        let body = postcard::to_vec(done).map_err(io::Error::other)?;
        let checksum = self.checksum(&body);
        let path = self.folder.join(const_hex::encode(&checksum[..16])).with_extension(EXTENSION);
        let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(&self.folder)?;
        draft.write_all(&[&checksum[..], &body].concat())?;
        draft.persist(&path)?;
        Ok(path)
    }

    fn read(&self, file: &Path) -> Option<Done> {
        let bytes = fs::read(file).ok()?;
        let (checksum, body) = bytes.split_first_chunk::<32>()?;
        postcard::from_bytes(body).ok().filter(|_| *checksum == self.checksum(body))
    }

    /// The shards' files, the newest first. Drafts that a killed run left are removed.
    fn list(&self) -> io::Result<Vec<PathBuf>> {
        fs::create_dir_all(&self.folder)?;
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let (entry, is_ours) =
                entry.map(|e| (e.path(), e.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)))?;
            if is_ours {
                discard(&entry);
            } else if entry.extension().is_some_and(|extension| extension == EXTENSION) {
                files.push((entry.metadata()?.modified()?, entry));
            }
        }
        Ok(files.into_iter().sorted().rev().map(|(_, file)| file).collect())
    }
}

struct Stored {
    file: PathBuf,
    /// Its members that the plan has not yet had. Nothing once it has been used or given up.
    missing: Option<usize>,
    waiting: Vec<Member>,
    reused: bool,
}

/// Matches the plan's members with the stored shards.
struct Matcher<'a> {
    store: &'a Store,
    stored: Vec<Stored>,
    /// The shard that has this path with this content. A member takes its entry away, so it is counted once.
    owners: HashMap<Hash, u32>,
    /// A digest of each stored path, so that new members are not read twice. A collision only costs a reading.
    paths: HashSet<u64>,
    /// The shards that have members waiting, in the order in which they began to.
    open: VecDeque<u32>,
    waiting_bytes: u64,
    unmatched: VecDeque<Member>,
}

fn key(path: &str, sha256: &Hash) -> Hash {
    Sha256::new_with_prefix(sha256).chain_update(path).finalize().into()
}

fn path_digest(path: &str) -> u64 {
    u64::from_le_bytes(*Sha256::digest(path).first_chunk().expect("a digest has 32 bytes"))
}

impl<'a> Matcher<'a> {
    /// A shard that is damaged, or shares a member with a newer one, is removed.
    fn load(store: &'a Store) -> io::Result<Self> {
        let (stored, owners, paths, open, unmatched) = Default::default();
        let mut matcher = Self { store, stored, owners, paths, open, waiting_bytes: 0, unmatched };
        for file in store.list()? {
            let members: Vec<Receipt> = store.read(&file).map(|done| done.members).unwrap_or_default();
            let keys: HashSet<Hash> = members.iter().map(|member| key(&member.path, &member.sha256)).collect();
            if keys.is_empty() || keys.len() < members.len() || keys.iter().any(|key| matcher.owners.contains_key(key))
            {
                discard(&file);
                continue;
            }
            matcher.owners.extend(keys.into_iter().map(|key| (key, matcher.stored.len() as u32)));
            matcher.paths.extend(members.iter().map(|member| path_digest(&member.path)));
            matcher.stored.push(Stored { file, missing: Some(members.len()), waiting: Vec::new(), reused: false });
        }
        Ok(matcher)
    }

    fn sort(
        &mut self,
        members: Vec<Member>,
        pool: &rayon::ThreadPool,
        merge: &dyn Fn(Done) -> Result<()>,
    ) -> Result<()> {
        let hash = |member: &Member| match self.paths.contains(&path_digest(&member.path)) {
            true => Ok(Some(key(&member.path, &Sha256::digest(member.read()?).into()))),
            false => Ok(None),
        };
        let keys: Vec<Option<Hash>> = pool.install(|| members.par_iter().map(hash).collect::<Result<_>>())?;
        for (member, key) in members.into_iter().zip(keys) {
            let index = key.and_then(|key| self.owners.remove(&key));
            let Some((index, missing)) = index.and_then(|index| Some((index, self.stored[index as usize].missing?)))
            else {
                self.unmatched.push_back(member);
                continue;
            };
            let shard = &mut self.stored[index as usize];
            self.open.extend(shard.waiting.is_empty().then_some(index));
            self.waiting_bytes += member.resident_bytes();
            shard.waiting.push(member);
            shard.missing = Some(missing - 1);
            if missing == 1 {
                let done = self.store.read(&shard.file);
                shard.reused = done.is_some();
                let members = self.close(index);
                match done {
                    Some(done) => merge(Done { reused: true, warnings: Vec::new(), reading_seconds: 0.0, ..done })?,
                    None => self.unmatched.extend(members),
                }
            }
        }
        self.give_up_beyond(Some(WAITING_BYTES));
        Ok(())
    }

    /// Gives up the shards that have waited longest, until the rest hold at most `bytes`; or all of them.
    fn give_up_beyond(&mut self, bytes: Option<u64>) {
        while bytes.is_none_or(|bytes| self.waiting_bytes > bytes) {
            let Some(index) = self.open.pop_front() else { break };
            let members = self.close(index);
            self.unmatched.extend(members);
        }
    }

    fn close(&mut self, index: u32) -> Vec<Member> {
        let shard = &mut self.stored[index as usize];
        shard.missing = None;
        self.waiting_bytes -= shard.waiting.iter().map(Member::resident_bytes).sum::<u64>();
        std::mem::take(&mut shard.waiting)
    }
}
