//! Shuffles of the non-homomorphic questions: Belenios's generators and hashes for [`crate::shuffle`].
//!
//! | there | A' | B | B' | C' | D' | F' | u | e | v | k_A | k_B | k_C | k_D | k_E | k_F |
//! |---|---|---|---|---|---|---|---|---|---|---|---|---|---|---|---|
//! | in Belenios | t3 | ĉ | t̂ | t1 | t2 | t42, t41 | c | u | c | s3 | ŝ | s1 | s2 | s' | s4 |

use std::ops::Range;

use itertools::Itertools;
use num_bigint::BigUint;
use proofmill_formats::belenios::{Ciphertexts, Shuffle};
use proofmill_formats::json::Flaw;
use proofmill_formats::spelling::sha256;
use proofmill_kernels::Group;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use super::chain::Contribution;
use super::checks::*;
use super::election::{Election, challenge};
use super::trustees;
use crate::job::pieces::{self, Cut, Piecework};
use crate::job::{Session, Worker};
use crate::report::{Audit, Item};
use crate::shuffle::{self, Answer, Checks, Claim, Closing, Inputs, List, Lists, Scalars};
use crate::statement::scalar;
use crate::sums::Numbers;
use crate::{Error, Result};

const CHECKS: Checks = Checks {
    members: SHUFFLE_MEMBERS,
    range: SHUFFLE_FORMAT,
    a: SHUFFLE_T3,
    b: SHUFFLE_CHAIN,
    c: SHUFFLE_T1,
    d: SHUFFLE_T2,
    f: SHUFFLE_T4,
};

/// Checks each shuffle, and leaves the last one's output in `tally`. Returns false if one is malformed.
pub fn audit(
    (election, trustees): (&Election, usize),
    shuffles: Vec<Contribution>,
    tally: &mut [Ciphertexts],
    session: &Session,
    audit: &mut Audit,
) -> Result<bool> {
    let (group, width) = (&election.group, election.group.element_bytes());
    let questions = election.questions().iter().positions(|question| question.is_shuffled()).collect_vec();
    let rows = questions.iter().map(|&question| tally[question].len() / (2 * width)).collect_vec();
    let Some(&most) = rows.iter().max().filter(|_| !shuffles.is_empty()) else { return Ok(true) };
    let generators = generators(session, group, most + 1)?;
    let mut inputs = vec![Inputs::Untested("encrypted tally".into()); questions.len()];
    for (index, (height, made)) in shuffles.into_iter().enumerate() {
        let name = match &made {
            Ok((owner @ 1.., _)) => format!("{} / shuffle {}", trustees::name(owner - 1), index + 1),
            _ => format!("event {height}"),
        };
        let read = match made {
            Ok((owner, _)) if !(1..=trustees).contains(&owner) => Err(Flaw::new("there is no such trustee")),
            Ok((_, file)) => Shuffle::read(&file.read()?, &election.notation, &rows),
            Err(flaw) => Err(flaw),
        };
        audit.with(|findings| findings.flaw(SHUFFLE_FORMAT, read.as_ref().err().map(Flaw::to_string), || &*name))?;
        let Ok(proofs) = read else { return Ok(false) };
        for (place, (&question, proof)) in questions.iter().zip(proofs).enumerate() {
            let lists = session.install(|| Transcript::new(election, &generators[width..], &tally[question], &proof));
            let answer = |t: usize, s: usize| Answer {
                commitment: proof.commitments[t].clone(),
                reply: proof.replies[s].clone(),
            };
            let claim = Claim {
                group,
                rows: rows[place],
                scope: format!("shuffle {index} of question {question}"),
                a: answer(2, 2),
                permutation: Some(Closing { start: generators[..width].to_vec(), c: answer(0, 0), d: answer(1, 1) }),
                columns: vec![(group.generator(), answer(4, 3)), (election.key.clone(), answer(3, 3))],
                inputs: inputs[place].clone(),
            };
            let item = Item::from(&*name).part(format_args!("question {}", question + 1));
            inputs[place] = shuffle::verify(session, &claim, &lists, (CHECKS, &item), &mut |it| audit.add(it))?.outputs;
            tally[question] = proof.output;
        }
    }
    Ok(true)
}

/// One question of one shuffle, with its challenges.
struct Transcript<'a> {
    group: &'a Group,
    generators: &'a [u8],
    input: &'a [u8],
    proof: &'a Shuffle,
    batching: Vec<BigUint>,
    challenge: BigUint,
}

