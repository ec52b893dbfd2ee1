//! Writes a whole test election of any size. It runs in variable time and forgets nothing: its keys protect no one.

mod prover;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_formats::electionguard::manifest::{self, Manifest, Wording};
use proofmill_formats::electionguard::write::{File, Writer};
use proofmill_formats::electionguard::{Ballot, Device, Generation, MAX_BALLOT_BYTES, State};
use proofmill_formats::sink::Sink;
use proofmill_kernels::{Base, Kernels, Term};
use prover::{Authority, Plaintext, Powers};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Deserialize;

use super::chains::first_seed;
use super::groups;
use super::hash::word;
use crate::job::{Machine, Monitor, Options};
use crate::statement::scalar;
use crate::{Error, Recipe, Result};

/// Ballots are made in batches of about this many selections.
const BATCH_SELECTIONS: usize = 4096;
const MAX_SELECTIONS: u64 = 3000;
const MAX_BALLOTS: u64 = 1_000_000_000;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    /// How many ballots are challenged and opened, and so not counted.
    challenged: u64,
    contests: u32,
    /// Each contest is a choice of at most `votes` among `options`.
    options: u32,
    votes: u32,
}

impl Default for Shape {
    fn default() -> Self {
        Self { challenged: 0, contests: 4, options: 5, votes: 1 }
    }
}

impl Shape {
    fn dialect(&self, recipe: &Recipe) -> Result<(Writer, Generation)> {
        let refuse = |why: String| Err(Error::Usage(why));
        let selections = u64::from(self.contests) * (u64::from(self.options) + u64::from(self.votes));
        if recipe.count > MAX_BALLOTS || self.challenged > recipe.count {
            return refuse(format!("the count must be from 1 to {MAX_BALLOTS}, and cover the challenges"));
        }
        if !(1..=self.options).contains(&self.votes) || !(1..=MAX_SELECTIONS).contains(&selections) {
            return refuse(format!(
                "votes must be from 1 to the number of options, and contests × (options + votes) from 1 to {MAX_SELECTIONS}"
            ));
        }
        match recipe.kind.as_str() {
            "electionguard-1.0" => recipe.group_among(&["modp"]).map(|_| (Writer::V1_0, Generation::V1)),
            _ => recipe.group_among(&["modp", "p256"]).map(|_| (Writer::EgkEc, Generation::V2)),
        }
    }

    fn manifest(&self, generation: Generation) -> Manifest {
        let contest = |c| manifest::Contest {
            object_id: format!("contest-{c}"),
            sequence_order: c,
            electoral_district_id: "district".to_owned(),
            number_elected: self.votes,
            votes_allowed: Some(self.votes),
            option_selection_limit: (generation == Generation::V2).then_some(1),
            ballot_selections: Vec::from_iter((1..=self.options).map(|s| manifest::Selection {
                object_id: format!("option-{c}-{s}"),
                sequence_order: s,
                candidate_id: format!("candidate-{c}-{s}"),
            })),
        };
        let units = Some(vec!["district".to_owned()]);
        Manifest {
            election_scope_id: "generated-test-election".to_owned(),
            contests: (1..=self.contests).map(contest).collect(),
            ballot_styles: vec![manifest::Style {
                object_id: "style".to_owned(),
                geopolitical_unit_ids: units,
                party_ids: None,
                image_uri: None,
            }],
        }
    }
}

