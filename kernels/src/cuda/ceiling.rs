//! Measures the rate of multiply-adds that no kernel can exceed.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::buffer::Buffer;
use super::device::Device;
use super::modules::MODP;
use crate::{Error, Result};

/// As in `multiply_ceiling` in `modp.cu`.
const WORDS: usize = 32;
const PASSES: usize = 8;
const MULTIPLIES_PER_ROUND: usize = PASSES * WORDS / 2;
const WARP_LANES: usize = 32;

const MULTIPLIER: u32 = 0x9e37_79b9;
/// Long enough for the launch and the wait to be a small part of the time.
const LONG_ENOUGH: Duration = Duration::from_millis(25);
const TIMED_RUNS: usize = 4;

/// Doubles the work until it takes long enough, then returns the best rate of a few runs.
pub fn measure(device: &Arc<Device>) -> Result<f64> {
    let kernel = device.kernel(&MODP, "multiply_ceiling")?;
    let threads = 2 * device.resident_threads();
    let run = |rounds: u32| -> Result<Duration> {
        let call = u64::from(rounds) << 32 | u64::from(MULTIPLIER);
        let start = Instant::now();
        // SAFETY: the kernel takes two words, and writes one for each thread; `threads` is a whole number of blocks.
        let results = unsafe { Buffer::compute(device, &kernel, threads, 4 * threads, &[], &call) }?;
        results.wait()?;
        let time = start.elapsed();
        let warp: Vec<u8> = (0..WARP_LANES).flat_map(|lane| expected(lane, rounds).to_le_bytes()).collect();
        if results.download()?.chunks(warp.len()).any(|results| results != warp) {
            return Err(Error::WrongAnswer("the multiply ceiling kernel miscalculated".to_owned()));
        }
        Ok(time)
    };

    let mut rounds = 1;
    loop {
        // One slow run proves nothing: the first loads the kernel, and the GPU may have been asleep.
        let mut best = Duration::MAX;
        for _ in 0..TIMED_RUNS {
            best = best.min(run(rounds)?);
            if best < LONG_ENOUGH {
                break;
            }
        }
        if best >= LONG_ENOUGH {
            return Ok((threads * MULTIPLIES_PER_ROUND) as f64 * f64::from(rounds) / best.as_secs_f64());
        }
        rounds *= 2;
    }
}

/// What the kernel's threads in `lane` write.
fn expected(lane: usize, rounds: u32) -> u32 {
    let mut words: [u32; WORDS] = std::array::from_fn(|j| (lane * WORDS + j + 1) as u32);
    for _ in 0..rounds as usize * PASSES {
        let mut carry = 0;
        for j in (0..WORDS).step_by(2) {
            let product = u128::from(words[(j + WORDS / 2 + 2) % WORDS]) * u128::from(MULTIPLIER);
            let pair = u128::from(words[j + 1]) << 32 | u128::from(words[j]);
            let sum = pair + product + if j % (WORDS / 2) == 0 { 0 } else { carry };
            (words[j], words[j + 1], carry) = (sum as u32, (sum >> 32) as u32, sum >> 64);
        }
    }
    words.into_iter().fold(0, |result, word| result ^ word)
}
