//! The CUDA back end, with its real kernels, on the stand-in driver.
#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod scenario;

mod arithmetic;
mod cost;
mod devices;
