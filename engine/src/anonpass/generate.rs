//! Test logins in bulk. They are made with the secret key, so every point is a known multiple of G and comes from one
//! table. All of it takes variable time, and protects no one.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_kernels::Exponents;
use proofmill_kernels::pairing::{G1, Scalar};
use proofmill_kernels::secret::Randomness;
use rand::rngs::ChaCha20Rng;
use rand::seq::index::sample;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::Deserialize;

use super::keys::SecretKey;
use super::message::{EPOCHS, Header, Kind, challenge};
use super::recorder::FILE_ROWS;
use super::server::{MAX_EPOCHS, read_key};
use super::{Recorder, Request, group};
use crate::job::{Machine, Monitor, Options};
use crate::{Error, Recipe, Result};

const POINTS: usize = 8;
const BIND_BYTES: usize = 32;
/// Five numbers of 48 bytes, and the binding.
const RANDOM_BYTES: usize = 5 * 48 + BIND_BYTES;
const BLOCK_ROWS: usize = 4 * FILE_ROWS;
/// In a record, with its sender and its binding.
const LOGIN_BYTES: u64 = 520;

/// What is wrong with a faulty login. Only that is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Forgery {
    #[default]
    Proof,
    Signature,
    /// A point is on the curve, but outside G1.
    Point,
}

/// Each login has a credential of its own.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Samples {
    pub count: usize,
    pub epoch: u64,
    pub faults: usize,
    pub forge: Forgery,
}

/// A message and its binding.
type Sample = (Vec<u8>, [u8; BIND_BYTES]);

impl Samples {
    /// Gives `take` a block of logins at a time, with its first row. Returns the faulty rows.
    fn make(
        &self,
        key: &SecretKey,
        (machine, monitor): (&Machine, &Monitor),
        rng: &mut ChaCha20Rng,
        take: &mut dyn FnMut(usize, Vec<Sample>) -> Result<()>,
    ) -> Result<BTreeSet<usize>> {
        if self.faults > self.count || self.epoch >= EPOCHS {
            return Err(Error::Usage("the count must cover the faults, and an epoch is below 2^62".to_owned()));
        }
        monitor.begin("logging in", "logins");
        let (faulty, group) = (BTreeSet::from_iter(sample(rng, self.count, self.faults)), group());
        let [x, y, z] = key.numbers.each_ref().map(|number| Scalar::reduce(number.to_be_bytes(Scalar::BYTES).expose()));
        let (header, t) = (Header { kind: Kind::Login, epoch: self.epoch, span: 1 }.encode(), u128::from(self.epoch));
        let (outsider, _) = group.outsider().expect("the curve has a cofactor");
        for first in (0..self.count).step_by(BLOCK_ROWS) {
            let mut random = vec![[0; RANDOM_BYTES]; BLOCK_ROWS.min(self.count - first)];
            rng.fill_bytes(random.as_flattened_mut());
            let numbers = |row: usize| std::array::from_fn(|index| Scalar::reduce(&random[row][48 * index..][..48]));
            let fault = |row: usize, forgery| {
                Scalar::from(u128::from(self.forge == forgery && faulty.contains(&(first + row))))
            };
            let logarithms = |row: usize| {
                let [d, r, k_d, k_r, a] = numbers(row);
                let (b, w, token) = (a * y, a * y * z, (d + t.into()).inverse());
                let committed = d * b + r * w;
                let c = x * (a + committed) + fault(row, Forgery::Signature);
                [a, b, w, c, committed, token, k_d * b + k_r * w, k_d * token].map(BigUint::from)
            };
            let login = |(row, points): (usize, &[u8])| {
                let ([d, r, k_d, k_r, _], mut message) = (numbers(row), [&header, points].concat());
                if fault(row, Forgery::Point) != Scalar::default() {
                    message[header.len() + row % POINTS * G1::BYTES..][..G1::BYTES].copy_from_slice(&outsider);
                }
                let bind = *random[row].last_chunk().expect("the binding comes last");
                let c = challenge(&key.public, &bind, &message);
                message.extend([k_d + c * d + fault(row, Forgery::Proof), k_r + c * r].iter().flat_map(Scalar::encode));
                (message, bind)
            };
            let logins = machine.install(|device| -> Result<Vec<Sample>> {
                let logarithms: Vec<_> = (0..random.len()).into_par_iter().map(logarithms).collect();
                let exponents = Exponents::of(group.order().bits() as usize, logarithms.as_flattened());
                let kernels = device.kernels(&group)?;
                let points = kernels.encode(&kernels.fixed_powers(&group.generator(), &exponents)?)?;
                Ok(points.par_chunks(POINTS * G1::BYTES).enumerate().map(login).collect())
            })?;
            take(first, logins)?;
            monitor.advance(random.len() as u64, (first + random.len()) as f64 / self.count as f64);
        }
        Ok(faulty)
    }
}

/// Logins for a load test of the server in `folder`, and the faulty rows.
pub fn sample_logins(
    folder: &Path,
    samples: &Samples,
    machine: &Machine,
    monitor: &Monitor,
) -> Result<(Vec<Sample>, Vec<usize>)> {
    let (mut logins, mut rng) = (Vec::new(), ChaCha20Rng::from_rng(&mut rand::rng()));
    let key = read_key(folder)?;
    if !["test", "bench"].iter().any(|start| key.public.service().starts_with(start)) {
        return Err(Error::Usage(
            "this would expose the key, so the service's name must start with test or bench".to_owned(),
        ));
    }
    let faulty = samples.make(&key, (machine, monitor), &mut rng, &mut |_, block| {
        logins.extend(block);
        Ok(())
    })?;
    Ok((logins, Vec::from_iter(faulty)))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    forge: Forgery,
}

/// Writes one epoch to `out`, and returns the senders of the faulty logins.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    recipe.group_among(&["bls12-381"])?;
    let (Shape { forge }, mut rng) = (recipe.shape()?, recipe.rng());
    let samples = Samples { count: recipe.count as usize, epoch: 0, faults: recipe.faults as usize, forge };
    let key = SecretKey::new("generated-test-service", &SecretKey::draw(&mut Randomness::seeded(&mut rng)))?;
    let mut recorder = Recorder::create(out, &key.public, MAX_EPOCHS, false, recipe.count.saturating_mul(LOGIN_BYTES))?;
    let (machine, sender) = (Machine::new(options, monitor.stop_flag())?, |row: usize| format!("login-{row:09}"));
    let faulty = samples.make(&key, (&machine, monitor), &mut rng, &mut |first, logins| {
        let senders = Vec::from_iter((first..first + logins.len()).map(sender));
        let requests = senders.iter().zip(&logins).map(|(sender, (message, bind))| Request { sender, message, bind });
        recorder.add(samples.epoch, &Vec::from_iter(requests))
    })?;
    recorder.finish()?;
    Ok(faulty.into_iter().map(sender).collect())
}
