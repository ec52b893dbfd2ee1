//! Where secrets come from.

use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use super::SecretBytes;

/// The bytes that one thread draws at a time.
const STREAM_BYTES: usize = 1 << 16;

/// ChaCha20 under a secret key. Each draw takes streams of its own, so the result does not depend on the threads.
pub struct Randomness {
    key: SecretBytes,
    streams: u64,
}

impl Randomness {
    /// Keyed by the operating system.
    ///
    /// # Panics
    /// If that has no random numbers.
    pub fn system() -> Self {
        Self::keyed(|key| getrandom::fill(key).expect("the operating system gives random numbers"))
    }

    /// As secret as the seed: for test data, or to continue a secret stream on a worker.
    pub fn seeded(seed: &mut impl Rng) -> Self {
        Self::keyed(|key| seed.fill_bytes(key))
    }

    fn keyed(fill: impl FnOnce(&mut [u8])) -> Self {
        let mut key = SecretBytes::zeros(32);
        fill(key.expose_mut());
        Self { key, streams: 0 }
    }

    /// An independent generator, for another thread or shard.
    pub fn fork(&mut self) -> Self {
        Self { key: self.bytes(32), streams: 0 }
    }

    pub fn bytes(&mut self, count: usize) -> SecretBytes {
        let mut bytes = SecretBytes::zeros(count);
        bytes.expose_mut().par_chunks_mut(STREAM_BYTES).enumerate().for_each(|(index, bytes)| {
            let mut stream = ChaCha20Rng::from_seed(self.key.expose().try_into().expect("the key has 32 bytes"));
            stream.set_stream(self.streams + index as u64);
            stream.fill_bytes(bytes);
        });
        self.streams += count.div_ceil(STREAM_BYTES) as u64;
        bytes
    }
}
