//! A router's proof of shuffle under a cascade's hashes. The equations are in [`crate::shuffle`].
//!
//! The header holds A', C', D' and each column's F', then k_A, k_C, k_D and each pair's k_F.

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_formats::mix::{Column, Hex, Party};
use proofmill_kernels::secret::Randomness;

use super::cascade::Cascade;
use super::checks::{MEMBERS, SHUFFLE};
use super::examiner::Examiner;
use super::rules::{Rules, scalar_bytes};
use super::transcript::{CHALLENGE_BYTES, Digest, Transcript};
use crate::Result;
use crate::shuffle::{self, Answer, Checks, Claim, Closing, Commitments, Inputs, List, Lists, Scalars, Task};
use crate::spool::Shelf;
use crate::statement::scalar;
use crate::sums::Numbers;

/// A false proof survives e with probability N/2^160, for N at most 2^24.
const BATCHING_BYTES: usize = 20;
/// k_E = v·e + ε shows at most 2^−128 of v·e.
const BLINDING_BITS: usize = 8 * (BATCHING_BYTES + CHALLENGE_BYTES) + 128;
/// So k_E has no more bytes than this, however long q is.
pub const SHORT_REPLY_BYTES: usize = BLINDING_BITS / 8 + 1;

/// The width of each value in the header.
pub fn header_widths(rules: &Rules) -> Vec<usize> {
    let (group, m) = (rules.group(), rules.width());
    [vec![group.element_bytes(); 3 + 2 * m], vec![scalar_bytes(group); 3 + m]].concat()
}

/// The hash of the statement so far.
struct Hashes {
    transcript: Transcript,
    rows: usize,
}

impl Hashes {
    fn new(context: &Digest, rows: usize) -> Self {
        Self { transcript: Transcript::new("shuffle").with(context), rows }
    }

    /// Once W' and u have been added.
    fn e(&self, rows: Range<usize>) -> Numbers {
        let mut bytes = vec![0; rows.len() * BATCHING_BYTES];
        self.transcript.expand(rows.start * BATCHING_BYTES, &mut bytes);
        Numbers::new(BATCHING_BYTES, bytes)
    }

    /// From the digests of B and B', and the short commitments.
    fn v<'a>(&self, chain: [Digest; 2], commitments: impl Iterator<Item = &'a Vec<u8>>) -> BigUint {
        commitments.fold(self.transcript.clone().with(chain[0]).with(chain[1]), Transcript::with).challenge()
    }
}

fn short_commitments(Commitments { a, c, d, f, .. }: &Commitments) -> impl Iterator<Item = &Vec<u8>> {
    [a, c, d].into_iter().chain(f)
}

impl shuffle::Transcript for Hashes {
    fn batching(&mut self, outputs: &[Vec<u8>], permutation: &[u8]) -> Result<Numbers> {
        let columns = outputs.iter().map(Vec::as_slice).chain([permutation]);
        columns.for_each(|column| self.transcript.add(blake3::hash(column).as_bytes()));
        Ok(self.e(0..self.rows))
    }

    fn challenge(&mut self, commitments: &Commitments) -> Result<BigUint> {
        let chain = [&commitments.chain, &commitments.b].map(|column| blake3::hash(column).into());
        Ok(self.v(chain, short_commitments(commitments)))
    }
}

/// pk_j for each column.
fn keys(cascade: &Cascade, router: Party) -> Vec<Vec<u8>> {
    let m = cascade.rules.width();
    [vec![cascade.rules.group().generator(); m], vec![cascade.key_from(router); m]].concat()
}

/// Each number's last `width` bytes. The others are zero.
fn narrow(numbers: &Numbers, width: usize) -> impl Iterator<Item = &[u8]> {
    numbers.iter().map(move |number| &number[number.len() - width..])
}