/// Writes the record to `out`, and returns the ids of the ballots that were given a fault.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let (shape, machine) = (recipe.shape::<Shape>()?, Machine::new(options, monitor.stop_flag())?);
    let (writer, generation) = shape.dialect(recipe)?;
    let constants = groups::standard(generation, recipe.group.as_deref() == Some("p256"));
    let group = groups::group(&constants).expect("a standard group can be computed in");
    let mut rng = recipe.rng();
    let mut pick = |amount: u64| -> HashSet<u64> {
        rand::seq::index::sample(&mut rng, recipe.count as usize, amount as usize).iter().map(|i| i as u64).collect()
    };
    let (faulty, challenged) = (pick(recipe.faults), pick(shape.challenged));

    let manifest = shape.manifest(generation);
    let manifest_file = writer.manifest(&manifest);
    let wording = (generation == Generation::V1).then(|| Wording::read(&manifest_file.1)).transpose();
    let wording = wording.map_err(|flaw| flaw.in_file("manifest.json"))?;
    let authority = Authority::new(generation, &group, &constants, manifest, wording, &manifest_file.1, &mut rng);
    let device = Device { id: 1, session: 1, launch_code: 1, location: "device".to_owned() };

    monitor.begin("generating", "ballots");
    machine.install(|processor| {
        let factory = Factory { kernels: &*processor.kernels(&group)?, seed: rng.random() };
        let digits = recipe.count.ilog10() as usize + 1;
        let name = |index: u64| format!("ballot-{:0digits$}", index + 1);
        let ballot = |index: u64, rng: &mut ChaCha20Rng, powers: &mut Powers| {
            let state = if challenged.contains(&index) { State::Challenged } else { State::Cast };
            let (mut ballot, plaintext) = authority.ballot(name(index), state, index, rng, powers);
            let opening = (state == State::Challenged).then(|| authority.open(&ballot.id, &plaintext, rng, powers));
            if faulty.contains(&index) {
                break_a_proof(&mut ballot, group.order(), rng);
            }
            (ballot, plaintext, opening)
        };

        let (sample, mut total, _) = factory.make(0..1, ballot)?.remove(0);
        let ballot_bytes = writer.ballot(&sample, &device).1.len() as u64;
        if ballot_bytes > MAX_BALLOT_BYTES / 2 && shape.challenged > 0 || ballot_bytes > MAX_BALLOT_BYTES {
            return Err(Error::Usage("ballots of this shape would be too large to verify".to_owned()));
        }
        let files = recipe.count + 3 * shape.challenged + 8;
        let mut sink = Sink::create(out, files * ballot_bytes.next_multiple_of(4096))?;
        let mut write = |files: Vec<File>| files.iter().try_for_each(|(path, bytes)| sink.add(path, bytes));
        write(vec![manifest_file])?;
        write(writer.header(&constants, &authority.context, &authority.guardians))?;
        if writer == Writer::V1_0 {
            write(vec![writer.device(&device), writer.coefficients(&authority.coefficients())])?;
        }

        total.clear();
        let (mut seed, mut cast) = (first_seed(authority.transcript().text(), &device), Vec::new());
        let selections = shape.contests as usize * (shape.options + shape.votes) as usize;
        let step = BATCH_SELECTIONS.div_ceil(selections) as u64;
        for start in (0..recipe.count).step_by(step as usize) {
            let end = recipe.count.min(start + step);
            let mut batch = factory.make(start..end, ballot)?;
            for (ballot, plaintext, _) in &mut batch {
                if let (Some(hash), Some(timestamp)) = (ballot.hash, ballot.timestamp) {
                    (ballot.code_seed, ballot.code) = (Some(seed), authority.transcript().code(&seed, timestamp, hash));
                    seed = ballot.code;
                }
                if ballot.state == State::Cast {
                    total.add(plaintext);
                    cast.push(ballot.id.clone());
                }
            }
            let files = batch.par_iter().flat_map_iter(|(ballot, _, opening)| {
                [writer.ballot(ballot, &device)].into_iter().chain(opening.iter().map(|o| writer.opening(o, 1)))
            });
            write(files.collect())?;
            monitor.advance(end - start, end as f64 / recipe.count as f64);
        }

        let open = |_, rng: &mut ChaCha20Rng, powers: &mut Powers| authority.open("", &total, rng, powers);
        let tally = factory.make(recipe.count..recipe.count + 1, open)?.remove(0);
        write(vec![writer.encrypted_tally(&tally, &sample, &cast), writer.opening(&tally, cast.len())])?;
        sink.finish()?;
        let mut names: Vec<String> = faulty.iter().map(|&index| name(index)).collect();
        names.sort();
        Ok(names)
    })
}

struct Factory<'a> {
    kernels: &'a Kernels,
    seed: [u8; 32],
}

impl Factory<'_> {
    /// Makes each item twice from the same randomness: once to learn which powers of g it needs, and again when the
    /// kernels have computed all of them.
    fn make<T: Send>(
        &self,
        indices: std::ops::Range<u64>,
        make: impl Fn(u64, &mut ChaCha20Rng, &mut Powers) -> T + Sync,
    ) -> Result<Vec<T>> {
        let run = |index: u64, powers: &mut Powers| {
            let mut rng = ChaCha20Rng::from_seed(self.seed);
            rng.set_stream(index);
            make(index, &mut rng, powers)
        };
        let group = self.kernels.group();
        let ask = |index| {
            let mut exponents = Vec::new();
            run(index, &mut Powers::Asking(&mut exponents));
            exponents.into_iter().map(|x| (Base::Fixed(0), x % group.order())).collect()
        };
        let asked: Vec<Vec<Term>> = indices.clone().into_par_iter().map(ask).collect();
        let lists: Vec<&[Term]> = asked.iter().flatten().map(std::slice::from_ref).collect();
        let computed = self.kernels.evaluate(&[], &[group.generator()], &lists)?;

        let (width, mut rest) = (group.element_bytes(), &computed[..]);
        let share =
            |(index, terms): (u64, &Vec<Term>)| (index, rest.split_off(..terms.len() * width).unwrap_or_default());
        let shares: Vec<(u64, &[u8])> = indices.zip(&asked).map(share).collect();
        Ok(shares.into_par_iter().map(|(index, bytes)| run(index, &mut Powers::Known(bytes.chunks(width)))).collect())
    }
}

/// Adds one to a response of one proof. No hash of the ballot covers it, so only that proof fails.
fn break_a_proof(ballot: &mut Ballot, q: &BigUint, rng: &mut ChaCha20Rng) {
    let contest = rng.random_range(..ballot.contests.len());
    let contest = &mut ballot.contests[contest];
    let selection = rng.random_range(..=contest.selections.len());
    let proof = contest.selections.get_mut(selection).map_or(&mut contest.proof, |selection| &mut selection.proof);
    let branch = rng.random_range(..proof.branches.len());
    let response = &mut proof.branches[branch].response;
    *response = word(&((scalar(response) + 1u8) % q));
}

impl Plaintext {
    fn clear(&mut self) {
        self.0.iter_mut().flatten().for_each(|vote| *vote = Default::default());
    }

    fn add(&mut self, other: &Plaintext) {
        for (sum, vote) in self.0.iter_mut().flatten().zip(other.0.iter().flatten()) {
            sum.mark += vote.mark;
            sum.nonce += &vote.nonce;
        }
    }
}
