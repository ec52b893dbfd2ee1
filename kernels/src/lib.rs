//! Group arithmetic on whole columns.
//!
//! A back end implements three operations ([`Arithmetic`]): load a column, store it, and evaluate chains of products
//! over its rows. Every algorithm is a way to lay out such chains, so it is written once and runs on all back ends.

mod arithmetic;
pub mod cpu;
pub mod cuda;
mod error;
mod group;

pub use arithmetic::{Arithmetic, Chains, Column, Row};
pub use error::{Error, Result};
pub use group::Group;
