//! Which GPUs can be used, and what stands in the way of the others.
#![allow(unsafe_code)]

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};

use super::Gpu;
use super::device::{Properties, describe};
use super::modules::MODP;

/// The kernels are PTX of CUDA 13.0 for `compute_80`.
const OLDEST_DRIVER: i32 = 13_000;
const OLDEST_CARD: (u32, u32) = (8, 0);
const INSTALL_DRIVER: &str = "install NVIDIA driver 580 or later";

/// Every driver function that this back end reaches. cudarc panics on one that is missing, so they are looked up first.
const SYMBOLS: &str = "cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize cuDeviceGet cuDeviceGetAttribute \
    cuDeviceGetCount cuDeviceGetName cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRetain cuDeviceTotalMem_v2 \
    cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventSynchronize cuGetErrorString cuInit cuLaunchKernel \
    cuMemAllocFromPoolAsync cuMemAlloc_v2 cuMemFreeAsync cuMemFree_v2 cuMemPoolCreate cuMemPoolDestroy \
    cuMemPoolSetAttribute cuMemPoolTrimTo cuMemcpyDtoHAsync_v2 cuMemcpyHtoDAsync_v2 cuModuleGetFunction \
    cuModuleLoadData cuModuleUnload cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent \
    cuMemsetD8Async cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags";

/// Why a GPU cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    /// The GPU's number and name. `None` if the obstacle applies to any GPU, as a missing driver does.
    pub device: Option<String>,
    pub reason: String,
    pub remedy: String,
}

/// The machine's GPUs. If none is usable, there is at least one obstacle.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub usable: Vec<Gpu>,
    pub unusable: Vec<Obstacle>,
}

/// Lists the GPUs, without opening any.
pub fn survey() -> Survey {
    let mut survey = Survey::default();
    match start_driver() {
        Ok((version, count)) => {
            for ordinal in 0..count {
                match examine(ordinal, version) {
                    Ok(gpu) => survey.usable.push(gpu),
                    Err(obstacle) => survey.unusable.push(obstacle),
                }
            }
        }
        Err(obstacle) => survey.unusable.push(obstacle),
    }
    survey
}

fn obstacle(reason: impl Into<String>, remedy: &str) -> Obstacle {
    Obstacle { device: None, reason: reason.into(), remedy: remedy.to_owned() }
}

fn old_driver(version: i32) -> Obstacle {
    let (major, minor) = (version / 1000, version % 1000 / 10);
    obstacle(format!("the driver is too old: it supports CUDA {major}.{minor}, and 13.0 is needed"), INSTALL_DRIVER)
}

/// The driver's CUDA version and the number of GPUs, which is not zero.
fn start_driver() -> Result<(i32, i32), Obstacle> {
    if MODP.ptx.is_empty() {
        return Err(obstacle(
            "this copy of Proofmill was built without CUDA",
            "install it with pip on Linux, which brings the CUDA compiler",
        ));
    }
    // SAFETY: loading the driver runs its initialisers, which have no preconditions.
    let library = unsafe { sys::is_culib_present().then(|| sys::culib()) };
    let library = library.ok_or_else(|| obstacle("no NVIDIA driver was found", INSTALL_DRIVER))?;
    // SAFETY: the address is never used.
    let lacks = |symbol: &str| unsafe { library.get::<*const ()>(symbol.as_bytes()) }.is_err();
    let incomplete = |symbol| obstacle(format!("the driver library lacks {symbol}"), INSTALL_DRIVER);

    if lacks("cuDriverGetVersion") {
        return Err(incomplete("cuDriverGetVersion"));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    let known = unsafe { sys::cuDriverGetVersion(&mut version) }.result().is_ok();
    if let Some(symbol) = SYMBOLS.split_whitespace().find(|symbol| lacks(symbol)) {
        return Err(if known && version < OLDEST_DRIVER { old_driver(version) } else { incomplete(symbol) });
    }
    match result::init().and_then(|()| result::device::get_count()) {
        Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(obstacle(
            "the driver sees no GPU",
            "check nvidia-smi and CUDA_VISIBLE_DEVICES; in a container, pass the GPUs in",
        )),
        Ok(count) => Ok((version, count)),
        Err(error) => Err(obstacle(
            format!("the driver did not start: {}", describe(error)),
            "check nvidia-smi; after a driver update, restart the machine",
        )),
    }
}

fn examine(ordinal: i32, driver_version: i32) -> Result<Gpu, Obstacle> {
    let properties = properties(ordinal).map_err(|error| Obstacle {
        device: Some(format!("GPU {ordinal}")),
        ..obstacle(format!("it does not answer: {}", describe(error)), "check nvidia-smi")
    })?;
    let (major, minor) = properties.capability;
    let obstacle = if properties.capability < OLDEST_CARD {
        obstacle(
            format!("the card is too old: its compute capability is {major}.{minor}, and 8.0 is needed"),
            "use an Ampere or later card (A100, RTX 30 series), or the CPU",
        )
    } else if driver_version < OLDEST_DRIVER {
        old_driver(driver_version)
    } else {
        return Ok(Gpu { properties, device: Default::default() });
    };
    Err(Obstacle { device: Some(format!("GPU {ordinal} ({})", properties.name)), ..obstacle })
}

fn properties(ordinal: i32) -> Result<Properties, DriverError> {
    let device = result::device::get(ordinal)?;
    // SAFETY: the driver has just given us `device`.
    let attribute = |which| unsafe { result::device::get_attribute(device, which) }.map(|value| value as u32);
    Ok(Properties {
        ordinal: ordinal as usize,
        name: result::device::get_name(device)?,
        // SAFETY: as above.
        memory_bytes: unsafe { result::device::total_mem(device) }? as u64,
        capability: (
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
    })
}
