//! Group arithmetic on whole columns.
//!
//! A back end implements three operations ([`Arithmetic`]): load a column, store it, and evaluate chains of products
//! over its rows. Every algorithm is a way to lay out such chains, so it is written once and runs on all back ends.

// A width that depends on a type parameter cannot be the argument of `as_chunks`.
#![allow(clippy::chunks_exact_to_as_chunks)]

mod arithmetic;
mod bisect;
mod buckets;
mod comb;
pub mod cpu;
pub mod cuda;
mod digits;
mod error;
mod evaluate;
pub mod expansion;
mod exponents;
mod fixed_base;
mod group;
mod kernels;
mod layout;
pub mod matrix;
mod membership;
pub mod pairing;
mod phases;
pub mod polynomial;
pub mod secret;
mod straus;

pub use arithmetic::{Arithmetic, Chains, Column, Row};
pub use bisect::{Sieve, bisect};
pub use buckets::planes_cost;
pub use comb::power_cost;
pub use digits::Buckets;
pub use error::{Error, Result};
pub use evaluate::{Base, Term};
pub use exponents::Exponents;
pub use group::{Curve, Encoding, Equation, Group, Parameters};
pub use kernels::{Kernels, rows_of};
pub use layout::Layout;
pub use membership::{Plant, WEIGHT_BITS, secret_numbers};
pub use phases::Phase;
