//! Equations as data: columns of elements from outside, and equations x = ∏ base^exponent over their rows.
//!
//! A Sigma proof that states its commitment gives an equation to *check*; one that states only challenge and response
//! gives one to *solve*, and the hash then decides. Every element is tested for membership, and an equation is only
//! judged once its bases have passed. The [`Outcome`] does not depend on the [`Method`].

mod batch;
mod blame;
mod exact;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

use arrow_array::{Array, FixedSizeBinaryArray};
use num_bigint::BigUint;
pub use proofmill_kernels::{Base, Layout, Row, Term};
use proofmill_kernels::{Column, Group, Kernels};
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// One weighted check for many rows, then bisection, wherever that is cheaper.
    Batched,
    /// Every element and equation alone.
    Exact,
}

impl Method {
    /// An order of fewer bits than the weights would weaken them.
    pub fn for_group(self, group: &Group) -> Self {
        if group.order().bits() > 128 { self } else { Method::Exact }
    }
}

/// An element that has passed the membership test.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Member(Vec<u8>);

impl Member {
    pub fn new(group: &Group, element: &[u8]) -> Option<Self> {
        (element.len() == group.element_bytes() && group.contains(element)).then(|| Self(element.to_vec()))
    }

    pub fn generator(group: &Group) -> Self {
        Self(group.generator())
    }
}

/// A column of a [`Statement`].
#[derive(Debug, Clone, Copy)]
pub struct Elements(usize);

impl Elements {
    pub fn at(self, row: usize) -> Row {
        Row::new(self.0, row)
    }
}

/// An equation of a [`Statement`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EquationId(usize);

impl EquationId {
    /// The equation that was added `count` places later.
    pub fn plus(self, count: usize) -> Self {
        Self(self.0 + count)
    }
}

enum Input {
    /// The elements given one at a time.
    Loose,
    Stated(FixedSizeBinaryArray),
    Products(Layout),
}

struct Equation {
    left: Option<Row>,
    terms: Range<usize>,
}

pub struct Statement<'g> {
    group: &'g Group,
    /// Weights are sound only in a group of prime order, which only the protocol can vouch for.
    prime_order: bool,
    inputs: Vec<Input>,
    loose: Vec<u8>,
    fixed: Vec<Vec<u8>>,
    equations: Vec<Equation>,
    terms: Vec<Term>,
}

impl<'g> Statement<'g> {
    /// Unless the group's order is known to be prime, the statement is always judged exactly.
    pub fn new(group: &'g Group, prime_order: bool) -> Self {
        let (loose, fixed, equations, terms) = Default::default();
        Self { group, prime_order, inputs: vec![Input::Loose], loose, fixed, equations, terms }
    }

