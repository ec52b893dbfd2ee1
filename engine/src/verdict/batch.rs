//! Judges many claims at once.
//!
//! Each equation gets a secret 128-bit weight ρ, drawn after the batch is fixed, and one big sum must vanish:
//!
//! ```text
//! Σ ρ·(T + c·V − s·P) = O
//! ```
//!
//! A fold hands its coefficient down to its elements, and each element is one term however many equations have it. All
//! are members of a group of prime order, so a false equation hides with probability at most 2^−128. A failed batch is
//! bisected, and each culprit is confirmed alone.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use proofmill_kernels::{Row, Term, bisect, planes_cost, power_cost, secret_numbers};
use rayon::prelude::*;

use super::claim::{Claim, Known, Run, words};
use super::court::Court;
use super::policy::{Rules, Space};
use crate::Result;
use crate::job::Worker;
use crate::statement::{Method, number};

/// So many equations are evaluated alone at a time, which bounds the memory.
const EXACT_EQUATIONS: usize = 1 << 13;

/// The first thing that is wrong with a claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// An element is no member, or a number is not below the order.
    Malformed,
    Equation(usize),
}

pub struct Judged {
    pub flaws: Vec<Option<Flaw>>,
    /// That of the ciphertexts, with the row at which each claim's elements start.
    court: Court,
    starts: Vec<usize>,
}

impl Judged {
    /// The sum, place by place, of the first elements that these claims have in the ciphertexts' space.
    pub fn add_vectors(&self, claims: &[usize], length: usize) -> Result<Vec<u8>> {
        self.court.add_vectors(&Vec::from_iter(claims.iter().map(|&claim| self.starts[claim])), length)
    }
}

pub fn judge(worker: &Worker, rules: &Rules, known: &Known, claims: &[&Claim]) -> Result<Judged> {
    let mut flaws = Vec::from_iter(claims.iter().map(|claim| claim.is_malformed.then_some(Flaw::Malformed)));
    let mut batches = Vec::new();
    for space in [Space::Keys].into_iter().chain(Some(rules.space()).filter(|&space| space != Space::Keys)) {
        let (width, known) = (rules.width(space), &known.0.0[space as usize]);
        let own = Vec::from_iter(claims.iter().map(|claim| &claim.elements.0[space as usize][..]));
        let ends = own.iter().scan(0, |end, own| {
            *end += own.len() / width;
            Some(*end)
        });
        let starts = Vec::from_iter([0].into_iter().chain(ends));
        let (court, outsiders) = Court::open(worker, rules, space, &own.concat(), known)?;
        for row in outsiders {
            flaws[starts.partition_point(|&start| start <= row) - 1] = Some(Flaw::Malformed);
        }
        batches.push(Batch { rules, space, claims, known: known.len() / width, court, starts });
    }
    for batch in &batches {
        for Item { claim, equation, .. } in batch.failures(&flaws, worker.method())? {
            let found = Flaw::Equation(equation as usize);
            flaws[claim as usize] = Some(flaws[claim as usize].map_or(found, |flaw| flaw.min(found)));
        }
    }
    // No one is accused on a GPU's word.
    if worker.is_gpu() && flaws.iter().any(Option::is_some) {
        let accused = Vec::from_iter(claims.iter().zip(&flaws).filter_map(|(&claim, flaw)| flaw.map(|_| claim)));
        let again = judge(&worker.cpu().worker(worker.method()), rules, known, &accused)?.flaws;
        if !again.iter().eq(flaws.iter().filter(|flaw| flaw.is_some())) {
            return Err(wrong_answer("the processor did not confirm an accusation"));
        }
    }
    let Batch { court, starts, .. } = batches.pop().expect("there is a space");
    Ok(Judged { flaws, court, starts })
}

fn wrong_answer(why: &str) -> crate::Error {
    proofmill_kernels::Error::WrongAnswer(why.to_owned()).into()
}

#[derive(Clone, Copy)]
struct Item {
    claim: u32,
    equation: u32,
    /// Its terms, and its place in the bisection.
    terms: u32,
    place: u32,
    weight: [u64; 2],
}

/// The claims' equations in one space.
struct Batch<'a> {
    rules: &'a Rules,
    space: Space,
    claims: &'a [&'a Claim<'a>],
    known: usize,
    court: Court,
    starts: Vec<usize>,
}

/// A part of the big sum: some claims' elements with their coefficients, and the coefficients of the known ones.
struct Terms {
    bases: Vec<Row>,
    own: Vec<u64>,
    known: Vec<u64>,
}

