//! Device memory that is written once, then read and dropped on any thread.
//!
//! cudarc's `CudaSlice` will not do: it remembers only the latest read, so with readers on two streams it can be freed
//! under the earlier one.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaFunction, CudaStream, DeviceRepr, PushKernelArg, result};

use super::device::{Device, Driver, failed, grid};
use crate::secret::Secrecy;
use crate::{Phase, Result};

pub struct Buffer {
    device: Arc<Device>,
    address: u64,
    bytes: usize,
    writer: Arc<CudaStream>,
    /// Recorded in `writer` after the write.
    written: CudaEvent,
    /// The streams that have waited for `written` and may be reading.
    readers: Mutex<Vec<Arc<CudaStream>>>,
}

impl Buffer {
    fn allocate(device: &Arc<Device>, bytes: usize, writer: &Arc<CudaStream>) -> Driver<Self> {
        // A thread that waits for this event sleeps, and leaves its core to those that are parsing.
        let written = writer.context().new_event(Some(CUevent_flags::CU_EVENT_BLOCKING_SYNC))?;
        let address = device.allocate(bytes, writer)?;
        Ok(Self { device: device.clone(), address, bytes, writer: writer.clone(), written, readers: Mutex::default() })
    }

    /// A copy of `values` on the device.
    pub fn upload<T: Copy>(device: &Arc<Device>, values: &[T]) -> Result<Self> {
        let stream = &device.queue().copies;
        let upload = || {
            let buffer = Self::allocate(device, size_of_val(values), stream)?;
            if !values.is_empty() {
                // SAFETY: the buffer is as large as `values`, which stays borrowed until the stream is done.
                unsafe { result::memcpy_htod_async(buffer.address, values, stream.cu_stream()) }?;
            }
            stream.synchronize()?;
            buffer.written.record(stream)?;
            Ok(buffer)
        };
        Phase::Transfer.of(upload).map_err(failed("copying to the GPU"))
    }

    /// The `bytes` that `kernel` writes when it runs on at least `threads` threads. Returns before it has run.
    ///
    /// # Safety
    /// As for [`Draft::run`].
    pub unsafe fn compute(
        device: &Arc<Device>,
        kernel: &CudaFunction,
        threads: usize,
        bytes: usize,
        inputs: &[&Buffer],
        arguments: &impl DeviceRepr,
    ) -> Result<Self> {
        let output = Draft::new(device, bytes)?;
        // SAFETY: the caller's promise.
        unsafe { output.run(kernel, threads, inputs, arguments) }?;
        output.finish()
    }

    /// Waits until the buffer is written.
    pub fn wait(&self) -> Result<()> {
        Phase::Kernel.of(|| self.written.synchronize()).map_err(failed("running a kernel"))
    }

    pub fn download(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes];
        self.read(0, &mut bytes).map(|()| bytes)
    }

    /// Copies the bytes from `start` on.
    pub fn read(&self, start: usize, bytes: &mut [u8]) -> Result<()> {
        assert!(start <= self.bytes && bytes.len() <= self.bytes - start, "a read past the end of a buffer");
        self.wait()?;
        let stream = &self.device.queue().copies;
        let download = || {
            if !bytes.is_empty() {
                // SAFETY: the range is within the buffer, and both sides stay borrowed until the stream is done.
                unsafe { result::memcpy_dtoh_async(bytes, self.address + start as u64, stream.cu_stream()) }?;
            }
            stream.synchronize()
        };
        Phase::Transfer.of(download).map_err(failed("copying from the GPU"))
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn is_on(&self, device: &Arc<Device>) -> bool {
        Arc::ptr_eq(&self.device, device)
    }

    /// Lets `stream` read the buffer from now on.
    fn admit(&self, stream: &Arc<CudaStream>) -> Driver<()> {
        let mut readers = self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        if !readers.contains(stream) {
            stream.wait(&self.written)?;
            readers.push(stream.clone());
        }
        Ok(())
    }

    /// While secrets are about, the memory is cleared first.
    fn free(&mut self) -> Driver<()> {
        let readers = self.readers.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (last, others) = readers.split_last().unwrap_or((&self.writer, &[]));
        others.iter().try_for_each(|other| last.join(other))?;
        if Secrecy::is_on() && self.bytes > 0 {
            last.context().bind_to_thread()?;
            // SAFETY: the buffer has that many bytes, and `last` now comes after the write and all reads.
            unsafe { result::memset_d8_async(self.address, 0, self.bytes, last.cu_stream()) }?;
        }
        // SAFETY: no borrow is left, so every use has been enqueued; `last` now comes after the write and all reads.
        unsafe { self.device.free(self.address, last) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // This fails only after a device error, which every later call reports too.
        let _ = self.free();
    }
}

/// A buffer that is still being written. It stays with its thread, whose one stream of kernels orders all its uses.
pub struct Draft(Buffer, PhantomData<*const ()>);

impl Draft {
    pub fn new(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        let buffer = Buffer::allocate(device, bytes, &device.queue().kernels).map_err(failed("allocating memory"))?;
        Ok(Self(buffer, PhantomData))
    }

    pub fn zeroed(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        let draft = Self::new(device, bytes)?;
        if bytes > 0 {
            // SAFETY: the buffer has that many bytes, and is freed later in this stream.
            let outcome = unsafe { result::memset_d8_async(draft.address(), 0, bytes, draft.0.writer.cu_stream()) };
            outcome.map_err(failed("clearing memory"))?;
        }
        Ok(draft)
    }

    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// Enqueues `kernel` on at least `threads` threads.
    ///
    /// # Safety
    /// The kernel's parameters are the address of this draft and `arguments`. It writes only within living drafts, and
    /// reads only within those and `inputs`, all on one device.
    pub unsafe fn run(
        &self,
        kernel: &CudaFunction,
        threads: usize,
        inputs: &[&Buffer],
        arguments: &impl DeviceRepr,
    ) -> Result<()> {
        let Buffer { address, writer: stream, .. } = &self.0;
        let launch = || {
            inputs.iter().try_for_each(|input| input.admit(stream))?;
            // SAFETY: the caller's promise. The inputs are written before this point in the stream, and nothing is
            // freed until after it.
            unsafe { stream.launch_builder(kernel).arg(address).arg(arguments).launch(grid(threads)) }.map(drop)
        };
        if threads == 0 { Ok(()) } else { launch().map_err(failed("launching a kernel")) }
    }

    /// The buffer as the kernels enqueued so far will leave it.
    pub fn finish(self) -> Result<Buffer> {
        self.0.written.record(&self.0.writer).map_err(failed("launching a kernel"))?;
        Ok(self.0)
    }
}
