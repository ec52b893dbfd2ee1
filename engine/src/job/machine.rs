//! This machine's devices, and what happens when one of them lets a shard down.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use itertools::Itertools;
use proofmill_formats::source::Member;
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::cuda::Gpu;
use proofmill_kernels::expansion::Expander;
use proofmill_kernels::matrix::Processor;
use proofmill_kernels::{self as kernels, Arithmetic, Group, Kernels};
use serde::{Deserialize, Serialize};

use super::gpus::Gpus;
use super::{Done, Manner, Options, Shard, Task};
use crate::statement::{Method, Outcome, Statement};
use crate::{Error, Result};

const MAX_THREADS: usize = 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// The GPUs if there are any and the job is large enough, with the CPU to fall back on.
    #[default]
    Auto,
    /// The processor's best vector instructions.
    Cpu,
    Portable,
    Cuda,
}

impl Backend {
    /// What the processor uses.
    pub fn isa(self) -> Isa {
        if self == Backend::Portable { Isa::Portable } else { Isa::best() }
    }

    pub fn name(self) -> &'static str {
        match self {
            Backend::Auto => "auto",
            Backend::Cpu => "cpu",
            Backend::Portable => "portable",
            Backend::Cuda => "cuda",
        }
    }
}

type Open = dyn Fn(&Group) -> kernels::Result<Box<dyn Arithmetic>> + Send + Sync;

/// A processor or a GPU, with its kernels and their tables for each group used so far.
pub struct Device {
    name: String,
    backend: Backend,
    open: Box<Open>,
    processor: Processor,
    stop: Arc<AtomicBool>,
    kernels: Mutex<HashMap<Group, Arc<Kernels>>>,
    expander: OnceLock<Expander>,
    /// The most members that it is given at once. It shrinks when the device runs out of memory.
    capacity: AtomicUsize,
    /// It has failed, and gets no more work.
    retired: AtomicBool,
}

impl Device {
    pub fn new(name: String, backend: Backend, processor: Processor, open: Box<Open>, stop: Arc<AtomicBool>) -> Self {
        let (kernels, capacity, retired) = (Mutex::default(), AtomicUsize::new(usize::MAX), AtomicBool::new(false));
        Self { name, backend, open, processor, stop, kernels, expander: OnceLock::new(), capacity, retired }
    }

    pub fn cpu(isa: Isa, stop: Arc<AtomicBool>) -> Self {
        let backend = if isa == Isa::Portable { Backend::Portable } else { Backend::Cpu };
        Self::new(
            format!("cpu ({})", isa.name()),
            backend,
            Processor::Cpu(isa),
            Box::new(move |group| cpu::arithmetic(group, isa)),
            stop,
        )
    }

    pub fn gpu(gpu: Gpu, stop: Arc<AtomicBool>) -> Self {
        let name = format!("gpu {} ({})", gpu.ordinal(), gpu.name());
        Self::new(name, Backend::Cuda, Processor::Gpu(gpu.clone()), Box::new(move |group| gpu.arithmetic(group)), stop)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn stop_flag(&self) -> &AtomicBool {
        &self.stop
    }

    pub fn processor(&self) -> &Processor {
        &self.processor
    }

    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// For work outside a stage, which no other device takes over.
    pub fn worker(&self, method: Method) -> Worker<'_> {
        Worker { device: self, cpu: self, method, warnings: Mutex::default() }
    }

    pub fn expander(&self) -> Result<Expander> {
        if let Some(expander) = self.expander.get() {
            return Ok(expander.clone());
        }
        let opened = match &self.processor {
            Processor::Cpu(isa) => Expander::cpu(*isa, Arc::clone(&self.stop))?,
            Processor::Gpu(gpu) => Expander::gpu(gpu, Arc::clone(&self.stop))?,
        };
        Ok(self.expander.get_or_init(|| opened).clone())
    }

    pub fn kernels(&self, group: &Group) -> Result<Arc<Kernels>> {
        // The lock is not held while opening: this thread may meanwhile be given work that needs it.
        let cache = || self.kernels.lock().expect("nothing panics under the lock");
        if let Some(kernels) = cache().get(group) {
            return Ok(Arc::clone(kernels));
        }
        let opened = Arc::new(Kernels::new(group.clone(), (self.open)(&group.signed())?, Arc::clone(&self.stop)));
        Ok(Arc::clone(cache().entry(group.clone()).or_insert(opened)))
    }
}