impl Batch<'_> {
    /// The false equations of the claims that are not malformed.
    fn failures(&self, flaws: &[Option<Flaw>], method: Method) -> Result<Vec<Item>> {
        let (mut items, mut longest) = (Vec::new(), 0);
        for (claim, index) in self.claims.iter().zip(0..).filter(|(_, i)| flaws[*i as usize] != Some(Flaw::Malformed)) {
            for (equation, place) in claim.equations.iter().zip(0..).filter(|(it, _)| it.commitment.space == self.space)
            {
                let terms = equation.terms.iter().map(|(_, run)| run.count).sum();
                items.push(Item { claim: index, equation: place, terms, place: 0, weight: [0; 2] });
                longest = longest.max(terms as usize);
            }
        }
        if method == Method::Exact || items.is_empty() {
            return self.failures_alone(&items);
        }
        let weights = secret_numbers(items.len())?;
        items.iter_mut().zip(weights).for_each(|(item, weight)| item.weight = words(weight));
        let (whole, clean) = rayon::join(|| self.residue(&items), || self.court.clean());
        let (whole, bits) = (whole?, self.rules.ring.bits());
        if whole == clean {
            return Ok(Vec::new());
        }
        // A jammer breaks at least its long equations. In this order a few steps tell how many are broken.
        items.sort_by_key(|item| Reverse(item.terms));
        items.iter_mut().zip(0..).for_each(|(item, place)| item.place = place);
        // By first place and length. A right half's residue follows from the whole's and the left half's.
        let residues = RefCell::new(BTreeMap::from([((0, items.len()), whole.clone())]));
        let test = |part: &[Item]| {
            let (start, length, mut residues) = (part[0].place as usize, part.len(), residues.borrow_mut());
            let (&(_, known), parent) = residues.range((start, length)..).next().expect("a part is in a larger one");
            if known == length {
                return Result::Ok(parent.clone());
            }
            let left = self.residue(part)?;
            let right = self.court.rest(parent, &left, &clean);
            residues.extend([((start, length), left.clone()), ((start + length, known - length), right)]);
            Ok(left)
        };
        // However few its terms, a sum takes the time of some 40 products for each bit, as measured.
        let costs =
            |count: usize| (planes_cost(count * longest / 2, bits) + 40 * bits, count * longest * power_cost(bits));
        let sieve = self.court.sieve(|item| self.equation(item));
        let parts = bisect(&items, (whole, &clean), test, sieve.as_ref().map(|sieve| sieve as _), costs)?;
        let failures = self.failures_alone(&parts.concat())?;
        let places = HashSet::<u32>::from_iter(failures.iter().map(|item| item.place));
        match parts.iter().all(|part| part.iter().any(|item| places.contains(&item.place))) {
            true => Ok(failures),
            false => Err(wrong_answer("a batch failed although each of its equations holds")),
        }
    }

    fn residue(&self, items: &[Item]) -> Result<Vec<u8>> {
        let (ring, n) = (&self.rules.ring, self.rules.ring.words().len());
        let empty = || Terms { bases: Vec::new(), own: Vec::new(), known: vec![0; self.known * n] };
        let add_claim = |mut sum: Terms, items: &[Item]| {
            let (index, start, mut factor) = (items[0].claim as usize, sum.own.len(), vec![0; n]);
            let (claim, rows) = (self.claims[index], self.starts[index]..self.starts[index + 1]);
            sum.own.resize(start + rows.len() * n, 0);
            sum.bases.extend(rows.map(Court::own));
            for Item { equation, weight, .. } in items {
                let equation = &claim.equations[*equation as usize];
                // No other equation has this commitment.
                sum.own[start + equation.commitment.first as usize * n..][..2].copy_from_slice(weight);
                for (scalar, run) in equation.terms {
                    let column = if run.is_known { &mut sum.known[..] } else { &mut sum.own[start..] };
                    let places = &mut column[run.first as usize * n..][..run.count as usize * n];
                    let Some(fold) = claim.fold(run) else {
                        ring.multiply_add(places, claim.value(scalar), weight);
                        continue;
                    };
                    factor.fill(0);
                    ring.multiply_add(&mut factor, claim.value(scalar), weight);
                    places.chunks_exact_mut(n).zip(fold).for_each(|(place, w)| ring.multiply_add(place, &factor, w));
                }
            }
            sum
        };
        let parts = Vec::from_par_iter(items.par_chunk_by(|a, b| a.claim == b.claim).fold(empty, add_claim));
        let mut known = vec![0; self.known * n];
        known.par_chunks_mut(n).enumerate().with_min_len(256).for_each(|(row, total)| {
            parts.iter().for_each(|part| ring.multiply_add(total, &part.known[row * n..][..n], &[1, 0]));
        });
        let room = 1 + self.known + parts.iter().map(|part| part.bases.len()).sum::<usize>();
        let (mut bases, mut exponents) = (Vec::with_capacity(room), Vec::with_capacity(room * n));
        let own = parts.iter().flat_map(|part| part.bases.iter().copied().zip(part.own.chunks_exact(n)));
        own.chain((0..self.known).map(Court::known).zip(known.chunks_exact(n))).for_each(|(base, exponent)| {
            if exponent.iter().any(|&word| word != 0) {
                bases.push(base);
                exponents.extend_from_slice(exponent);
            }
        });
        self.court.sum(bases, n, exponents)
    }

    /// T, and the terms of s·P − c·V.
    fn equation(&self, item: &Item) -> (Row, Vec<Term>) {
        let (claim, start) = (self.claims[item.claim as usize], self.starts[item.claim as usize]);
        let (group, equation, mut terms) = (&self.rules.group, &claim.equations[item.equation as usize], Vec::new());
        for (scalar, run @ Run { first, is_known, .. }) in equation.terms {
            let x = group.negate(&number(claim.value(scalar)));
            let rows = (first as usize..).map(|row| if is_known { Court::known(row) } else { Court::own(start + row) });
            let weights = claim.fold(run).unwrap_or(&[[1, 0]]);
            terms.extend(rows.zip(weights).map(|(row, w)| (row.into(), &x * number(w) % group.order())));
        }
        (Court::own(start + equation.commitment.first as usize), terms)
    }

    /// Those for which s·P − c·V is not T. The answer owes nothing to chance.
    fn failures_alone(&self, items: &[Item]) -> Result<Vec<Item>> {
        let (width, mut failures) = (self.rules.width(self.space), Vec::new());
        for items in items.chunks(EXACT_EQUATIONS) {
            let values =
                self.court.evaluate(&Vec::from_par_iter(items.par_iter().map(|item| self.equation(item).1)))?;
            for (index, &item) in items.iter().enumerate() {
                let claim = self.claims[item.claim as usize];
                let row = claim.equations[item.equation as usize].commitment.first as usize;
                if values[index * width..][..width] != claim.elements.0[self.space as usize][row * width..][..width] {
                    failures.push(item);
                }
            }
        }
        Ok(failures)
    }
}
