//! Test elections with one question, "1 of n", and one trustee. It runs in variable time: its keys protect no one.
//!
//! It knows the private key x, so every element is one power of g from a table. A branch for the value j, in a proof
//! about a ciphertext of m with nonce k, has A = g^a and B = g^(x·a + c·(m − j)), and the response r = a − c·k.

use std::collections::HashSet;

use num_bigint::BigUint;
use proofmill_kernels::{Exponents, Kernels};
use rand::rngs::ChaCha20Rng;
use rand::{Rng, RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Deserialize;

use crate::job::Monitor;
use crate::statement::scalar;
use crate::{Error, Recipe, Result};

const MAX_OPTIONS: usize = 1000;
/// A thread makes ballots with about so many bytes of elements at a time, and so many such pieces are written at once.
const PIECE_BYTES: usize = 512 << 10;
const PIECES: usize = 32;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    options: usize,
    /// How many ballots replace an earlier one.
    revotes: u64,
}

impl Default for Shape {
    fn default() -> Self {
        Self { options: 5, revotes: 0 }
    }
}

pub struct Prover<'a> {
    kernels: &'a Kernels,
    pub options: usize,
    /// Ballot i is that of voter i modulo this.
    pub voters: u64,
    count: u64,
    faulty: HashSet<u64>,
    seed: [u8; 32],
    secret: BigUint,
}

/// A proof that waits for its challenge.
pub struct Draft {
    nonce: BigUint,
    /// The a and c of each branch, and the true one.
    branches: Vec<(BigUint, BigUint)>,
    real: usize,
    is_broken: bool,
}

impl Draft {
    pub fn commitments(&self) -> usize {
        2 * self.branches.len()
    }
}

/// A ballot's secrets.
pub struct Vote {
    pub index: u64,
    pub is_faulty: bool,
    choice: usize,
    /// One for each option, then the one for their sum.
    pub proofs: Vec<Draft>,
    /// For a signature.
    pub spare: BigUint,
}

/// The trustee's part for one option.
pub struct Opening {
    pub count: u64,
    /// α, β, the factor α^x, and the commitments g^w and α^w.
    pub elements: Vec<u8>,
    pub nonce: BigUint,
}

impl<'a> Prover<'a> {
    pub fn new(kernels: &'a Kernels, recipe: &Recipe, max_voters: u64) -> Result<Self> {
        let (Shape { options, revotes }, count, mut rng) = (recipe.shape()?, recipe.count, recipe.rng());
        if !(1..=MAX_OPTIONS).contains(&options) || revotes >= count {
            return Err(Error::Usage(format!(
                "there must be 1 to {MAX_OPTIONS} options, and more ballots than revotes"
            )));
        }
        if count - revotes > max_voters || count > 10 * max_voters {
            return Err(Error::Usage(format!(
                "there may be at most {max_voters} voters, and ten times as many ballots"
            )));
        }
        let faulty = rand::seq::index::sample(&mut rng, count as usize, recipe.faults as usize);
        let (faulty, seed) = (faulty.iter().map(|index| index as u64).collect(), rng.random());
        let prover = Self { kernels, options, voters: count - revotes, count, faulty, seed, secret: BigUint::ZERO };
        Ok(Self { secret: prover.draw(&mut rng), ..prover })
    }

    fn order(&self) -> &BigUint {
        self.kernels.group().order()
    }

    /// A generator of its own for each purpose and index. Purposes from 2 on are the caller's.
    pub fn rng(&self, purpose: u8, index: u64) -> ChaCha20Rng {
        let mut rng = ChaCha20Rng::from_seed(self.seed);
        rng.set_stream(u64::from(purpose) << 56 | index);
        rng
    }

    pub fn draw(&self, rng: &mut ChaCha20Rng) -> BigUint {
        let bytes = &mut [0; 528][..self.order().bits() as usize / 8 + 16];
        rng.fill_bytes(bytes);
        scalar(bytes) % self.order()
    }

