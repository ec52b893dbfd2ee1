//! The batched membership test.
//!
//! Each element x gets a secret 128-bit weight r, and plane j is the product of the elements whose weight has bit j. If
//! some x is outside the subgroup then, whatever the other weights, at most one value of its bit j puts plane j inside
//! it. So all 128 planes pass y^q = 1 with probability at most 2^−128, in any abelian group.

use rayon::prelude::*;

use crate::evaluate::{SEVERAL_BASES, has_several_bases};
use crate::{Column, Error, Exponents, Group, Kernels, Result, Row, Term, bisect, planes_cost, rows_of};

pub const WEIGHT_BITS: usize = 128;
/// The rows that are tested together, or evaluated together. These bound the memory.
const BATCH_ROWS: usize = 1 << 20;
const EXACT_ROWS: usize = 1 << 16;

/// Numbers from the operating system's generator.
pub fn secret_numbers(count: usize) -> Result<Vec<u128>> {
    let mut bytes = vec![0; 16 * count];
    getrandom::fill(&mut bytes).map_err(|error| Error::Randomness(error.to_string()))?;
    Ok(bytes.as_chunks().0.iter().map(|&bytes| u128::from_le_bytes(bytes)).collect())
}

/// A secret power of a known element, at a secret place in a call, so that a kernel that does nothing cannot seem to
/// succeed.
pub struct Plant {
    /// Where [`Plant::element`] is among the call's sources.
    row: Row,
    weight: u128,
    place: usize,
}

impl Plant {
    /// An element outside the subgroup if there is one, and else the generator.
    pub fn element(group: &Group) -> Vec<u8> {
        group.outsider().map_or_else(|| group.generator(), |(outsider, _)| outsider)
    }

    pub fn new(row: Row) -> Result<Self> {
        let secrets = secret_numbers(2)?;
        Ok(Self { row, weight: secrets[0] | 1, place: secrets[1] as usize })
    }

    /// The bases and their weights, with the plant among them.
    pub fn among(&self, weighted: impl IntoIterator<Item = (Row, u128)>) -> (Vec<Row>, Exponents) {
        let (mut bases, mut weights): (Vec<Row>, Vec<u128>) = weighted.into_iter().unzip();
        let place = self.place % (bases.len() + 1);
        bases.insert(place, self.row);
        weights.insert(place, self.weight);
        (bases, Exponents::of_128_bits(weights))
    }

    pub(crate) fn term(&self) -> Term {
        (self.row.into(), self.weight.into())
    }

    /// The plant's share of a weighted product, from the host's arithmetic.
    pub fn power(&self, group: &Group) -> Vec<u8> {
        group.power(&Self::element(group), &self.weight.into())
    }

    /// What [`Kernels::plane_residues`] gives if all other bases are members.
    pub fn plane_residues(&self, group: &Group) -> Vec<u8> {
        let (clean, planted) =
            (group.identity(), group.outsider().map_or_else(|| group.identity(), |(_, power)| power));
        (0..WEIGHT_BITS).flat_map(|bit| if self.weight >> bit & 1 == 1 { &planted } else { &clean }).copied().collect()
    }
}

impl Kernels {
    /// The rows of a column that are outside the subgroup, in order.
    ///
    /// Each row named has failed the exact test, and one is missed with probability about 2^−128. A row that
    /// [`Kernels::decode`] refused is the identity, and so is not named.
    ///
    /// # Errors
    /// [`Error::WrongAnswer`] if the device gets a planted row wrong, or fails a batch of rows that each pass alone.
    pub fn non_members(&self, column: &Column) -> Result<Vec<usize>> {
        self.find_non_members(column, true)
    }

    /// The same, testing each row alone. The answer owes nothing to chance.
    pub fn non_members_exactly(&self, column: &Column) -> Result<Vec<usize>> {
        self.find_non_members(column, false)
    }

    /// A column of [`Plant::element`], then these members, from a device that also refuses what it must.
    pub fn decode_known(&self, members: &[u8]) -> Result<Column> {
        let (column, valid) =
            self.decode(&[&Plant::element(self.group()), members, &self.group().non_element()].concat())?;
        match valid.iter().position(|valid| !valid) == Some(1 + members.len() / self.group().element_bytes()) {
            true => Ok(column),
            false => Err(Error::WrongAnswer("a planted row was decoded wrongly".to_owned())),
        }
    }

    /// The q-th power of each plane, encoded, for a prime q. Members leave no trace in them.
    pub fn plane_residues(&self, planes: &Column) -> Result<Vec<u8>> {
        let (group, q) = (self.group(), self.group().order());
        if group.has_safe_modulus() {
            // By Euler's criterion x^q is 1 for a square, and −1 otherwise.
            let signs = [group.encode(&(group.modulus() - 1u8)), group.identity()];
            let symbol = |plane: &[u8]| signs[usize::from(group.is_square(plane))].clone();
            return Ok(self.encode(planes)?.par_chunks(group.element_bytes()).flat_map_iter(symbol).collect());
        }
        let terms: Vec<[Term; 1]> = rows_of(0, planes).map(|plane| [(plane.into(), q.clone())]).collect();
        self.evaluate(&[planes], &[], &Vec::from_iter(terms.iter().map(|terms| &terms[..])))
    }

