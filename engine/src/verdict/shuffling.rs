//! One server's shuffle of the encrypted pseudonyms. The equations are in [`crate::shuffle`].
//!
//! Its body is the digest of all that came before; the lists U', W', u, B and B'; A', C', D' and the two F'; the lists
//! k_B and k_E; and k_A, k_C, k_D and k_F.

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::secret::Randomness;

use super::claim::{CHALLENGE_BYTES, challenge, take};
use super::message::Signed;
use super::roster::Roster;
use super::tools::Tools;
use super::{Halt, Hash, Step, hash};
use crate::Result;
use crate::job::Session;
use crate::report::CheckId;
use crate::shuffle::{self, Answer, Checks, Claim, Closing, Commitments, Inputs, List, Lists, Scalars, Task};
use crate::statement::scalar;
use crate::sums::Numbers;
use crate::transcript::expand;

/// A false proof survives e with probability N/2^160.
const BATCHING_BYTES: usize = 20;
/// k_E = v·e + ε shows at most 2^−128 of v·e.
const BLINDING_BITS: usize = 8 * (BATCHING_BYTES + CHALLENGE_BYTES) + 128;

/// ElGamal ciphertexts (U, W) under the servers' joint key, whose elements are members.
pub struct Pile {
    /// It fixes the roster, the enrolments and the shuffles so far.
    pub digest: Hash,
    pub columns: [Vec<u8>; 2],
}

struct Hashes {
    /// The pile's digest, and after [`Hashes::e`] the seed of e.
    digest: Hash,
    rows: usize,
}

impl Hashes {
    /// From U' ‖ W' ‖ u.
    fn e(&mut self, lists: &[u8]) -> Numbers {
        let mut bytes = vec![0; self.rows * BATCHING_BYTES];
        self.digest = hash("shuffle", &[&self.digest, lists]);
        expand(&self.digest, &mut bytes);
        Numbers::new(BATCHING_BYTES, bytes)
    }
}

fn joined(Commitments { chain, b, a, c, d, f }: &Commitments) -> Vec<u8> {
    [&chain[..], b, a, c, d, &f[0], &f[1]].concat()
}

impl shuffle::Transcript for Hashes {
    fn batching(&mut self, outputs: &[Vec<u8>], permutation: &[u8]) -> Result<Numbers> {
        Ok(self.e(&[&outputs.concat(), permutation].concat()))
    }

    fn challenge(&mut self, commitments: &Commitments) -> Result<BigUint> {
        Ok(scalar(&challenge(&self.digest, &joined(commitments))))
    }
}

/// What all shuffles of a session share.
pub struct Shuffling<'a> {
    session: &'a Session,
    roster: &'a Roster,
    rows: usize,
    keys: [Vec<u8>; 2],
    generators: Vec<u8>,
}

/// A proof's long parts.
struct Proof<'a> {
    width: usize,
    /// h, U, W, U', W', u, B and B'.
    elements: [&'a [u8]; 8],
    /// e, k_B and k_E.
    scalars: [Numbers; 3],
    v: BigUint,
}

impl Lists for Proof<'_> {
    fn elements(&self, list: List, rows: Range<usize>) -> Result<Vec<u8>> {
        let index = match list {
            List::Generators => 0,
            List::Input(j) => 1 + j,
            List::Output(j) => 3 + j,
            List::Permutation => 5,
            List::Chain => 6,
            List::ChainCommitments => 7,
        };
        Ok(self.elements[index][rows.start * self.width..rows.end * self.width].to_vec())
    }

    fn scalars(&self, list: Scalars, rows: Range<usize>) -> Result<Numbers> {
        Ok(self.scalars[list as usize].slice(rows))
    }

    fn challenge(&self) -> Result<BigUint> {
        Ok(self.v.clone())
    }
}