/// What a run step computes with.
pub struct Worker<'a> {
    device: &'a Device,
    cpu: &'a Device,
    method: Method,
    warnings: Mutex<Vec<String>>,
}

impl Worker<'_> {
    pub fn kernels(&self, group: &Group) -> Result<Arc<Kernels>> {
        self.device.kernels(group)
    }

    /// The processor's kernels, which confirm what a GPU holds against a record.
    pub fn cpu_kernels(&self, group: &Group) -> Result<Arc<Kernels>> {
        self.cpu.kernels(group)
    }

    pub fn device(&self) -> &Device {
        self.device
    }

    pub fn cpu(&self) -> &Device {
        self.cpu
    }

    pub fn is_gpu(&self) -> bool {
        self.device.backend == Backend::Cuda
    }

    pub fn method(&self) -> Method {
        self.method
    }

    /// For long work that calls no kernel.
    pub fn check_stop(&self) -> Result<()> {
        if self.device.stop.load(Relaxed) { Err(kernels::Error::Interrupted.into()) } else { Ok(()) }
    }

    pub fn warn_of_blameless_failure(&self) {
        let warning =
            format!("A batch failed on {} with no row to blame, and was redone exactly on the CPU.", self.device.name);
        self.warnings.lock().expect("nothing panics under the lock").push(warning);
    }

    /// Decides every element's membership and every equation of the statement.
    pub fn judge<'s>(&self, statement: &'s Statement) -> Result<Outcome<'s>> {
        if let Some(outcome) = statement.judge(&*self.kernels(statement.group())?, self.method)? {
            return Ok(outcome);
        }
        self.warn_of_blameless_failure();
        let outcome = statement.judge(&*self.cpu.kernels(statement.group())?, Method::Exact)?;
        outcome.ok_or_else(|| Error::Internal("the exact method gave no outcome".to_owned()))
    }
}

/// The threads and devices that a job may use.
pub struct Machine {
    pool: rayon::ThreadPool,
    cpu: Device,
    gpus: Gpus,
    /// Whether the CPU takes over when a GPU fails.
    fall_back: bool,
}

impl Machine {
    pub fn new(options: &Options, stop: Arc<AtomicBool>) -> Result<Self> {
        let gpus = Gpus::new(options, Arc::clone(&stop))?;
        Ok(Self { gpus, ..Self::with_devices(options, Device::cpu(options.backend.isa(), stop), Vec::new())? })
    }

    pub fn with_devices(options: &Options, cpu: Device, gpus: Vec<Device>) -> Result<Self> {
        Ok(Self {
            pool: thread_pool(options)?,
            cpu,
            gpus: Gpus::given(gpus),
            fall_back: options.backend == Backend::Auto,
        })
    }

    /// How many shards should run at once.
    pub fn slots(&self) -> usize {
        self.pool.current_num_threads().min(10).max(2 * self.gpus.in_use().len())
    }

    /// For work whose size is known to be large, or whose state stays on its device.
    pub fn use_gpus(&self) {
        self.gpus.all();
    }

    /// Runs `work` on the machine's threads, with its first GPU if it has one that works.
    pub fn install<T: Send>(&self, work: impl FnOnce(&Device) -> T + Send) -> T {
        self.use_gpus();
        self.on_threads(|| work(self.device(0)))
    }