    /// g to each of these exponents, which are below q.
    pub fn powers<'e>(&self, exponents: impl IntoIterator<Item = &'e BigUint>) -> Result<Vec<u8>> {
        let exponents = Exponents::of(self.order().bits() as usize, exponents);
        Ok(self.kernels.encode(&self.kernels.fixed_powers(&self.kernels.group().generator(), &exponents)?)?)
    }

    pub fn secret(&self) -> &BigUint {
        &self.secret
    }

    /// nonce − c·secret.
    pub fn respond(&self, nonce: &BigUint, c: &BigUint, secret: &BigUint) -> BigUint {
        (nonce + self.kernels.group().negate(c) * secret) % self.order()
    }

    /// The challenge and response of each branch, for challenges that must add up to `challenge`.
    pub fn answer(&self, draft: &Draft, challenge: &BigUint) -> Vec<[BigUint; 2]> {
        let others: BigUint = draft.branches.iter().map(|(_, c)| c).sum();
        let real = (challenge + self.kernels.group().negate(&others)) % self.order();
        let branch = |(index, (a, c)): (usize, &(BigUint, BigUint))| match index == draft.real {
            true => [real.clone(), self.respond(&(a + u8::from(draft.is_broken)), &real, &draft.nonce)],
            false => [c.clone(), self.respond(a, c, &draft.nonce)],
        };
        draft.branches.iter().enumerate().map(branch).collect()
    }

    /// Also appends the logarithms of the elements that come with it.
    fn vote(&self, index: u64, logarithms: &mut Vec<BigUint>) -> Vote {
        let (rng, q, x) = (&mut self.rng(0, index), self.order(), &self.secret);
        let (choice, broken) = (rng.random_range(..self.options), rng.random_range(..=self.options));
        let mut nonces = Vec::from_iter((0..self.options).map(|_| self.draw(rng)));
        for (option, k) in nonces.iter().enumerate() {
            logarithms.extend([k.clone(), (x * k + u8::from(option == choice)) % q]);
        }
        let total = nonces.iter().sum::<BigUint>() % q;
        logarithms.extend([total.clone(), (x * &total + 1u8) % q]);
        nonces.push(total);
        let is_faulty = self.faulty.contains(&index);
        let draft = |(proof, nonce): (usize, BigUint)| {
            let (values, real) = if proof < self.options { (2, usize::from(proof == choice)) } else { (1, 0) };
            let branch = |j: usize| {
                let (a, c) = (self.draw(rng), if j == real { BigUint::ZERO } else { self.draw(rng) });
                logarithms.extend([a.clone(), (x * &a + if j < real { c.clone() } else { q - &c }) % q]);
                (a, c)
            };
            Draft { nonce, branches: (0..values).map(branch).collect(), real, is_broken: is_faulty && proof == broken }
        };
        let proofs = nonces.into_iter().enumerate().map(draft).collect();
        let spare = self.draw(rng);
        logarithms.push(spare.clone());
        Vote { index, is_faulty, choice, proofs, spare }
    }

    /// The number of elements that come with a vote.
    pub fn elements(&self) -> usize {
        6 * self.options + 5
    }

    /// Makes all ballots, and returns the opened tally. `spell` gets each vote with its elements: the halves, those
    /// of their product, A and B of every branch, and g^spare. `write` gets what it makes of them, in order, while the next are being made.
    pub fn cast<T: Send>(
        &self,
        monitor: &Monitor,
        spell: impl Fn(&Vote, &[u8]) -> T + Sync,
        mut write: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Vec<Opening>> {
        monitor.begin("generating", "ballots");
        let bytes = self.elements() * self.kernels.group().element_bytes();
        let (size, none) = (PIECE_BYTES.div_ceil(bytes), || vec![(0, BigUint::ZERO); self.options]);
        let piece = |&first: &u64| {
            let (mut logarithms, mut totals) = (Vec::new(), none());
            let votes = Vec::from_iter((first..self.count).take(size).map(|index| self.vote(index, &mut logarithms)));
            for vote in votes.iter().filter(|vote| vote.index + self.voters >= self.count) {
                totals[vote.choice].0 += 1;
                totals.iter_mut().zip(&vote.proofs).for_each(|((_, nonce), proof)| *nonce += &proof.nonce);
            }
            let elements = self.powers(&logarithms)?;
            Ok((Vec::from_iter(votes.iter().zip(elements.chunks(bytes)).map(|(vote, it)| spell(vote, it))), totals))
        };
        let (firsts, mut totals, mut ready) = (Vec::from_iter((0..self.count).step_by(size)), none(), Vec::new());
        for firsts in firsts.chunks(PIECES) {
            let make = || firsts.par_iter().map(piece).collect::<Result<Vec<_>>>();
            let (made, written) = rayon::join(make, || ready.drain(..).try_for_each(&mut write));
            for (ballots, part) in written.and(made)? {
                ready.extend(ballots);
                for (total, (count, nonce)) in totals.iter_mut().zip(part) {
                    *total = (total.0 + count, (&total.1 + nonce) % self.order());
                }
            }
            monitor.advance(ready.len() as u64, (firsts[0] + ready.len() as u64) as f64 / self.count as f64);
        }
        ready.into_iter().try_for_each(write)?;
        let open = |(option, (count, k)): (usize, (u64, BigUint))| {
            let (nonce, q, xk) = (self.draw(&mut self.rng(1, option as u64)), self.order(), &self.secret * &k);
            let elements = self.powers([&k, &((&xk + count) % q), &(xk % q), &nonce, &(&nonce * &k % q)])?;
            Ok(Opening { count, elements, nonce })
        };
        totals.into_iter().enumerate().map(open).collect()
    }
}
