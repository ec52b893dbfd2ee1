//! Devices, streams, events and modules: the driver's behaviour, in safe Rust.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use crate::memory::{Heap, View};
use crate::order::{Clock, Moment, Use};
use crate::ptx::{Counts, Kernel, Launch, Module};
use crate::{Config, Fault, Sabotage};

/// Names a stream, event, module, kernel or pool. Never reused.
pub type Handle = usize;

/// The driver's error codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    InvalidValue = 1,
    OutOfMemory = 2,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    InvalidHandle = 400,
    NotFound = 500,
    LaunchFailed = 719,
    NotSupported = 801,
}

type Result<T> = std::result::Result<T, Status>;

/// The stream of calls that are complete when they return.
const HOST: Handle = 0;

/// Where a kernel's parameters hold the address of its output, and a chains kernel's that of the offsets.
const OUTPUT: usize = 0;
const CHAINS_OFFSETS: usize = 8;

enum Object {
    Stream(Clock),
    Event(Clock),
    Module(Arc<Module>),
    Kernel(Arc<Kernel>),
    Pool,
}

#[derive(Default)]
struct Objects {
    table: HashMap<Handle, Object>,
    /// What any host thread has waited for.
    host: Clock,
}

impl Objects {
    fn stream(&mut self, stream: Handle) -> Result<&mut Clock> {
        let Some(Object::Stream(clock)) = self.table.get_mut(&stream) else { return Err(Status::InvalidHandle) };
        clock.merge(&self.host);
        Ok(clock)
    }

    fn event(&mut self, event: Handle) -> Result<&mut Clock> {
        let Some(Object::Event(clock)) = self.table.get_mut(&event) else { return Err(Status::InvalidHandle) };
        Ok(clock)
    }
}

/// The driver of one device. Work is done in the calling thread, before the call returns.
pub struct Driver {
    ordinal: usize,
    config: Config,
    heap: Heap,
    objects: Mutex<Objects>,
    launches: AtomicU64,
    target_launches: AtomicU64,
    fault: OnceLock<Fault>,
}

impl Driver {
    pub fn new(ordinal: usize, config: Config) -> Self {
        let (heap, objects, launches, target_launches, fault) = Default::default();
        Self { ordinal, config, heap, objects, launches, target_launches, fault }
    }

    /// The first thing that went wrong on the device.
    pub fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    pub fn create_stream(&self) -> Handle {
        self.create(Object::Stream(Clock::default()))
    }

    pub fn create_event(&self) -> Handle {
        self.create(Object::Event(Clock::default()))
    }

    pub fn create_pool(&self) -> Result<Handle> {
        self.config.memory_pools.then(|| self.create(Object::Pool)).ok_or(Status::NotSupported)
    }

    pub fn check_pool(&self, pool: Handle) -> Result<()> {
        let is_pool = matches!(self.objects.lock().unwrap().table.get(&pool), Some(Object::Pool));
        is_pool.then_some(()).ok_or(Status::InvalidHandle)
    }

    pub fn destroy(&self, handle: Handle) -> Result<()> {
        self.objects.lock().unwrap().table.remove(&handle).map(drop).ok_or(Status::InvalidHandle)
    }

