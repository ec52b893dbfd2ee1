//! The C interface: the functions of `cuda.h` that Proofmill calls.
//!
//! Each has the contract that `cuda.h` gives it. Handles are numbers, so a bad one is an error, not a crash.
#![allow(unsafe_code, non_snake_case)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::slice;
use std::sync::LazyLock;

use crate::{Config, Driver, Handle, Status};

const MULTIPROCESSORS: i32 = 2;

static CONFIG: LazyLock<Config> = LazyLock::new(Config::from_environment);
static DEVICES: LazyLock<Vec<Driver>> =
    LazyLock::new(|| (0..CONFIG.capabilities.len()).map(|ordinal| Driver::new(ordinal, CONFIG.clone())).collect());

thread_local! {
    /// A context is its device's ordinal plus one.
    static CONTEXT: Cell<usize> = const { Cell::new(0) };
}

/// A pointer through which a function gives its result.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;
type Result<T = ()> = std::result::Result<T, Status>;

fn give<T>(out: Out<T>, value: T) -> Result {
    out.ok_or(Status::InvalidValue)?.write(value);
    Ok(())
}

fn ordinal(device: i32) -> Result<usize> {
    usize::try_from(device).ok().filter(|&ordinal| ordinal < DEVICES.len()).ok_or(Status::InvalidDevice)
}

/// The device of the calling thread's context, unless it has had a fault.
fn current() -> Result<&'static Driver> {
    let device = DEVICES.get(CONTEXT.get().wrapping_sub(1)).ok_or(Status::InvalidContext)?;
    if device.fault().is_some() { Err(Status::LaunchFailed) } else { Ok(device) }
}

/// Exports functions whose bodies return a [`Result`].
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> i32 {
            let body = move || -> Result { $body };
            body().map_or_else(|status| status as i32, |()| 0)
        }
    )*};
}

