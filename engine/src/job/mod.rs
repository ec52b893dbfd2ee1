//! Jobs as stages of three pure steps, and the interface of whatever executes them.
//!
//! A job is a function that runs its stages in turn through [`Session::run`]. For each it gives the **plan**, a stream
//! of members that the executor cuts into shards as it likes; the **run** step, [`Stage::run`]; and the **merge**,
//! which gets one partial result per shard, in any order. The stage's value is everything that the run step depends on
//! besides the shard, so its encoding can be sent to another machine or be part of a key.

mod checkpoint;
mod gpus;
mod local;
mod machine;
mod monitor;
pub(crate) mod pieces;
mod remote;
mod seal;
mod session;
mod task;

use std::borrow::Cow;
use std::sync::Mutex;
use std::time::Instant;

pub use checkpoint::Checkpoint;
pub use gpus::{Devices, devices};
pub use local::Local;
pub use machine::{Backend, Device, Machine, Worker};
pub use monitor::{Monitor, Progress};
use proofmill_formats::source::Member;
use proofmill_kernels::Phase;
use rayon::prelude::*;
pub use remote::{Outpost, Parcel, Queue, Remote};
pub use seal::Seal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use session::{Options, Session, Work};
use sha2::{Digest, Sha256};
pub use task::{Decoder, Manner, Task};

use crate::{Error, Result};

/// The run step of a stage.
pub trait Stage: Serialize + Send + Sync {
    /// What the progress bar calls the stage, and its items. No two stages have the same name.
    const NAME: &'static str;
    const UNIT: &'static str;
    /// Whether the stage's value, its shards or its results hold a secret. They then reach no checkpoint, and leave
    /// the process only under a [`Seal`].
    const SECRET: bool = false;

    type Partial: Serialize + DeserializeOwned;

    /// The size of shard, in bytes of members, beyond which batching gains little.
    fn shard_bytes(&self) -> u64;

    /// The merged results must not depend on how members are divided among shards, nor on the worker.
    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial>;

    /// How many items a partial result covers, if that is not the number of members.
    fn items(_: &Self::Partial) -> Option<usize> {
        None
    }
}

pub type Plan<'a> = dyn Iterator<Item = Result<Member>> + Send + 'a;
pub type Merge<'a> = dyn FnMut(Done) -> Result<()> + Send + 'a;

/// Threads and GPUs, a cluster, or a store of earlier results.
pub trait Executor: Send + Sync {
    /// Runs `task` so that each member of the plan is in exactly one shard, and calls `merge` once for each shard.
    fn execute(&self, task: &Task, shard_bytes: u64, plan: &mut Plan, merge: &mut Merge) -> Result<()>;

    /// The machine that runs every shard, if that is this one.
    fn machine(&self) -> Option<&Machine> {
        None
    }
}

/// A shard that has been run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Done {
    #[serde(with = "serde_bytes")]
    pub partial: Vec<u8>,
    pub members: Vec<Receipt>,
    /// It comes from a checkpoint.
    pub reused: bool,
    pub node: Option<String>,
    pub device: String,
    pub backend: Backend,
    pub warnings: Vec<String>,
    /// The time spent reading, as a share of one machine's threads.
    pub reading_seconds: f64,
}

/// A member as the run step read it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub path: String,
    pub size: u64,
    /// Zero, unless the task is [`Manner::hashed`].
    pub sha256: [u8; 32],
}

/// A member's path and bytes.
pub type Content<'a> = (&'a str, Cow<'a, [u8]>);

/// The members that one run step works on.
pub struct Shard<'a> {
    members: &'a [Member],
    hashed: bool,
    receipts: Mutex<(Vec<Receipt>, f64)>,
}

impl<'a> Shard<'a> {
    fn new(members: &'a [Member], hashed: bool) -> Self {
        Self { members, hashed, receipts: Mutex::default() }
    }

    /// Reads and parses the members, in parallel. A run step calls this once.
    pub fn parse<T: Send>(&self, parse: impl Fn(&str, &[u8]) -> T + Sync) -> Result<Vec<T>> {
        self.take(|path, bytes| parse(path, &bytes))
    }

    /// In place of [`Shard::parse`]: the members as they are, with no copy.
    pub fn read(&self) -> Result<Vec<Content<'a>>> {
        self.take(|path, bytes| (path, bytes))
    }

    fn take<T: Send>(&self, parse: impl Fn(&'a str, Cow<'a, [u8]>) -> T + Sync) -> Result<Vec<T>> {
        let each = |member: &'a Member| {
            let start = Instant::now();
            let _timer = self.hashed.then(|| Phase::Reading.enter());
            let bytes = member.read()?;
            let seconds = start.elapsed().as_secs_f64() / rayon::current_num_threads() as f64;
            let sha256 = if self.hashed { Phase::Hashing.of(|| Sha256::digest(&bytes).into()) } else { [0; 32] };
            let receipt = Receipt { path: member.path.clone(), size: member.size, sha256 };
            Ok((parse(&member.path, bytes), (receipt, seconds)))
        };
        let read: Vec<_> = self.members.par_iter().map(each).collect::<Result<_>>()?;
        let (parsed, (receipts, seconds)): (Vec<T>, (Vec<Receipt>, Vec<f64>)) = read.into_iter().unzip();
        *self.receipts.lock().expect("nothing panics under the lock") = (receipts, seconds.iter().sum());
        Ok(parsed)
    }

    /// The members' receipts and the time spent reading them.
    fn into_receipts(self) -> Result<(Vec<Receipt>, f64)> {
        let receipts = self.receipts.into_inner().expect("nothing panics under the lock");
        match receipts.0.len() == self.members.len() {
            true => Ok(receipts),
            false => Err(Error::Internal("a run step did not read its shard".to_owned())),
        }
    }
}

/// Cuts a plan into shards of about `bytes` bytes. A small member counts as 16 KiB, which bounds their number too.
pub fn shards<'a>(plan: &'a mut Plan, bytes: u64) -> impl Iterator<Item = Result<Vec<Member>>> + Send + 'a {
    let mut plan = plan.fuse();
    std::iter::from_fn(move || {
        let (mut shard, mut size) = (Vec::new(), 0);
        while size < bytes {
            match plan.next() {
                Some(Ok(member)) => {
                    size += member.weight().max(16 << 10);
                    shard.push(member);
                }
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            }
        }
        (!shard.is_empty()).then_some(Ok(shard))
    })
}