    pub fn group(&self) -> &'g Group {
        self.group
    }

    /// A base that most equations have, such as the generator. It gets a table.
    pub fn fixed(&mut self, member: &Member) -> Base {
        self.fixed.push(member.0.clone());
        Base::Fixed(self.fixed.len() - 1)
    }

    /// A column of elements from outside, without a copy. A null is not a member.
    pub fn elements(&mut self, column: &FixedSizeBinaryArray) -> Elements {
        assert_eq!(column.value_length() as usize, self.group.element_bytes(), "the column has the wrong width");
        self.add(Input::Stated(column.clone()))
    }

    /// One element from outside.
    pub fn element(&mut self, element: &[u8]) -> Row {
        assert_eq!(element.len(), self.group.element_bytes(), "the element has the wrong width");
        self.loose.extend(element);
        Row::new(0, self.loose.len() / element.len() - 1)
    }

    /// A column with the product of each chain of earlier rows. It counts as a member if all its factors are, and a
    /// factor that is out of range counts as 1.
    pub fn products(&mut self, factors: Layout) -> Elements {
        self.add(Input::Products(factors))
    }

    fn add(&mut self, input: Input) -> Elements {
        self.inputs.push(input);
        Elements(self.inputs.len() - 1)
    }

    /// left = ∏ base^exponent, to be checked; or, with no left side, to be solved. Exponents are taken modulo q.
    pub fn equation(&mut self, left: Option<Row>, terms: impl IntoIterator<Item = Term>) -> EquationId {
        let (start, q) = (self.terms.len(), self.group.order());
        self.terms.extend(terms.into_iter().map(|(base, x)| (base, if x < *q { x } else { x % q })));
        self.equations.push(Equation { left, terms: start..self.terms.len() });
        EquationId(self.equations.len() - 1)
    }

    /// The id that the next equation will get.
    pub fn next_equation(&self) -> EquationId {
        EquationId(self.equations.len())
    }

    fn terms_of(&self, equation: usize) -> &[Term] {
        &self.terms[self.equations[equation].terms.clone()]
    }

    /// The outcome, or nothing if a batch failed although each of its rows is right, which only a fault can cause.
    pub fn judge(&self, kernels: &Kernels, method: Method) -> Result<Option<Outcome<'_>>> {
        assert_eq!(kernels.group(), self.group, "the kernels are for another group");
        let mut court = Court::new(self, kernels)?;
        let (elements, equations) = (court.untested(), court.checkable());
        if method.for_group(self.group) == Method::Batched && self.prime_order {
            if !court.judge_in_batches(&elements, &equations)? {
                return Ok(None);
            }
        } else {
            court.test_members(&elements)?;
            court.check_equations(&court.checkable())?;
        }
        court.solve()?;
        Ok(Some(court.outcome))
    }
}

/// What became of each element and equation.
pub struct Outcome<'s> {
    statement: &'s Statement<'s>,
    /// By column and row. While the statement is being judged: not yet shown to be outside the group.
    member: Vec<Vec<bool>>,
    /// The encoded rows of each column of products.
    products: Vec<Vec<u8>>,
    rulings: Vec<Ruling>,
    solutions: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ruling {
    Open,
    Holds,
    Fails,
    /// With its place among the solutions.
    Solved(usize),
}

impl Outcome<'_> {
    pub fn is_member(&self, row: Row) -> bool {
        match &self.statement.inputs[row.source()] {
            Input::Products(factors) => factors.chain(row.row()).iter().all(|&factor| self.is_member(factor)),
            _ => self.member[row.source()][row.row()],
        }
    }

    /// The encoding of an element, whether a member or not.
    pub fn value(&self, row: Row) -> &[u8] {
        let width = self.statement.group.element_bytes();
        match &self.statement.inputs[row.source()] {
            Input::Loose => &self.statement.loose[row.row() * width..][..width],
            Input::Stated(column) => column.value(row.row()),
            Input::Products(_) => &self.products[row.source()][row.row() * width..][..width],
        }
    }

    /// Whether the equation is true, or nothing if one of its bases is not a member. A solved equation is true.
    pub fn holds(&self, equation: EquationId) -> Option<bool> {
        // A product of members is a member, so an equation whose left side is not one is false.
        let proven = matches!(self.rulings[equation.0], Ruling::Holds | Ruling::Solved(_));
        self.bases_are_members(equation.0).then_some(self.left_is_member(equation) && proven)
    }

    /// The same, but nothing if the left side is not a member either: for when another check reports that.
    pub fn holds_among_members(&self, equation: EquationId) -> Option<bool> {
        self.holds(equation).filter(|_| self.left_is_member(equation))
    }

    /// Whether the left side is a member, if it was stated.
    pub fn left_is_member(&self, equation: EquationId) -> bool {
        self.statement.equations[equation.0].left.is_none_or(|left| self.is_member(left))
    }

    /// The left side as it was stated, or else as it was solved, which needs bases that are members.
    pub fn left(&self, equation: EquationId) -> Option<&[u8]> {
        let width = self.statement.group.element_bytes();
        match (self.statement.equations[equation.0].left, self.rulings[equation.0]) {
            (Some(left), _) => Some(self.value(left)),
            (None, Ruling::Solved(index)) => Some(&self.solutions[index * width..][..width]),
            (None, _) => None,
        }
    }

    fn bases_are_members(&self, equation: usize) -> bool {
        let is_member = |(base, _): &Term| if let Base::Row(row) = base { self.is_member(*row) } else { true };
        self.statement.terms_of(equation).iter().all(is_member)
    }
}

