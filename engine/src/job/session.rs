//! One job's options, executor and account of the work done.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use itertools::Itertools;
use proofmill_formats::source::{Member, Source};
use serde::{Deserialize, Serialize};

use super::{Backend, Done, Executor, Local, Machine, Monitor, Stage};
use crate::report::DeviceWork;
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
}

/// Who did the work, and how long it took.
#[derive(Debug, Clone, Default)]
pub struct Work {
    pub devices: Vec<DeviceWork>,
    pub warnings: BTreeSet<String>,
    pub seconds: f64,
    pub reading_seconds: f64,
}

impl Work {
    /// The back ends that ran a shard, joined by `+`.
    pub fn backend(&self) -> String {
        let backends = self.devices.iter().map(|device| &device.backend).sorted().dedup().join("+");
        if backends.is_empty() { "none".to_owned() } else { backends }
    }
}

pub struct Session {
    options: Options,
    monitor: Arc<Monitor>,
    executor: Box<dyn Executor>,
    started: Instant,
    work: Mutex<Work>,
}

impl Session {
    /// A session on this machine's threads and GPUs.
    pub fn local(options: Options, monitor: Arc<Monitor>) -> Result<Self> {
        let machine = Machine::new(&options, monitor.stop_flag())?;
        Ok(Self::new(options, monitor, Box::new(Local::new(machine))))
    }

    pub fn new(options: Options, monitor: Arc<Monitor>, executor: Box<dyn Executor>) -> Self {
        Self { options, monitor, executor, started: Instant::now(), work: Mutex::default() }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    pub fn work(&self) -> Work {
        Work { seconds: self.started.elapsed().as_secs_f64(), ..self.account().clone() }
    }

    fn account(&self) -> MutexGuard<'_, Work> {
        self.work.lock().expect("nothing panics under the lock")
    }

    /// Does something whose time counts as reading.
    pub fn reading<T>(&self, read: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = read();
        self.account().reading_seconds += start.elapsed().as_secs_f64();
        result
    }

    /// Runs a stage over files of a record, which learns their digests.
    pub fn run_on_files<S: Stage>(
        &self,
        stage: &S,
        source: &Source,
        mut plan: impl Iterator<Item = proofmill_formats::Result<Member>> + Send,
        merge: impl FnMut(S::Partial) -> Result<()>,
    ) -> Result<()> {
        let timed = std::iter::from_fn(|| self.reading(|| Some(plan.next()?.map_err(Error::from))));
        self.execute(stage, timed, Some(source), &|_| source.position(), merge)
    }

    /// Runs a stage over values that the job has made. Each is a member, which the run step reads with `postcard`.
    pub fn run<S: Stage, T: Serialize>(
        &self,
        stage: &S,
        values: impl ExactSizeIterator<Item = Result<T>> + Send,
        merge: impl FnMut(S::Partial) -> Result<()>,
    ) -> Result<()> {
        let total = values.len().max(1) as f64;
        let plan = values.map(|value| Ok(Member::from_bytes(String::new(), postcard::to_stdvec(&value?)?)));
        self.execute(stage, plan, None, &|planned| planned as f64 / total, merge)
    }

    /// `position` says how much of the plan has been seen, given the number of members so far.
    fn execute<S: Stage>(
        &self,
        stage: &S,
        plan: impl Iterator<Item = Result<Member>> + Send,
        source: Option<&Source>,
        position: &dyn Fn(u64) -> f64,
        mut merge: impl FnMut(S::Partial) -> Result<()>,
    ) -> Result<()> {
        self.monitor.begin(S::NAME, S::UNIT);
        let (planned, mut judged) = (AtomicU64::new(0), 0);
        let mut plan = plan.inspect(|_| _ = planned.fetch_add(1, Relaxed));
        self.executor.execute(stage, &mut plan, &mut |done| {
            if let Some(source) = source {
                done.members.iter().try_for_each(|member| source.note(&member.path, member.sha256))?;
            }
            merge(postcard::from_bytes(&done.partial)?)?;
            let (members, planned) = (done.members.len() as u64, planned.load(Relaxed));
            judged += members;
            self.monitor.advance(members, position(planned) * judged as f64 / planned as f64);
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
        let index = work.devices.binary_search_by(|device| device.name.cmp(&done.device)).unwrap_or_else(|index| {
            let backend = done.backend.name().to_owned();
            work.devices.insert(index, DeviceWork { name: done.device, backend, shards: 0, bytes: 0 });
            index
        });
        work.devices[index].shards += 1;
        work.devices[index].bytes += done.members.iter().map(|member| member.size).sum::<u64>();
    }
}