    pub fn on_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// The processor, then the GPUs.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        [&self.cpu].into_iter().chain(std::iter::once_with(|| self.gpus.all()).flatten())
    }

    fn device(&self, slot: usize) -> &Device {
        let working = self.gpus.in_use().iter().filter(|gpu| !gpu.retired.load(Relaxed)).collect_vec();
        working.get(slot % working.len().max(1)).unwrap_or(&&self.cpu)
    }

    /// Leaves out the GPUs if the CPU may take over and they have no kernels for this group.
    pub fn for_group(mut self, group: &Group) -> Result<Self> {
        match self.install(|device| device.kernels(group).map(drop)) {
            Err(Error::Kernel(kernels::Error::Group(_))) if self.fall_back && !self.gpus.all().is_empty() => {
                self.gpus = Gpus::given(Vec::new())
            }
            opened => opened?,
        }
        Ok(self)
    }

    /// Runs a shard on the slot's device.
    pub fn run(&self, task: &Task, members: &[Member], slot: usize) -> Result<Vec<Done>> {
        let Manner { method, cpu_only, hashed } = task.manner();
        self.gpus.count_shard(members.iter().map(Member::weight).sum());
        let parts = self.divide_among(members.len(), slot, (method, cpu_only), |part, worker| {
            let shard = Shard::new(&members[part], hashed);
            Ok((task.run(&shard, worker)?, shard.into_receipts()?))
        })?;
        let done = |Part { value: (partial, (members, reading_seconds)), device, warnings }: Part<_>| {
            let (backend, device) = (device.backend, device.name.clone());
            Done { partial, members, reused: false, node: None, device, backend, warnings, reading_seconds }
        };
        Ok(parts.into_iter().map(done).collect())
    }

    /// Does `work` on items 0 to `count` − 1 with the slot's device: in parts if its memory is short, and again on the
    /// CPU if it fails and that is allowed.
    pub fn divide<T: Send>(
        &self,
        count: usize,
        slot: usize,
        method: Method,
        work: impl Fn(Range<usize>, &Worker) -> Result<T> + Sync,
    ) -> Result<Vec<Part<'_, T>>> {
        self.gpus.count_shard(0);
        self.divide_among(count, slot, (method, false), work)
    }

    fn divide_among<T: Send>(
        &self,
        count: usize,
        slot: usize,
        (method, cpu_only): (Method, bool),
        work: impl Fn(Range<usize>, &Worker) -> Result<T> + Sync,
    ) -> Result<Vec<Part<'_, T>>> {
        let attempt = |items: Range<usize>, device| {
            let worker = Worker { device, cpu: &self.cpu, method, warnings: Mutex::default() };
            let value = self.pool.install(|| work(items, &worker))?;
            Ok(Part { value, device, warnings: worker.warnings.into_inner().expect("nothing panics under the lock") })
        };
        let (mut parts, mut start) = (Vec::new(), 0);
        while start < count {
            let device = if cpu_only { &self.cpu } else { self.device(slot) };
            let items = start..start + (count - start).min(device.capacity.load(Relaxed));
            parts.push(match attempt(items.clone(), device) {
                Err(Error::Kernel(kernels::Error::OutOfMemory)) if items.len() > 1 => {
                    device.capacity.fetch_min(items.len() / 2, Relaxed);
                    continue;
                }
                Err(Error::Kernel(kernels::Error::Group(why))) if self.fall_back && device.backend == Backend::Cuda => {
                    let mut part = attempt(items.clone(), &self.cpu)?;
                    part.warnings.push(format!("The CPU did the work: {why}."));
                    part
                }
                Err(Error::Kernel(error)) if error != kernels::Error::Interrupted => {
                    if !self.fall_back || std::ptr::eq(device, &self.cpu) {
                        return Err(kernels::Error::Device(format!("{}: {error}", device.name)).into());
                    }
                    device.retired.store(true, Relaxed);
                    let mut part = attempt(items.clone(), &self.cpu)?;
                    let redone = "Its shard was redone on the CPU, and it was not used again";
                    part.warnings.push(format!("{} failed: {error}. {redone}.", device.name));
                    part
                }
                result => result?,
            });
            start = items.end;
        }
        Ok(parts)
    }
}

/// What one device made of some of a shard's items.
pub struct Part<'m, T> {
    pub value: T,
    pub device: &'m Device,
    pub warnings: Vec<String>,
}

pub(super) fn thread_pool(options: &Options) -> Result<rayon::ThreadPool> {
    let threads = options.threads.unwrap_or_else(cores);
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(Error::Usage(format!("the number of threads must be from 1 to {MAX_THREADS}")));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    pool.map_err(|error| Error::Usage(format!("cannot start {threads} threads: {error}")))
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS))
}