impl<'a> Shuffling<'a> {
    pub fn new(session: &'a Session, tools: &Tools, roster: &'a Roster, rows: usize) -> Result<Self> {
        let generators = tools.derive(&[hash("shuffle generators", &[&roster.digest])], rows)?;
        Ok(Self { session, roster, rows, keys: [roster.rules.group.generator(), roster.joint.clone()], generators })
    }

    /// The body, which must pass [`Shuffling::verify`] before it is released, and the new pile's columns.
    pub fn create(&self, pile: &Pile, randomness: &mut Randomness) -> Result<(Vec<u8>, [Vec<u8>; 2])> {
        let (rules, generators) = (&self.roster.rules, &self.generators[..]);
        let (keys, inputs, start) = (&self.keys[..], &pile.columns[..], rules.at(generators, 0));
        let task = Task { group: &rules.group, keys, inputs, generators, start, blinding_bits: BLINDING_BITS };
        let mut hashes = Hashes { digest: pile.digest, rows: self.rows };
        let done = shuffle::shuffle(self.session, task, &mut hashes, randomness)?;
        let mut body =
            [&pile.digest[..], &done.outputs.concat(), &done.permutation, &joined(&done.commitments)].concat();
        for reply in
            [&done.k_b, &done.k_e, &done.k_a, &done.k_c, &done.k_d, &done.k_f].into_iter().flat_map(Numbers::iter)
        {
            body.extend(&reply[reply.len() - rules.scalar_bytes..]);
        }
        Ok((body, done.outputs.try_into().expect("a ciphertext has two columns")))
    }

    pub fn verify(&self, pile: &Pile, message: &Signed) -> Step<Pile> {
        let (rules, n) = (&self.roster.rules, self.rows);
        let (width, scalar_bytes, halt) =
            (rules.key_bytes, rules.scalar_bytes, |what| Halt::Faults(vec![message.fault(what)]));
        let mut body = message.after(&pile.digest)?;
        if body.len() != (5 * n + 5) * width + (2 * n + 4) * scalar_bytes {
            return Err(halt("has the wrong length"));
        }
        let mut hashes = Hashes { digest: pile.digest, rows: n };
        let e = hashes.e(&body[..3 * n * width]);
        let v = scalar(&challenge(&hashes.digest, &body[3 * n * width..(5 * n + 5) * width]));
        let [first, second, u, chain, links] = [n * width; 5].map(|bytes| take(&mut body, bytes));
        let [a, c, d, f_0, f_1] = [width; 5].map(|bytes| take(&mut body, bytes));
        let [k_b, k_e] = [n * scalar_bytes; 2].map(|bytes| Numbers::new(scalar_bytes, take(&mut body, bytes).to_vec()));
        let [k_a, k_c, k_d, k_f] = [scalar_bytes; 4].map(|bytes| take(&mut body, bytes));

        let answer = |commitment: &[u8], reply| Answer { commitment: commitment.to_vec(), reply: scalar(reply) };
        let start = rules.at(&self.generators, 0).to_vec();
        let claim = Claim {
            group: &rules.group,
            rows: n,
            scope: format!("{}'s shuffle", message.header.party()),
            a: answer(a, k_a),
            permutation: Some(Closing { start, c: answer(c, k_c), d: answer(d, k_d) }),
            columns: self.keys.iter().cloned().zip([f_0, f_1].map(|f| answer(f, k_f))).collect(),
            inputs: Inputs::Members,
        };
        let elements = [&self.generators[..], &pile.columns[0], &pile.columns[1], first, second, u, chain, links];
        let (proof, any) = (Proof { width, elements, scalars: [e, k_b, k_e], v }, CheckId(0));
        let checks = Checks { members: any, range: any, a: any, b: any, c: any, d: any, f: any };
        match shuffle::verify(self.session, &claim, &proof, (checks, &"".into()), &mut |_| Ok(()))?.holds {
            true => Ok(Pile { digest: message.digest, columns: [first.to_vec(), second.to_vec()] }),
            false => Err(halt("has a false proof")),
        }
    }
}
