//! Which GPUs a job gets, and when.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use itertools::Itertools;
use proofmill_kernels::cpu::Isa;
use proofmill_kernels::cuda::{self, Gpu, Obstacle};
use serde::Serialize;

use super::machine::cores;
use super::{Backend, Device, Options};
use crate::{Error, Result};

/// About what it takes to start the driver and open a GPU. A job that the processor finishes sooner never pays for that.
const PATIENCE: Duration = Duration::from_millis(500);
/// In every format, shards of more than this would keep a core busy for a second.
const SMALL_JOB_BYTES: u64 = 32 << 20;

/// A job's GPUs. Unless the user has asked for them, the driver is not even started while the job is small.
pub struct Gpus {
    found: OnceLock<Vec<Device>>,
    stop: Arc<AtomicBool>,
    first_shard: OnceLock<Instant>,
    bytes: AtomicU64,
}

impl Gpus {
    pub fn new(options: &Options, stop: Arc<AtomicBool>) -> Result<Self> {
        let gpus = Self { found: OnceLock::new(), stop, first_shard: OnceLock::new(), bytes: AtomicU64::new(0) };
        Ok(if options.leaves_devices_open() { gpus } else { Self::given(gpus.open(choose(options)?)) })
    }

    pub fn given(gpus: Vec<Device>) -> Self {
        Self { found: gpus.into(), stop: Arc::default(), first_shard: OnceLock::new(), bytes: AtomicU64::new(0) }
    }

    fn open(&self, gpus: Vec<Gpu>) -> Vec<Device> {
        gpus.into_iter().map(|gpu| Device::gpu(gpu, Arc::clone(&self.stop))).collect()
    }

    /// All of them, whatever the job's size.
    pub fn all(&self) -> &[Device] {
        self.found.get_or_init(|| self.open(cuda::survey().usable))
    }

    pub fn in_use(&self) -> &[Device] {
        self.found.get().map_or(&[], Vec::as_slice)
    }

    /// Counts a shard that is about to run, and puts the GPUs to use once the job is no longer small.
    pub fn count_shard(&self, bytes: u64) {
        let total = self.bytes.fetch_add(bytes, Relaxed) + bytes;
        if total > SMALL_JOB_BYTES || self.first_shard.get_or_init(Instant::now).elapsed() > PATIENCE {
            self.all();
        }
    }
}

fn choose(options: &Options) -> Result<Vec<Gpu>> {
    if matches!(options.backend, Backend::Cpu | Backend::Portable) {
        return match options.devices[..] {
            [] => Ok(Vec::new()),
            _ => Err(Error::Usage(format!("GPUs cannot be chosen for the {} back end", options.backend.name()))),
        };
    }
    let cuda::Survey { mut usable, unusable } = cuda::survey();
    let why = |obstacle: &Obstacle| {
        format!("; {}: {} ({})", obstacle.device.as_deref().unwrap_or("CUDA"), obstacle.reason, obstacle.remedy)
    };
    let why = unusable.iter().map(why).join("");
    if let Some(missing) = options.devices.iter().find(|&&ordinal| usable.iter().all(|gpu| gpu.ordinal() != ordinal)) {
        return Err(Error::Usage(format!("there is no usable GPU {missing}{why}")));
    }
    if usable.is_empty() && options.backend == Backend::Cuda {
        return Err(Error::Usage(format!("there is no usable GPU{why}")));
    }
    usable.retain(|gpu| options.devices.is_empty() || options.devices.contains(&gpu.ordinal()));
    Ok(usable)
}

/// What this machine has, as `proofmill devices` shows it.
#[derive(Debug, Serialize)]
pub struct Devices {
    threads: usize,
    /// The best first.
    instruction_sets: Vec<&'static str>,
    gpus: Vec<GpuFacts>,
    unusable: Vec<ObstacleFacts>,
}

#[derive(Debug, Serialize)]
struct GpuFacts {
    ordinal: usize,
    name: String,
    memory_bytes: u64,
    capability: String,
}

#[derive(Debug, Serialize)]
struct ObstacleFacts {
    device: Option<String>,
    reason: String,
    remedy: String,
}

pub fn devices() -> Devices {
    let survey = cuda::survey();
    let gpu = |gpu: &Gpu| GpuFacts {
        ordinal: gpu.ordinal(),
        name: gpu.name().to_owned(),
        memory_bytes: gpu.memory_bytes(),
        capability: format!("{}.{}", gpu.capability().0, gpu.capability().1),
    };
    let obstacle = |Obstacle { device, reason, remedy }| ObstacleFacts { device, reason, remedy };
    Devices {
        threads: cores(),
        instruction_sets: Isa::available().into_iter().map(Isa::name).collect(),
        gpus: survey.usable.iter().map(gpu).collect(),
        unusable: survey.unusable.into_iter().map(obstacle).collect(),
    }
}
