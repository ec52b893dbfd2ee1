//! What elections with exponential ElGamal share: ballots as columns, proofs that a ciphertext holds one of a few
//! values, the tally over the ballots that count, and test ballots.
//!
//! A ciphertext of m under the key y is (α, β) = (g^k, y^k·g^m). A ballot's *halves* are α and β of each of its own.

pub mod prover;
pub mod sheet;
pub mod urn;

use arrow_array::FixedSizeBinaryArray;
use num_bigint::BigUint;
use proofmill_kernels::Group;
use serde_bytes::ByteBuf;

use crate::statement::{Base, Elements, Layout, Outcome, Row, Statement, Term};

/// One of a ballot's ciphertexts, or one of the products of them that its proofs are about.
#[derive(Debug, Clone, Copy)]
pub enum Ciphertext {
    Choice(usize),
    Sum(usize),
}

/// The same for every ballot of an election.
pub struct Shape<'a> {
    /// The halves come first among a ballot's elements.
    pub halves: usize,
    pub elements: usize,
    /// The choices in each [`Ciphertext::Sum`].
    pub sums: &'a [Vec<usize>],
}

/// Ballots of one shape within a statement.
pub struct Columns<'a> {
    shape: Shape<'a>,
    elements: Elements,
    sums: Elements,
    /// The product of each half over all ballots.
    totals: Elements,
}

impl<'a> Columns<'a> {
    pub fn new(statement: &mut Statement, shape: Shape<'a>, ballots: &[&[u8]]) -> Self {
        let width = statement.group().element_bytes() as i32;
        let elements = statement.elements(&FixedSizeBinaryArray::new(width, ballots.concat().into(), None));
        let at = |ballot: usize, place: usize| elements.at(ballot * shape.elements + place);
        let mut sums = Layout::default();
        for (ballot, choices) in (0..ballots.len()).flat_map(|ballot| shape.sums.iter().map(move |sum| (ballot, sum))) {
            (0..2).for_each(|half| _ = sums.push(choices.iter().map(|choice| at(ballot, 2 * choice + half))));
        }
        let totals = (0..shape.halves).map(|half| (0..ballots.len()).map(move |ballot| at(ballot, half))).collect();
        Self { elements, sums: statement.products(sums), totals: statement.products(totals), shape }
    }

    pub fn element(&self, ballot: usize, place: usize) -> Row {
        self.elements.at(ballot * self.shape.elements + place)
    }

    pub fn ciphertext(&self, ballot: usize, ciphertext: Ciphertext) -> [Row; 2] {
        [0, 1].map(|half| match ciphertext {
            Ciphertext::Choice(choice) => self.element(ballot, 2 * choice + half),
            Ciphertext::Sum(sum) => self.sums.at(2 * (ballot * self.shape.sums.len() + sum) + half),
        })
    }

    /// The places of a ballot's elements that are outside the group.
    pub fn outsiders(&self, outcome: &Outcome, ballot: usize) -> impl Iterator<Item = usize> {
        (0..self.shape.elements).filter(move |&place| !outcome.is_member(self.element(ballot, place)))
    }

    /// The halves of the product of all ballots, unless one of theirs is outside the group.
    pub fn product(&self, outcome: &Outcome) -> Option<ByteBuf> {
        let totals = (0..self.shape.halves).map(|half| self.totals.at(half));
        let values = totals.map(|row| outcome.is_member(row).then(|| outcome.value(row)));
        Some(values.collect::<Option<Vec<_>>>()?.concat().into())
    }
}

/// The right sides of A = g^r·α^c and B = y^r·(β/g^m)^c: the commitments of a proof that (α, β) holds m.
pub fn branch(
    group: &Group,
    [g, y]: [Base; 2],
    [alpha, beta]: [Row; 2],
    m: u32,
    (c, r): (&BigUint, &BigUint),
) -> (impl Iterator<Item = Term> + use<>, impl Iterator<Item = Term> + use<>) {
    let shift = (m > 0).then(|| (g, group.negate(c) * m));
    let (a, b) = ([(g, r.clone()), (alpha.into(), c.clone())], [(y, r.clone()), (beta.into(), c.clone())]);
    (a.into_iter(), b.into_iter().chain(shift))
}

/// "α of choice 3", counting from 1, for a place among the halves.
pub fn half_name(place: usize) -> String {
    format!("{} of choice {}", ["α", "β"][place % 2], place / 2 + 1)
}

/// A constant, from its decimal digits.
pub fn constant(digits: &str) -> BigUint {
    digits.parse().expect("the constant is decimal")
}