    /// [`Kernels::evaluate`], with a secret power of [`Plant::element`], which is at `planted`, at a secret place.
    pub fn evaluate_with_plant(
        &self,
        sources: &[&Column],
        fixed: &[Vec<u8>],
        lists: &[&[Term]],
        planted: Row,
    ) -> Result<Vec<u8>> {
        if lists.is_empty() {
            return Ok(Vec::new());
        }
        let (group, mut plant) = (self.group(), Plant::new(planted)?);
        // The host's power is slow, and 64 bits are as hard to hit by accident.
        plant.weight &= u128::from(u64::MAX);
        let (place, width) = (plant.place % (lists.len() + 1), group.element_bytes());
        // Lists of several bases take another way, which gets a plant of its own.
        let (terms, power) = (vec![plant.term(); SEVERAL_BASES], plant.power(group));
        let (mut plants, mut expected) = (vec![&terms[..1]], power.clone());
        if lists.iter().any(|list| has_several_bases(list)) {
            plants.push(&terms);
            expected.extend((1..SEVERAL_BASES).fold(power.clone(), |product, _| group.multiply(&product, &power)));
        }
        let mut values = self.evaluate(sources, fixed, &[&lists[..place], &plants, &lists[place..]].concat())?;
        let complete = values.len() == (lists.len() + plants.len()) * width;
        if !complete || !values.drain(place * width..(place + plants.len()) * width).eq(expected) {
            return Err(Error::WrongAnswer("a planted row came back wrong".to_owned()));
        }
        Ok(values)
    }

    fn find_non_members(&self, column: &Column, batched: bool) -> Result<Vec<usize>> {
        let (group, mut found) = (self.group(), Vec::new());
        if group.outsider().is_none() {
            return Ok(found);
        }
        let sources = [column, &self.decode(&Plant::element(group))?.0];
        let power = group.membership_cost();
        let costs = |count| (planes_cost(count, WEIGHT_BITS) + WEIGHT_BITS * power, count * power);
        for first in (0..column.rows()).step_by(BATCH_ROWS) {
            let rows: Vec<Row> = (first..column.rows()).take(BATCH_ROWS).map(|row| Row::new(0, row)).collect();
            let (batch_cost, exact_cost) = costs(rows.len());
            // With the bisection's budget, this keeps the worst case within twice the exact method.
            if !batched || 2 * batch_cost > exact_cost {
                found.extend(self.failures(&sources, &rows)?);
                continue;
            }
            let (weights, plant) = (secret_numbers(rows.len())?, Plant::new(Row::new(1, 0))?);
            let test = |part: &[Row]| {
                let (bases, exponents) = plant.among(part.iter().map(|&x| (x, weights[x.row() - first])));
                self.plane_residues(&self.planes(&sources, &bases, &exponents)?)
            };
            let (whole, clean) = (test(&rows)?, plant.plane_residues(group));
            if whole == clean {
                continue;
            }
            for part in bisect(&rows, (whole, &clean), test, None, costs)? {
                let culprits = self.failures(&sources, part)?;
                if culprits.is_empty() {
                    return Err(Error::WrongAnswer("a batch of members failed the membership test".to_owned()));
                }
                found.extend(culprits);
            }
        }
        found.sort_unstable();
        Ok(found)
    }

    /// The same for a safe prime, by Jacobi's symbol on the host. The planted element must come back unchanged.
    fn non_squares(&self, sources: &[&Column; 2], rows: &[Row]) -> Result<Vec<usize>> {
        let (group, copies) = (self.group(), rows.iter().chain([&Row::new(1, 0)]).map(|&x| [x]).collect());
        let elements = self.encode(&self.products(sources, &copies)?)?;
        if !elements.ends_with(&Plant::element(group)) {
            return Err(Error::WrongAnswer("a planted row came back wrong".to_owned()));
        }
        let pairs = rows.par_iter().zip(elements.par_chunks(group.element_bytes()));
        Ok(pairs.filter(|(_, x)| !group.is_square(x)).map(|(row, _)| row.row()).collect())
    }

    /// The rows that fail x^(q+1) = x, which means x^q = 1, and which no constant answer satisfies.
    fn failures(&self, sources: &[&Column; 2], rows: &[Row]) -> Result<Vec<usize>> {
        let (exponent, width, mut found) = (self.group().order() + 1u8, self.group().element_bytes(), Vec::new());
        for rows in rows.chunks(EXACT_ROWS) {
            if self.group().has_safe_modulus() {
                found.extend(self.non_squares(sources, rows)?);
                continue;
            }
            let terms: Vec<[Term; 1]> = rows.iter().map(|&x| [(x.into(), exponent.clone())]).collect();
            let lists = Vec::from_iter(terms.iter().map(|terms| &terms[..]));
            let powers = self.evaluate_with_plant(sources, &[], &lists, Row::new(1, 0))?;
            let elements = self.encode(&self.products(sources, &rows.iter().map(|&x| [x]).collect())?)?;
            let fails = |&index: &usize| powers[index * width..][..width] != elements[index * width..][..width];
            found.extend((0..rows.len()).filter(fails).map(|index| rows[index].row()));
        }
        Ok(found)
    }
}