    pub fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        let mut objects = self.objects.lock().unwrap();
        *objects.event(event)? = objects.stream(stream)?.clone();
        Ok(())
    }

    pub fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        let mut objects = self.objects.lock().unwrap();
        let recorded = objects.event(event)?.clone();
        objects.stream(stream)?.merge(&recorded);
        Ok(())
    }

    /// The host waits for a stream or an event, or with `None` for the whole device.
    pub fn synchronize(&self, handle: Option<Handle>) -> Result<()> {
        let Objects { table, host } = &mut *self.objects.lock().unwrap();
        let awaited = match handle {
            Some(handle) => vec![table.get(&handle).ok_or(Status::InvalidHandle)?],
            None => table.values().collect(),
        };
        for object in awaited {
            if let Object::Stream(clock) | Object::Event(clock) = object {
                host.merge(clock);
            }
        }
        Ok(())
    }

    pub fn allocate(&self, bytes: usize, stream: Option<Handle>) -> Result<u64> {
        if bytes == 0 {
            return Err(Status::InvalidValue);
        }
        let moment = stream.map(|stream| self.enqueue(stream)).transpose()?;
        self.heap.allocate(bytes, self.config.memory_bytes, moment.as_ref()).ok_or(Status::OutOfMemory)
    }

    pub fn free(&self, address: u64, stream: Option<Handle>) -> Result<()> {
        let moment = match stream {
            Some(stream) => self.enqueue(stream)?,
            None => self.objects.lock().unwrap().host.tick(HOST),
        };
        self.heap.free(address, &moment).map_err(|fault| self.fail("freeing", &fault))
    }

    pub fn copy_to_device(&self, address: u64, from: &[u8], stream: Handle) -> Result<()> {
        let mut view = self.heap.view(self.enqueue(stream)?);
        let copied = view.locate(address, Use::Write).and_then(|(bytes, offset)| bytes.write(offset, from));
        copied.map_err(|fault| self.fail("copying to the device", &fault))
    }

    pub fn copy_to_host(&self, into: &mut [u8], address: u64, stream: Handle) -> Result<()> {
        let mut view = self.heap.view(self.enqueue(stream)?);
        let copied = view.locate(address, Use::Read).and_then(|(bytes, offset)| bytes.read(offset, into));
        copied.map_err(|fault| self.fail("copying to the host", &fault))
    }

    pub fn load_module(&self, ptx: &str) -> Result<Handle> {
        let module = Module::split(ptx).map_err(|fault| self.refuse("a module", &fault))?;
        Ok(self.create(Object::Module(Arc::new(module))))
    }

    pub fn load_kernel(&self, module: Handle, name: &str) -> Result<Handle> {
        let module = match self.objects.lock().unwrap().table.get(&module) {
            Some(Object::Module(module)) => module.clone(),
            _ => return Err(Status::InvalidHandle),
        };
        let kernel = module.kernel(name).ok_or(Status::NotFound)?.map_err(|fault| self.refuse(name, &fault))?;
        Ok(self.create(Object::Kernel(kernel)))
    }

    pub fn resident_blocks(&self, kernel: Handle) -> Result<u32> {
        Ok(self.kernel(kernel)?.resident_blocks)
    }

    /// Launches a row of `blocks` blocks. `argument` is given a parameter's index and size, and returns its bytes.
    ///
    /// As on a GPU, a fault in the kernel does not fail this call, only later ones.
    pub fn launch<'a>(
        &self,
        kernel: Handle,
        (blocks, block_threads): (u32, u32),
        stream: Handle,
        argument: impl Fn(usize, usize) -> &'a [u8],
    ) -> Result<()> {
        let kernel = self.kernel(kernel)?;
        if blocks == 0 || !(1..=kernel.max_threads).contains(&block_threads) {
            return Err(Status::InvalidValue);
        }
        let parameters = kernel.pack(argument);
        let launch = Launch { blocks, block_threads, parameters: &parameters, reverse: self.config.reverse };
        match self.run(&kernel, &launch, self.heap.view(self.enqueue(stream)?)) {
            Ok(counts) => self.log(&kernel.name, counts),
            Err(fault) => _ = self.fail(&kernel.name, &fault),
        }
        Ok(())
    }

    fn run(&self, kernel: &Kernel, launch: &Launch, mut global: View) -> std::result::Result<Counts, Fault> {
        if self.config.fail_launch == Some(self.launches.fetch_add(1, Relaxed) + 1) {
            return Err("the launch failed, as STANDIN_FAIL_LAUNCH asks".to_owned());
        }
        if kernel.name.starts_with(&self.config.sabotage_kernel)
            && self.target_launches.fetch_add(1, Relaxed) >= self.config.sabotage_after
        {
            let address = |at: usize| bytemuck::pod_read_unaligned(&launch.parameters[at..at + 8]);
            match self.config.sabotage {
                // With all offsets zero, every chain is empty.
                Some(Sabotage::Identity) => global.blank(address(CHAINS_OFFSETS))?,
                Some(Sabotage::Nothing) => return global.clear(address(OUTPUT)).map(|()| Counts::default()),
                None => {}
            }
        }
        kernel.run(launch, global)
    }

    /// Appends a line in a single write, so that threads and processes can share the file.
    fn log(&self, kernel: &str, Counts { instructions, multiplies, longest_warp }: Counts) {
        let Some(path) = &self.config.statistics else { return };
        let counts =
            format!(r#""instructions": {instructions}, "multiplies": {multiplies}, "longest_warp": {longest_warp}"#);
        let line = format!(r#"{{"device": {}, "kernel": "{kernel}", {counts}}}"#, self.ordinal);
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all((line + "\n").as_bytes())).expect("STANDIN_STATISTICS is writable");
    }

    fn kernel(&self, kernel: Handle) -> Result<Arc<Kernel>> {
        match self.objects.lock().unwrap().table.get(&kernel) {
            Some(Object::Kernel(kernel)) => Ok(kernel.clone()),
            _ => Err(Status::InvalidHandle),
        }
    }

    fn create(&self, object: Object) -> Handle {
        static NEXT_HANDLE: AtomicU64 = AtomicU64::new(16);
        let handle = NEXT_HANDLE.fetch_add(1, Relaxed) as Handle;
        self.objects.lock().unwrap().table.insert(handle, object);
        handle
    }

    fn enqueue(&self, stream: Handle) -> Result<Moment> {
        Ok(self.objects.lock().unwrap().stream(stream)?.tick(stream))
    }

    fn fail(&self, doing: &str, fault: &str) -> Status {
        eprintln!("stand-in driver: device {}: {doing}: {fault}", self.ordinal);
        self.fault.get_or_init(|| fault.to_owned());
        Status::LaunchFailed
    }

    fn refuse(&self, what: &str, fault: &str) -> Status {
        self.fail(&format!("loading {what}"), fault);
        Status::InvalidPtx
    }
}
