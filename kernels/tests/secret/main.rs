//! The secret types, and the constant-time kernels on the CPU.

#[path = "../cuda/peers.rs"]
#[macro_use]
mod peers;

mod cases;
mod groups;
mod numbers;
mod permutations;
mod powers;
mod wiping;

use proofmill_kernels::secret::Randomness;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(5)
}

fn randomness() -> Randomness {
    Randomness::seeded(&mut rng())
}
