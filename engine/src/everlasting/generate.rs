//! Writes a test board of any size. Most of its ballots are [unblinded](Manner::Unblinded): it protects no one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use proofmill_formats::everlasting::{BoardWriter, Field, Level, MAX_BALLOTS, Manifest, PIECE_NUMBERS, Rule};
use proofmill_kernels::matrix::Matrix;
use proofmill_kernels::secret::{Randomness, Secrets};
use rand::RngExt;
use rand::seq::index::sample;
use rayon::prelude::*;
use serde::Deserialize;

use super::credential::SecretFile;
use super::office::{Collector, publish};
use super::parameters::Parameters;
use super::prover::{Manner, Prover, public_powers};
use crate::job::{Machine, Monitor, Options};
use crate::{Error, Recipe, Result};

/// Ballots are made so many at a time.
const BATCH: usize = 256;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    /// The voters; by default one for each ballot. If there are fewer, they vote again.
    roll: Option<u64>,
    options: u32,
    /// More honest ballots than one in a thousand, or than eight.
    honest: u64,
    elections: usize,
    encrypted: bool,
    /// Where the last voter's private credential goes.
    credential: Option<PathBuf>,
}

impl Default for Shape {
    fn default() -> Self {
        Self { roll: None, options: 5, honest: 0, elections: 1, encrypted: false, credential: None }
    }
}

fn manifest(recipe: &Recipe, shape: &Shape) -> Result<Manifest> {
    if recipe.count > MAX_BALLOTS || shape.honest > recipe.count {
        return Err(Error::Usage(format!("the count must be from 1 to {MAX_BALLOTS}, and cover the honest ballots")));
    }
    let manifest = Manifest {
        version: Manifest::VERSION,
        group: Level::ALL[recipe.group_among(&Level::ALL.map(Level::name))?],
        election: "generated-test-election".to_owned(),
        options: (1..=shape.options.min(1 << 16)).map(|option| format!("option-{option}")).collect(),
        rule: Rule::Last,
        roll: shape.roll.unwrap_or(recipe.count),
        elections: shape.elections,
        index: shape.elections,
        key: None,
    };
    manifest.check().map_err(|flaw| Error::Usage(flaw.to_string())).map(|()| manifest)
}

/// Writes the board to `out`, and returns the names of the ballots that were given a fault.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let (shape, machine) = (recipe.shape::<Shape>()?, Machine::new(options, monitor.stop_flag())?);
    let (mut manifest, mut rng) = (manifest(recipe, &shape)?, recipe.rng());
    let (level, voters, count) = (manifest.group, manifest.roll as usize, recipe.count as usize);
    let (parameters, layout) = (Parameters::of(level), manifest.shape());
    let bytes = |field: &Field| field.count(layout) * field.kind().bytes(level);
    let size = count * Field::ALL.iter().map(bytes).sum::<usize>() + 2 * voters * level.p_bytes();
    let mut writer = BoardWriter::create(out, level, size as u64)?;

    monitor.begin("registering", "voters");
    let mut randomness = Randomness::seeded(&mut rng);
    let (secrets, key, roll) = machine.install(|device| -> Result<_> {
        let mut draw = |rows| Secrets::random_nonzero(&parameters.zq, rows, &mut randomness);
        let (secrets, key) = (Vec::from_iter((0..=shape.elections).map(|_| draw(voters))), draw(1));
        let (kernels, mut roll) = (device.kernels(&parameters.gq)?, Vec::with_capacity(voters * level.p_bytes()));
        for first in (0..voters).step_by(PIECE_NUMBERS) {
            let piece = first..voters.min(first + PIECE_NUMBERS);
            let exponents = Vec::from_iter(secrets.iter().map(|column| column.slice(piece.clone())));
            let terms = Vec::from_iter(exponents.iter().enumerate().map(|(i, column)| (parameters.h(i + 1), column)));
            roll.extend(public_powers(&kernels, None, &terms)?);
            monitor.advance(piece.len() as u64, piece.end as f64 / voters as f64);
        }
        let key = shape.encrypted.then_some(key);
        let public = key.as_ref().map(|key| public_powers(&kernels, None, &[(parameters.h(0), key)]));
        manifest.key = public.transpose()?.map(const_hex::encode);
        Ok((secrets, key, roll))
    })?;
    let credential = |voter: usize| Secrets::concat(secrets.iter().map(|column| column.slice(voter..voter + 1)));
    shape.credential.iter().try_for_each(|path| SecretFile::Credential.write(path, level, &credential(voters - 1)))?;
    let (election, coefficients) = publish(manifest, roll, &mut writer, &machine, monitor)?;
    let cpu = machine.devices().next().expect("the processor comes first");
    let matrix = Matrix::new(cpu.processor(), parameters.p(), Arc::new(coefficients))?;

    monitor.begin("casting", "ballots");
    let honest = count.div_ceil(1000).max(8).max(shape.honest as usize).min(count);
    let [honest, faulty] =
        [honest, recipe.faults as usize].map(|some| HashSet::<usize>::from_iter(sample(&mut rng, count, some)));
    let (mut collector, mut names) = (Collector::new(election.clone(), writer), Vec::new());
    for batch in &(0..count).chunks(BATCH) {
        let plans = Vec::from_iter(batch.map(|index| (index, rng.random_range(..shape.options), randomness.fork())));
        let ballots: Vec<(usize, Vec<u8>)> = machine.install(|device| {
            let cast = |(index, choice, mut randomness): (usize, u32, Randomness)| {
                let (device, manner) =
                    if honest.contains(&index) { (cpu, Manner::Honest(&matrix)) } else { (device, Manner::Unblinded) };
                let prover = Prover { election: &election, device, manner };
                Ok((index, prover.cast(&credential(index % voters), choice, &mut randomness)?))
            };
            plans.into_par_iter().map(cast).collect::<Result<_>>()
        })?;
        for (index, mut file) in ballots {
            if faulty.contains(&index) {
                // The last bit of r̃', of a ρ'_j or of a z breaks π1, π2, or else π3 or the vote's proof.
                let field = [Field::RTilde, Field::RoundRho, Field::Z][rng.random_range(..3usize)];
                let later = Field::ALL[field as usize + 1..].iter();
                let later = later.map(|field| 4 + field.count(election.shape()) * field.kind().bytes(level));
                let last = file.len() - 1 - later.sum::<usize>();
                file[last] ^= 1;
            }
            let name = collector.add(file)?;
            names.extend(faulty.contains(&index).then_some(name));
            monitor.advance(1, (index + 1) as f64 / count as f64);
        }
    }
    collector.finish_with(true, key)?;
    Ok(names)
}
