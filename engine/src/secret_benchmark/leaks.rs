//! dudect's method (Reparaz, Balasch and Verbauwhede): calls with fixed and with random exponents take turns at random,
//! and Welch's t compares their times, whole and with the slowest cropped.

use std::time::Instant;

use proofmill_kernels::secret::{Randomness, Ring, SecretBase, Secrets};
use proofmill_kernels::{Exponents, Group, rows_of};
use serde::Serialize;

use crate::Result;
use crate::job::{Machine, Session};

/// The rows of a call, and the bytes of an exponent.
const ROWS: usize = 8;
const EXPONENT_BYTES: usize = 32;
/// So many calls' inputs are made before any of them is timed. The first batch only warms the caches.
const BATCH: usize = 32;
/// The shares of the calls, fastest first, that are compared.
const CROPS: [f64; 7] = [1.0, 0.99, 0.95, 0.9, 0.75, 0.5, 0.25];

#[derive(Debug, Serialize)]
pub struct Finding {
    kernel: &'static str,
    device: String,
    constant_time: bool,
    calls: usize,
    /// The largest magnitude over the crops.
    t: f64,
}

/// Whether a call's exponents were random, and its seconds.
type Sample = (bool, f64);

/// Zero if a class has too few samples.
fn welch(samples: &[Sample]) -> f64 {
    let mean_and_its_variance = |class: bool| {
        let times = Vec::from_iter(samples.iter().filter(|sample| sample.0 == class).map(|sample| sample.1));
        let (count, mean) = (times.len() as f64, times.iter().sum::<f64>() / times.len() as f64);
        let squares = times.iter().map(|time| (time - mean).powi(2)).sum::<f64>();
        (times.len() >= BATCH / 2).then_some((mean, squares / (count * (count - 1.0))))
    };
    let classes = mean_and_its_variance(false).zip(mean_and_its_variance(true));
    classes.map_or(0.0, |(a, b)| (a.0 - b.0).abs() / (a.1 + b.1).sqrt())
}

fn largest_t(mut samples: Vec<Sample>) -> f64 {
    samples.sort_by(|a, b| a.1.total_cmp(&b.1));
    CROPS.iter().map(|share| welch(&samples[..(share * samples.len() as f64) as usize])).fold(0.0, f64::max)
}

/// The fixed exponents are zeros, which give identities: the input on which a leak is likeliest to show.
pub fn search(session: &Session, group: &Group, calls: usize, seconds: f64) -> Result<Vec<Finding>> {
    Machine::new(session.options(), session.monitor().stop_flag())?.install(|device| {
        let (kernels, ring, g) = (device.kernels(group)?, Ring::new(group.order()), group.generator());
        let logs = Secrets::random(&ring, ROWS, &mut Randomness::system());
        let bases = kernels.secret_powers(None, &[(SecretBase::Fixed(&g), &logs)])?.reveal();
        let column = kernels.decode(&bases)?.0;
        let call = |kernel: &str, secret: &Secrets, public: &Exponents| match kernel {
            "fixed-base power" => kernels.secret_powers(None, &[(SecretBase::Fixed(&g), secret)]),
            "power" => kernels.secret_powers(None, &[(SecretBase::Rows(&bases), secret)]),
            "multi-exponentiation" => kernels.secret_multi_powers(&bases, secret),
            _ => Ok(kernels
                .encode(&kernels.multi_power(&[&column], &Vec::from_iter(rows_of(0, &column)), public)?)?
                .into()),
        };
        let input = |_| {
            let (is_random, mut bytes) = (rand::random::<bool>(), [0; ROWS * EXPONENT_BYTES]);
            bytes.fill_with(|| rand::random::<u8>() * u8::from(is_random));
            let secret = Secrets::from_be_bytes(&ring, &bytes, EXPONENT_BYTES);
            (is_random, Exponents::of(secret.bits(), &secret.reveal()), secret)
        };
        let examine = |kernel: &'static str| {
            let (start, mut samples) = (Instant::now(), Vec::new());
            while samples.len() < BATCH + calls
                && (samples.len() < 4 * BATCH || start.elapsed().as_secs_f64() < seconds)
            {
                for (is_random, public, secret) in &Vec::from_iter((0..BATCH).map(input)) {
                    let start = Instant::now();
                    call(kernel, secret, public)?;
                    samples.push((*is_random, start.elapsed().as_secs_f64()));
                }
            }
            let (device, constant_time) = (device.name().to_owned(), !kernel.starts_with("public"));
            Ok(Finding {
                kernel,
                device,
                constant_time,
                calls: samples.len() - BATCH,
                t: largest_t(samples.split_off(BATCH)),
            })
        };
        ["fixed-base power", "power", "multi-exponentiation", "public multi-exponentiation"]
            .into_iter()
            .map(examine)
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each class has 0 to 19 five times, so the variance of its mean is 33.25/99.
    fn samples(shift: f64) -> Vec<Sample> {
        (0..200).map(|i| (i % 2 == 1, f64::from(i / 2 % 20) + shift * f64::from(i % 2))).collect()
    }

    #[test]
    fn the_statistic_is_welchs() {
        assert!((welch(&samples(3.0)) - 3.0 / (2.0 * 33.25 / 99f64).sqrt()).abs() < 1e-9);
        assert_eq!(welch(&samples(0.0)), 0.0);
    }

    #[test]
    fn cropping_finds_what_an_outlier_hides() {
        let disturbed = [samples(12.0), vec![(false, 1e6)]].concat();
        assert!(welch(&disturbed) < 2.0 && largest_t(disturbed) > 10.0);
    }
}
