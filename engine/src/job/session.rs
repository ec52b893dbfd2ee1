//! One job's options, executor and account of the work done.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use itertools::Itertools;
use proofmill_formats::source::{Member, Source};
use proofmill_kernels::Phase;
use serde::{Deserialize, Serialize};

use super::machine::thread_pool;
use super::{Backend, Checkpoint, Done, Executor, Local, Machine, Manner, Monitor, Stage, Task};
use crate::report::DeviceWork;
use crate::statement::Method;
use crate::{Error, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub backend: Backend,
    /// All cores, if not given.
    pub threads: Option<usize>,
    /// The GPUs to use, by ordinal. All, if empty.
    pub devices: Vec<usize>,
    /// Check every element and equation alone, without weights.
    pub exact: bool,
    pub allow_weak_group: bool,
    /// Where the failures that the report does not list go. A temporary file, if not given.
    pub failures: Option<PathBuf>,
    /// Where a table with a verdict for each ballot goes.
    pub verdicts: Option<PathBuf>,
    /// The ballots to look up.
    pub trackers: Vec<String>,
    /// The digest that the record must have.
    pub expect_digest: Option<String>,
    /// The folder that keeps finished shards.
    pub checkpoint: Option<PathBuf>,
    /// The bytes of files in a shard. Each stage has its own default.
    pub shard_bytes: Option<u64>,
}

impl Options {
    /// The user has asked neither for GPUs nor for the processor.
    pub(crate) fn leaves_devices_open(&self) -> bool {
        self.backend == Backend::Auto && self.devices.is_empty()
    }

    /// Runs a job so that its parallel work between stages also keeps to the number of threads. The pool is its own:
    /// on the machine's, the job would hold a thread that its stages need.
    pub(crate) fn on_own_threads<T: Send>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        thread_pool(self)?.install(job)
    }
}

/// Who did the work, and how long it took.
#[derive(Debug, Clone, Default)]
pub struct Work {
    pub devices: Vec<DeviceWork>,
    pub shards_reused: u64,
    /// The back ends that ran a shard, now or for the checkpoint.
    backends: BTreeSet<&'static str>,
    pub warnings: BTreeSet<String>,
    pub seconds: f64,
    pub reading_seconds: f64,
}

impl Work {
    pub fn used_gpu(&self) -> bool {
        self.backends.contains(Backend::Cuda.name())
    }

    pub fn backend(&self) -> String {
        if self.backends.is_empty() { "none".to_owned() } else { self.backends.iter().join("+") }
    }
}

pub struct Session {
    options: Options,
    monitor: Arc<Monitor>,
    executor: Box<dyn Executor>,
    started: Instant,
    work: Mutex<Work>,
    cpu_only: AtomicBool,
}

impl Session {
    /// A session on this machine's threads and GPUs.
    pub fn local(options: Options, monitor: Arc<Monitor>) -> Result<Self> {
        let machine = Machine::new(&options, monitor.stop_flag())?;
        Self::new(options, monitor, Box::new(Local::new(machine)))
    }