export! {
    fn cuInit(_flags: u32) { if DEVICES.is_empty() { Err(Status::NoDevice) } else { Ok(()) } }
    fn cuDriverGetVersion(version: Out<i32>) { give(version, CONFIG.driver_version) }
    fn cuGetErrorString(status: i32, text: Out<*const c_char>) {
        let is = |known: Status| status == known as i32;
        let meaning = if is(Status::LaunchFailed) { c"unspecified launch failure" } else { c"the call was refused" };
        give(text, meaning.as_ptr())
    }

    fn cuDeviceGetCount(count: Out<i32>) { give(count, DEVICES.len() as i32) }
    fn cuDeviceGet(device: Out<i32>, number: i32) { give(device, ordinal(number)? as i32) }
    fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) { ordinal(device).and(give(bytes, CONFIG.memory_bytes)) }
    fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) {
        let text = format!("Stand-in GPU {}\0", ordinal(device)?);
        if capacity < text.len() as i32 {
            return Err(Status::InvalidValue);
        }
        // SAFETY: the caller gives room for `capacity` bytes.
        unsafe { name.copy_from(text.as_ptr(), text.len()) };
        Ok(())
    }
    fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) {
        const MULTIPROCESSOR_COUNT: u32 = 16;
        const CAPABILITY_MAJOR: u32 = 75;
        const CAPABILITY_MINOR: u32 = 76;
        const MEMORY_POOLS_SUPPORTED: u32 = 115;
        let (major, minor) = CONFIG.capabilities[ordinal(device)?];
        match attribute {
            MULTIPROCESSOR_COUNT => give(value, MULTIPROCESSORS),
            CAPABILITY_MAJOR => give(value, major),
            CAPABILITY_MINOR => give(value, minor),
            MEMORY_POOLS_SUPPORTED => give(value, CONFIG.memory_pools.into()),
            _ => Err(Status::NotSupported),
        }
    }

    fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: i32) { give(context, ordinal(device)? + 1) }
    fn cuDevicePrimaryCtxRelease_v2(device: i32) { ordinal(device).map(drop) }
    fn cuCtxGetCurrent(context: Out<usize>) { give(context, CONTEXT.get()) }
    fn cuCtxSetCurrent(context: usize) {
        CONTEXT.set(context);
        Ok(())
    }
    fn cuCtxSynchronize() { current()?.synchronize(None) }

    fn cuStreamCreate(stream: Out<Handle>, _flags: u32) { give(stream, current()?.create_stream()) }
    fn cuStreamDestroy_v2(stream: Handle) { current()?.destroy(stream) }
    fn cuStreamSynchronize(stream: Handle) { current()?.synchronize(Some(stream)) }
    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) { current()?.wait_for_event(stream, event) }
    fn cuEventCreate(event: Out<Handle>, _flags: u32) { give(event, current()?.create_event()) }
    fn cuEventDestroy_v2(event: Handle) { current()?.destroy(event) }
    fn cuEventRecord(event: Handle, stream: Handle) { current()?.record_event(event, stream) }
    fn cuEventSynchronize(event: Handle) { current()?.synchronize(Some(event)) }

    fn cuMemPoolCreate(pool: Out<Handle>, _properties: *const u8) { give(pool, current()?.create_pool()?) }
    fn cuMemPoolDestroy(pool: Handle) { current()?.destroy(pool) }
    // Freed memory is available at once here, so a pool has nothing to keep or to give back.
    fn cuMemPoolSetAttribute(pool: Handle, _attribute: u32, _value: *const u8) { current()?.check_pool(pool) }
    fn cuMemPoolTrimTo(pool: Handle, _bytes: usize) { current()?.check_pool(pool) }
    fn cuMemAllocFromPoolAsync(address: Out<u64>, bytes: usize, pool: Handle, stream: Handle) {
        current()?.check_pool(pool)?;
        give(address, current()?.allocate(bytes, Some(stream))?)
    }
    fn cuMemFreeAsync(address: u64, stream: Handle) { current()?.free(address, Some(stream)) }
    fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) { give(address, current()?.allocate(bytes, None)?) }
    fn cuMemFree_v2(address: u64) { current()?.free(address, None) }
    fn cuMemcpyHtoDAsync_v2(address: u64, from: *const u8, bytes: usize, stream: Handle) {
        // SAFETY: the caller gives that many bytes.
        current()?.copy_to_device(address, unsafe { slice::from_raw_parts(from, bytes) }, stream)
    }
    fn cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle) {
        current()?.copy_to_device(address, &vec![value; bytes], stream)
    }
    fn cuMemcpyDtoHAsync_v2(into: *mut u8, address: u64, bytes: usize, stream: Handle) {
        // SAFETY: the caller gives room for that many bytes.
        current()?.copy_to_host(unsafe { slice::from_raw_parts_mut(into, bytes) }, address, stream)
    }

    fn cuModuleLoadData(module: Out<Handle>, image: *const c_char) {
        // SAFETY: PTX ends with a zero byte, and a cubin has one in its header.
        let image = unsafe { CStr::from_ptr(image) };
        if image.to_bytes().starts_with(b"\x7fELF") {
            return Err(Status::NoBinaryForGpu);
        }
        give(module, current()?.load_module(image.to_str().map_err(|_| Status::InvalidPtx)?)?)
    }
    fn cuModuleUnload(module: Handle) { current()?.destroy(module) }
    fn cuModuleGetFunction(kernel: Out<Handle>, module: Handle, name: *const c_char) {
        // SAFETY: the name ends with a zero byte.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        give(kernel, current()?.load_kernel(module, &name)?)
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        kernel: Handle,
        _block_threads: i32,
        _dynamic_shared_bytes: usize,
        _flags: u32,
    ) {
        give(blocks, current()?.resident_blocks(kernel)?)
    }
    fn cuLaunchKernel(
        kernel: Handle,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        dynamic_shared_bytes: u32,
        stream: Handle,
        arguments: *const *const u8,
        extra: *const u8,
    ) {
        if [grid_y, grid_z, block_y, block_z] != [1; 4] || dynamic_shared_bytes != 0 || !extra.is_null() {
            return Err(Status::NotSupported);
        }
        // SAFETY: the caller gives a pointer for each of the kernel's parameters, to a value of its size.
        let argument = |index, bytes| unsafe { slice::from_raw_parts(*arguments.add(index), bytes) };
        current()?.launch(kernel, (grid_x, block_x), stream, argument)
    }
}
