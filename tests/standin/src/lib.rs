//! A stand-in for NVIDIA's driver library that runs PTX on the CPU, so that tests exercise the real kernels and launch
//! code on any machine. `docs/gpu.md` lists its settings and its limits.
//!
//! It is stricter than a GPU. Whatever would be undefined there is a fault here: the fault is printed, and every later
//! call on that device fails.

mod api;
mod config;
mod driver;
mod memory;
mod order;
mod ptx;

pub use config::{Config, Sabotage};
pub use driver::{Driver, Handle, Status};

/// What went wrong, for a person to read.
type Fault = String;