impl<'a> Transcript<'a> {
    fn new(election: &'a Election, generators: &'a [u8], input: &'a [u8], proof: &'a Shuffle) -> Self {
        let Election { description, notation, group, key, .. } = election;
        let width = group.element_bytes();
        // Each element's text is followed by a comma.
        let absorb = |hashes: &mut [Sha256], list: &[u8]| {
            for part in list.chunks(width << 14) {
                let text: String = part.par_chunks(width).map(|element| notation.text(element) + ",").collect();
                hashes.iter_mut().for_each(|hash| hash.update(&text));
            }
        };
        let tags = ["shuffle-challenges", "shuffle-challenge"];
        let mut hashes = tags.map(|tag| Sha256::new_with_prefix(format!("{tag}|{}|", description.fingerprint)));
        [&proof.commitments.concat(), &proof.chain_commitments].iter().for_each(|list| absorb(&mut hashes[1..], list));
        [input, &proof.output, &proof.permutation].iter().for_each(|list| absorb(&mut hashes, list));
        absorb(&mut hashes[1..], &proof.chain);
        let [seed, last] = hashes;
        let seed = const_hex::encode(seed.finalize());
        let u =
            |row: usize| scalar(&sha256(seed.clone() + &const_hex::encode(sha256(row.to_string())))) % group.order();
        let batching = (0..proof.row_replies.len()).into_par_iter().map(u).collect();
        Self { group, generators, input, proof, batching, challenge: challenge(notation, last, [&key[..]]) }
    }
}

impl Lists for Transcript<'_> {
    fn elements(&self, list: List, rows: Range<usize>) -> Result<Vec<u8>> {
        let (all, column, columns) = match list {
            List::Generators => (self.generators, 0, 1),
            List::Permutation => (&self.proof.permutation[..], 0, 1),
            List::Input(column) => (self.input, column, 2),
            List::Output(column) => (&self.proof.output[..], column, 2),
            List::Chain => (&self.proof.chain[..], 0, 1),
            List::ChainCommitments => (&self.proof.chain_commitments[..], 0, 1),
        };
        let width = self.group.element_bytes();
        Ok(rows.map(|row| &all[(row * columns + column) * width..][..width]).collect_vec().concat())
    }

    fn scalars(&self, list: Scalars, rows: Range<usize>) -> Result<Numbers> {
        let all = match list {
            Scalars::Batching => &self.batching,
            Scalars::ChainReplies => &self.proof.chain_replies,
            Scalars::Replies => &self.proof.row_replies,
        };
        Ok(Numbers::new(self.group.element_bytes(), all[rows].iter().flat_map(|it| self.group.encode(it)).collect()))
    }

    fn challenge(&self) -> Result<BigUint> {
        Ok(self.challenge.clone())
    }
}

/// h, then the h_i.
fn generators(session: &Session, group: &Group, count: usize) -> Result<Vec<u8>> {
    let width = group.element_bytes();
    let (mut all, cut) = (vec![0; count * width], Cut { rows: count, row_bytes: width, piece_bytes: 1 << 20 });
    let merge = |rows: Range<usize>, part: ByteBuf| {
        all[rows.start * width..rows.end * width].copy_from_slice(&part);
        Ok(())
    };
    pieces::run(session, Deriving(group.clone()), cut, Ok, merge)?;
    match all
        .chunks(width)
        .chain([&group.identity()[..], &group.generator()])
        .sorted_unstable()
        .tuple_windows()
        .any(|(a, b)| a == b)
    {
        true => Err(Error::Internal("the generators of the shuffles are not distinct".to_owned())),
        false => Ok(all),
    }
}

#[derive(Serialize, Deserialize)]
pub struct Deriving(Group);

impl Piecework for Deriving {
    const NAME: &'static str = "deriving Belenios generators";
    const SECRET: bool = false;
    type Piece = Range<usize>;
    type Done = ByteBuf;

    /// The hash of "ggen|{i}" from i = −1 on, or on the curve the first point from a quarter of it on, to the power of
    /// the cofactor. Nothing would confirm a GPU's answer, so the processor does it.
    fn work(&self, rows: Range<usize>, worker: &Worker) -> Result<ByteBuf> {
        let (group, kernels, on_curve) = (&self.0, worker.cpu_kernels(&self.0)?, self.0.as_curve().is_some());
        let start = |row: usize| scalar(&sha256(format!("ggen|{}", row as i64 - 1))) >> if on_curve { 2 } else { 0 };
        let mut candidates = rows.map(start).collect_vec();
        let encode = |candidate: &BigUint| {
            let mut element = group.encode(candidate);
            element[..if on_curve { 32 } else { 0 }].reverse();
            element
        };
        let mut open = (0..candidates.len()).collect_vec();
        while !open.is_empty() {
            let decodes = kernels.decode(&open.iter().flat_map(|&row| encode(&candidates[row])).collect_vec())?.1;
            open = open.into_iter().zip(decodes).filter(|(_, decodes)| !decodes).map(|(row, _)| row).collect();
            open.iter().for_each(|&row| candidates[row] += 1u8);
        }
        let cofactor = if on_curve { 8u8.into() } else { group.modulus() / group.order() };
        let column = kernels.decode(&candidates.iter().flat_map(encode).collect_vec())?.0;
        Ok(kernels.encode(&kernels.common_power(&column, &cofactor)?)?.into())
    }
}
