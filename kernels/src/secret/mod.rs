//! Secret numbers, bytes and permutations, and the constant-time kernels that alone accept them.
//!
//! No branch and no address depends on a secret. Counts of rows and bounds on bits are public. `docs/secrets.md` says
//! what is and is not protected.

mod arithmetic;
mod bits;
mod bytes;
mod cache;
mod comb;
mod numbers;
mod permutation;
mod plant;
mod powers;
mod randomness;
mod ring;
mod windows;
mod wiping;
pub(crate) mod words;

pub use arithmetic::{Costs, INVERSE, SecretArithmetic};
pub use bytes::SecretBytes;
pub(crate) use cache::CombCache;
pub use numbers::Secrets;
pub use permutation::Permutation;
pub use powers::{SecretBase, rows_of_powers};
pub use randomness::Randomness;
pub use ring::Ring;
pub(crate) use wiping::Wiped;
pub use wiping::{Secrecy, WipingAllocator};
