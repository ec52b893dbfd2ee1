//! The CUDA back end, with its real kernels, on the stand-in driver.
#![cfg(unix)]

#[path = "../curves/cases.rs"]
mod cases;
#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod peers;
#[macro_use]
mod scenario;

mod arithmetic;
mod cost;
mod curve_cost;
mod curves;
mod devices;
mod expansion;
mod matrix;
mod secret;
mod sums;