/// A statement on a device, while it is being judged.
struct Court<'s, 'k> {
    statement: &'s Statement<'s>,
    kernels: &'k Kernels,
    /// The statement's columns, then one with the planted element and the fixed bases.
    columns: Vec<Column>,
    outcome: Outcome<'s>,
}

impl<'s, 'k> Court<'s, 'k> {
    fn new(statement: &'s Statement<'s>, kernels: &'k Kernels) -> Result<Self> {
        let (mut columns, mut member, mut products) = (Vec::new(), Vec::new(), Vec::new());
        for input in &statement.inputs {
            let (column, in_range) = match input {
                Input::Loose => kernels.decode(&statement.loose)?,
                Input::Stated(array) if array.null_count() == array.len() => {
                    (kernels.decode(&[])?.0, vec![false; array.len()])
                }
                Input::Stated(array) => {
                    let (column, mut in_range) = kernels.decode(array.value_data())?;
                    in_range.iter_mut().enumerate().for_each(|(row, in_range)| *in_range &= array.is_valid(row));
                    (column, in_range)
                }
                Input::Products(factors) => (kernels.products(&Vec::from_iter(&columns), factors)?, Vec::new()),
            };
            products.push(if let Input::Products(_) = input { kernels.encode(&column)? } else { Vec::new() });
            columns.push(column);
            member.push(in_range);
        }
        columns.push(kernels.decode_known(&statement.fixed.concat())?);
        let rulings = vec![Ruling::Open; statement.equations.len()];
        let outcome = Outcome { statement, member, products, rulings, solutions: Vec::new() };
        Ok(Self { statement, kernels, columns, outcome })
    }

    fn sources(&self) -> Vec<&Column> {
        self.columns.iter().collect()
    }

    /// The [`proofmill_kernels::Plant::element`]. Each call to the device includes a secret power of it, whose value the host
    /// knows, so that a kernel that does nothing cannot seem to succeed.
    fn planted(&self) -> Row {
        Row::new(self.columns.len() - 1, 0)
    }

    fn fixed_row(&self, index: usize) -> Row {
        Row::new(self.columns.len() - 1, 1 + index)
    }

    /// The elements from outside that decode, unless that alone makes them members.
    fn untested(&self) -> Vec<Row> {
        if self.statement.group.outsider().is_none() {
            return Vec::new();
        }
        let columns = self.outcome.member.iter().enumerate();
        columns
            .flat_map(|(source, rows)| (0..rows.len()).filter(|&row| rows[row]).map(move |row| Row::new(source, row)))
            .collect()
    }

    /// The equations with a left side, none of whose elements is known to be outside the group.
    fn checkable(&self) -> Vec<usize> {
        let checkable = |&equation: &usize| {
            self.statement.equations[equation].left.is_some_and(|left| self.outcome.is_member(left))
                && self.outcome.bases_are_members(equation)
        };
        (0..self.statement.equations.len()).filter(checkable).collect()
    }
}

/// A big-endian scalar as an exponent. [`BigUint::from_bytes_be`] goes a byte at a time.
pub fn scalar(bytes: &[u8]) -> BigUint {
    let (top, whole) = bytes.as_rchunks();
    let top = top.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
    BigUint::new(whole.iter().rev().map(|&word| u32::from_be_bytes(word)).chain([top]).collect())
}

/// The number with these words, the lowest first.
pub fn number(words: &[u64]) -> BigUint {
    BigUint::new(words.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]).collect())
}