/// The step's columns, and the values for its header.
pub fn prove(
    cascade: &Cascade,
    (router, context): (Party, &Digest),
    list: &[Column],
    randomness: &mut Randomness,
    examiner: &mut Examiner,
) -> Result<(Vec<Column<'static>>, Vec<Hex>)> {
    let (group, rows, session) = (cascade.rules.group(), list[0].rows(), examiner.session);
    let (element_bytes, reply_bytes) = (group.element_bytes(), scalar_bytes(group));
    let (h, keys) = (examiner.generators(cascade, rows)?.rows(0..rows)?, keys(cascade, router));
    let inputs = list.iter().map(Column::read_all).collect::<proofmill_formats::Result<Vec<_>>>()?;
    let start = &h[..element_bytes];
    let task = Task { group, keys: &keys, inputs: &inputs, generators: &h, start, blinding_bits: BLINDING_BITS };
    let done = shuffle::shuffle(session, task, &mut Hashes::new(context, rows), randomness)?;
    drop((h, inputs));

    let replies = [&done.k_a, &done.k_c, &done.k_d, &done.k_f].into_iter().flat_map(|k| narrow(k, reply_bytes));
    let header = short_commitments(&done.commitments).cloned().chain(replies.map(<[u8]>::to_vec)).map(Hex).collect();
    let replies = [(&done.k_b, reply_bytes), (&done.k_e, reply_bytes.min(SHORT_REPLY_BYTES))]
        .map(|(k, width)| Column::new(width, Vec::from_iter(narrow(k, width)).concat()));
    let elements = done.outputs.into_iter().chain([done.permutation, done.commitments.chain, done.commitments.b]);
    Ok((elements.map(|values| Column::new(element_bytes, values)).chain(replies).collect(), header))
}

/// A step's long parts.
struct Proof<'a> {
    input: &'a [Column<'a>],
    /// W', then u, B, B', k_B and k_E.
    step: &'a [Column<'a>],
    generators: &'a Shelf,
    hashes: Hashes,
    v: BigUint,
}

impl Lists for Proof<'_> {
    fn elements(&self, list: List, rows: Range<usize>) -> Result<Vec<u8>> {
        let rest = &self.step[self.input.len()..];
        let column = match list {
            List::Generators => return self.generators.rows(rows),
            List::Input(j) => &self.input[j],
            List::Output(j) => &self.step[j],
            List::Permutation => &rest[0],
            List::Chain => &rest[1],
            List::ChainCommitments => &rest[2],
        };
        Ok(column.read(rows)?)
    }

    fn scalars(&self, list: Scalars, rows: Range<usize>) -> Result<Numbers> {
        let column = match list {
            Scalars::Batching => return Ok(self.hashes.e(rows)),
            Scalars::ChainReplies => &self.step[self.input.len() + 3],
            Scalars::Replies => &self.step[self.input.len() + 4],
        };
        Ok(Numbers::new(column.width(), column.read(rows)?))
    }

    fn challenge(&self) -> Result<BigUint> {
        Ok(self.v.clone())
    }
}

/// Returns whether the output's elements are members. `input` holds only members, and `header` has [`header_widths`].
pub fn check(
    cascade: &Cascade,
    (router, context): (Party, &Digest),
    input: &[Column],
    (step, header): (&[Column], &[Hex]),
    examiner: &mut Examiner,
) -> Result<bool> {
    let (rows, m) = (input[0].rows(), input.len() / 2);
    let (commitments, replies) = header.split_at(3 + 2 * m);
    let mut hashes = Hashes::new(context, rows);
    step[..=2 * m].iter().try_for_each(|column| column.digest().map(|digest| hashes.transcript.add(&digest)))?;
    let v = hashes.v([step[2 * m + 1].digest()?, step[2 * m + 2].digest()?], commitments.iter().map(|hex| &hex.0));

    let generators = examiner.generators(cascade, rows)?;
    let answer = |i: usize, j: usize| Answer { commitment: commitments[i].0.clone(), reply: scalar(&replies[j].0) };
    let columns = keys(cascade, router).into_iter().enumerate().map(|(j, key)| (key, answer(3 + j, 3 + j % m)));
    let claim = Claim {
        group: cascade.rules.group(),
        rows,
        scope: format!("{router}'s shuffle"),
        a: answer(0, 0),
        permutation: Some(Closing { start: generators.rows(0..1)?, c: answer(1, 1), d: answer(2, 2) }),
        columns: columns.collect(),
        inputs: Inputs::Members,
    };
    let checks =
        Checks { members: MEMBERS, range: SHUFFLE, a: SHUFFLE, b: SHUFFLE, c: SHUFFLE, d: SHUFFLE, f: SHUFFLE };
    let (proof, item) = (Proof { input, step, generators: &generators, hashes, v }, router.to_string().into());
    let ruling =
        shuffle::verify(examiner.session, &claim, &proof, (checks, &item), &mut |found| examiner.audit.add(found))?;
    if !ruling.holds {
        examiner.object(router, "its proof of shuffle does not hold");
    }
    Ok(matches!(ruling.outputs, Inputs::Members))
}
