//! An open GPU: its context, the loaded kernels, its streams and its memory pool.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, CudaStream, DriverError, LaunchConfig, result};
use cudarc::nvrtc::Ptx;

use super::modules::{CUBIN_CAPABILITY, Module};
use crate::{Error, Result};

/// The launch bounds in `modp.cu`. The other modules have blocks of the same size.
const BLOCK_THREADS: usize = 128;
const RESIDENT_BLOCKS: usize = 4;

/// How many host threads can work without sharing streams.
const QUEUES: usize = 16;

#[derive(Debug, Clone)]
pub struct Properties {
    pub ordinal: usize,
    pub name: String,
    pub memory_bytes: u64,
    pub capability: (u32, u32),
    pub multiprocessors: usize,
}

/// A host thread's streams. Copies have their own, so that they need not wait for the thread's earlier kernels.
pub struct Queue {
    pub kernels: Arc<CudaStream>,
    pub copies: Arc<CudaStream>,
}

pub struct Device {
    pub properties: Properties,
    /// `None` where the driver has no stream-ordered allocator, as on some virtual GPUs.
    pool: Option<Pool>,
    queues: Vec<Queue>,
    modules: Mutex<HashMap<&'static str, Arc<CudaModule>>>,
    context: Arc<CudaContext>,
}

struct Pool(sys::CUmemoryPool);

// SAFETY: the driver's pool functions may be called from any thread.
unsafe impl Send for Pool {}
// SAFETY: they may also be called from several at once.
unsafe impl Sync for Pool {}

impl Device {
    pub fn open(properties: Properties) -> Result<Self> {
        let context = CudaContext::new(properties.ordinal).map_err(failed("opening the GPU"))?;
        let queue = |_| Ok(Queue { kernels: context.new_stream()?, copies: context.new_stream()? });
        let queues = (0..QUEUES).map(queue).collect::<Driver<_>>().map_err(failed("creating streams"))?;
        let pool = context.has_async_alloc().then(|| Pool::new(&context));
        let pool = pool.transpose().map_err(failed("creating a memory pool"))?;
        Ok(Self { properties, pool, queues, modules: Mutex::default(), context })
    }

    pub fn kernel(&self, module: &Module, name: &str) -> Result<CudaFunction> {
        let module = self.load(module).map_err(failed("loading the kernels"))?;
        self.context.bind_to_thread().and_then(|()| module.load_function(name)).map_err(failed("loading a kernel"))
    }

    fn load(&self, module: &Module) -> Driver<Arc<CudaModule>> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if !modules.contains_key(module.name) {
            let cubin = (self.properties.capability == CUBIN_CAPABILITY).then(|| module.cubin.to_vec());
            let loaded = match cubin.map(|cubin| self.context.load_module(Ptx::from_binary(cubin))) {
                Some(Ok(loaded)) => loaded,
                _ => self.context.load_module(Ptx::from_src(module.ptx))?,
            };
            modules.insert(module.name, loaded);
        }
        Ok(modules[module.name].clone())
    }

    /// How many threads run at once, at 128 registers each.
    pub fn resident_threads(&self) -> usize {
        self.properties.multiprocessors * RESIDENT_BLOCKS * BLOCK_THREADS
    }

    /// The same for one kernel, with the registers that it has on this GPU.
    pub fn resident_threads_of(&self, kernel: &CudaFunction) -> Result<usize> {
        let blocks = kernel.occupancy_max_active_blocks_per_multiprocessor(BLOCK_THREADS as u32, 0, None);
        let blocks = blocks.map_err(failed("examining a kernel"))?.max(1) as usize;
        Ok(self.properties.multiprocessors * blocks * BLOCK_THREADS)
    }

    /// What a call may take for a tile or a batch: with one in each host thread, a quarter of the memory.
    pub fn scratch_bytes(&self) -> usize {
        self.properties.memory_bytes as usize / (4 * QUEUES)
    }

    /// The calling thread's streams.
    pub fn queue(&self) -> &Queue {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        &self.queues[THREAD.with(|thread| thread % QUEUES)]
    }

    /// Memory that work enqueued on `stream` from now on may use.
    pub fn allocate(&self, bytes: usize, stream: &CudaStream) -> Driver<u64> {
        self.context.bind_to_thread()?;
        // The driver refuses to allocate nothing.
        let bytes = bytes.max(1);
        let Some(pool) = &self.pool else {
            // SAFETY: the context is current.
            return unsafe { result::malloc_sync(bytes) };
        };
        // SAFETY: the pool and the stream are alive.
        let attempt = || unsafe { result::mem_pool::alloc_async(pool.0, bytes, stream.cu_stream()) };
        match attempt() {
            // Memory may be waiting in other streams to be freed, or lie in the pool in pieces that are too small.
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                self.context.synchronize()?;
                // SAFETY: the pool is alive.
                unsafe { result::mem_pool::trim_to(pool.0, 0) }?;
                attempt()
            }
            outcome => outcome,
        }
    }

    /// Frees memory once `stream` has done what it has been given.
    ///
    /// # Safety
    /// `address` came from [`Device::allocate`], and nothing uses it after that point in `stream`.
    pub unsafe fn free(&self, address: u64, stream: &CudaStream) -> Driver<()> {
        self.context.bind_to_thread()?;
        if self.pool.is_some() {
            // SAFETY: the caller's promise.
            return unsafe { result::free_async(address, stream.cu_stream()) };
        }
        stream.synchronize()?;
        // SAFETY: the caller's promise, and the stream has reached that point.
        unsafe { result::free_sync(address) }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // Kernels may still be running for columns that nobody stored. After a device error there is nothing to save.
        let _ = self.context.synchronize();
    }
}

impl Pool {
    /// A pool that keeps what is freed. The default one gives it back to the system at every synchronisation.
    fn new(context: &CudaContext) -> Driver<Self> {
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: context.ordinal() as i32,
            },
            win32SecurityAttributes: std::ptr::null_mut(),
            maxSize: 0,
            usage: 0,
            reserved: [0; _],
        };
        // SAFETY: the pointer is to live properties.
        let pool = Self(unsafe { result::mem_pool::create(&properties) }?);
        let (threshold, mut bytes) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the pool is alive, and this attribute is a u64.
        unsafe { result::mem_pool::set_attribute(pool.0, threshold, (&raw mut bytes).cast()) }?;
        Ok(pool)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle again.
        let _ = unsafe { result::mem_pool::destroy(self.0) };
    }
}

/// Enough whole blocks for `threads`.
pub fn grid(threads: usize) -> LaunchConfig {
    let blocks = u32::try_from(threads.div_ceil(BLOCK_THREADS)).expect("callers have fewer than 2^32 rows");
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (BLOCK_THREADS as u32, 1, 1), shared_mem_bytes: 0 }
}

pub type Driver<T> = std::result::Result<T, DriverError>;

/// Translates an error of the driver that came while `doing` something.
pub fn failed(doing: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory,
        _ => Error::Device(format!("the CUDA driver reported an error while {doing}: {}", describe(error))),
    }
}

pub fn describe(error: DriverError) -> String {
    let text = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
    format!("{text} (code {})", error.0 as u32)
}