    pub fn new(options: Options, monitor: Arc<Monitor>, mut executor: Box<dyn Executor>) -> Result<Self> {
        if options.shard_bytes.is_some_and(|bytes| !(1..=1 << 30).contains(&bytes)) {
            return Err(Error::Usage("a shard must have from 1 byte to 1 GiB".to_owned()));
        }
        if let Some(folder) = &options.checkpoint {
            executor = Box::new(Checkpoint::new(folder, executor, thread_pool(&options)?)?);
        }
        Ok(Self { options, monitor, executor, started: Instant::now(), work: Mutex::default(), cpu_only: false.into() })
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// [`Executor::machine`], for state that stays on a device between stages.
    pub fn machine(&self) -> Option<&Machine> {
        self.executor.machine()
    }

    /// Runs work that is no stage on this machine, and on the session's threads if it has any here.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.machine() {
            Some(machine) => machine.on_threads(work),
            None => work(),
        }
    }

    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    pub fn work(&self) -> Work {
        Work { seconds: self.started.elapsed().as_secs_f64(), ..self.account().clone() }
    }

    /// All later stages run on processors.
    pub fn leave_gpus(&self) {
        self.cpu_only.store(true, Relaxed);
    }

    fn account(&self) -> MutexGuard<'_, Work> {
        self.work.lock().expect("nothing panics under the lock")
    }

    /// Does something whose time counts as reading.
    pub fn reading<T>(&self, read: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = Phase::Reading.of(read);
        self.account().reading_seconds += start.elapsed().as_secs_f64();
        result
    }

    /// Runs a stage over files of a record, which learns their digests. The run step sees their paths below `root`,
    /// so that its results hold whatever folder encloses the record.
    pub fn run_on_files<S: Stage>(
        &self,
        stage: S,
        (source, root): (&Source, &str),
        mut plan: impl Iterator<Item = proofmill_formats::Result<Member>> + Send,
        merge: impl FnMut(S::Partial) -> Result<()> + Send,
    ) -> Result<()> {
        let timed = std::iter::from_fn(|| self.reading(|| Some(plan.next()?.map_err(Error::from))));
        let relative = timed.map_ok(|mut member| {
            member.path.drain(..if member.path.starts_with(root) { root.len() } else { 0 });
            member
        });
        self.execute(stage, relative, Some((source, root)), &|_| source.position(), merge)
    }

    /// Runs a stage over values that the job has made. Each is a member, which the run step reads with `postcard`.
    pub fn run<S: Stage, T: Serialize>(
        &self,
        stage: S,
        values: impl ExactSizeIterator<Item = Result<T>> + Send,
        merge: impl FnMut(S::Partial) -> Result<()> + Send,
    ) -> Result<()> {
        let total = values.len().max(1) as f64;
        let plan = values.map(|value| Ok(Member::from_bytes(String::new(), postcard::to_vec(&value?)?)));
        self.execute(stage, plan, None, &|planned| planned as f64 / total, merge)
    }

    /// Runs a stage over files that are in memory.
    pub fn run_on_members<S: Stage>(
        &self,
        stage: S,
        members: Vec<Member>,
        merge: impl FnMut(S::Partial) -> Result<()> + Send,
    ) -> Result<()> {
        let total = members.len().max(1) as f64;
        self.execute(stage, members.into_iter().map(Ok), None, &|planned| planned as f64 / total, merge)
    }

    /// `position` says how much of the plan has been seen, given the number of members so far.
    fn execute<S: Stage>(
        &self,
        stage: S,
        plan: impl Iterator<Item = Result<Member>> + Send,
        source: Option<(&Source, &str)>,
        position: &(dyn Fn(u64) -> f64 + Sync),
        mut merge: impl FnMut(S::Partial) -> Result<()> + Send,
    ) -> Result<()> {
        self.monitor.begin(S::NAME, S::UNIT);
        let (planned, mut judged) = (AtomicU64::new(0), 0);
        let mut plan = plan.inspect(|_| _ = planned.fetch_add(1, Relaxed));
        let shard_bytes = self.options.shard_bytes.unwrap_or(stage.shard_bytes());
        let method = if self.options.exact { Method::Exact } else { Method::Batched };
        let hashed = source.is_some() || self.options.checkpoint.is_some();
        let task = Task::new(stage, Manner { method, cpu_only: self.cpu_only.load(Relaxed), hashed })?;
        self.executor.execute(&task, shard_bytes, &mut plan, &mut |done| {
            if let Some((source, root)) = source {
                done.members
                    .iter()
                    .try_for_each(|member| source.note(&format!("{root}{}", member.path), member.sha256))?;
            }
            let partial = postcard::from_bytes(&done.partial)?;
            let items = S::items(&partial).unwrap_or(done.members.len());
            merge(partial)?;
            let (members, planned) = (done.members.len() as u64, planned.load(Relaxed));
            judged += members;
            self.monitor.advance(items as u64, position(planned) * judged as f64 / planned as f64);
            self.record(done);
            Ok(())
        })?;
        let planned = planned.load(Relaxed);
        if plan.next().is_some() || judged != planned {
            return Err(Error::Internal(format!("{planned} or more items were planned, and {judged} judged")));
        }
        Ok(())
    }

    fn record(&self, done: Done) {
        let mut work = self.account();
        work.reading_seconds += done.reading_seconds;
        work.warnings.extend(done.warnings);
        work.backends.insert(done.backend.name());
        if done.reused {
            work.shards_reused += 1;
            return;
        }
        let place = work.devices.binary_search_by_key(&(&done.node, &done.device), |known| (&known.node, &known.name));
        let index = place.unwrap_or_else(|index| {
            let (node, name, backend) = (done.node, done.device, done.backend.name().to_owned());
            work.devices.insert(index, DeviceWork { node, name, backend, shards: 0, bytes: 0 });
            index
        });
        work.devices[index].shards += 1;
        work.devices[index].bytes += done.members.iter().map(|member| member.size).sum::<u64>();
    }
}
