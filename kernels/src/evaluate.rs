//! Per-row multi-exponentiation: many small products of powers, each computed exactly.

use num_bigint::BigUint;

use crate::{Column, Exponents, Kernels, Layout, Result, Row};

/// The scratch rows that one product of powers takes, roughly: half a comb.
const SCRATCH_ROWS: usize = 16;
/// A product of so many bases that are not fixed costs less by Straus's method than by a comb for each.
pub(crate) const SEVERAL_BASES: usize = 3;
/// A tile of long lists ends once it has this many terms for each list that it had room for.
const TERMS_IN_A_LIST: usize = 4;
const COMMON_POWER_STEPS: usize = 1 << 22;

/// What a term raises to a power.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    /// One of the call's fixed bases, by index.
    Fixed(usize),
    /// A row of one of the call's source columns.
    Row(Row),
}

impl From<Row> for Base {
    fn from(row: Row) -> Self {
        Base::Row(row)
    }
}

/// base^exponent. The exponent of a fixed base is no wider than the group's order.
pub type Term = (Base, BigUint);

impl Kernels {
    /// The encoding of ∏ base^exponent for each list of terms.
    ///
    /// A fixed base gets a table that is kept for later calls, so a group should have only a few. Neighbouring lists
    /// with a base in common share its squarings, and so do several bases in one list.
    pub fn evaluate(&self, sources: &[&Column], fixed: &[Vec<u8>], lists: &[&[Term]]) -> Result<Vec<u8>> {
        let mut encoded = Vec::with_capacity(lists.len() * self.group().element_bytes());
        let room = (self.tile_rows() / SCRATCH_ROWS).max(512);
        let mut rest = lists;
        while !rest.is_empty() {
            let terms =
                rest.iter().take(room).scan(0, |before, list| Some(std::mem::replace(before, *before + list.len())));
            let size = terms.take_while(|&before| before < room * TERMS_IN_A_LIST).count();
            let last = (size - 1..(2 * size).min(rest.len() - 1)).find(|&i| !share_a_row(rest[i], rest[i + 1]));
            let tile = rest.split_off(..last.map_or(rest.len().min(2 * size), |last| last + 1)).expect("within bounds");
            encoded.extend(self.encode(&self.evaluate_tile(sources, fixed, tile)?)?);
        }
        Ok(encoded)
    }

    /// Each row to the same power, by the binary method: the quickest way for a small exponent.
    pub fn common_power(&self, column: &Column, exponent: &BigUint) -> Result<Column> {
        let bits: Vec<bool> = (0..exponent.bits()).rev().map(|bit| exponent.bit(bit)).collect();
        let chain = |row| bits.iter().map(move |&bit| if bit { Row::new(0, row) } else { Row::IDENTITY });
        let size = (COMMON_POWER_STEPS / bits.len().max(1)).max(1);
        let tile = |first| self.chains(&[column], &(first..column.rows()).take(size).map(chain).collect(), 1);
        self.concatenate((0..column.rows()).step_by(size).map(tile).collect::<Result<_>>()?)
    }

    fn evaluate_tile(&self, sources: &[&Column], fixed: &[Vec<u8>], lists: &[&[Term]]) -> Result<Column> {
        // One column of powers for each fixed base, one for lone other bases, and a last one for products of several.
        let bits = self.group().order().bits() as usize;
        let widest = lists.iter().copied().flatten().map(|(_, exponent)| exponent.bits() as usize).fold(1, usize::max);
        let mut exponents = vec![Exponents::new(bits); fixed.len()];
        exponents.extend([Exponents::new(widest), Exponents::new(widest)]);
        let (lone, several) = (fixed.len(), fixed.len() + 1);
        let (mut bases, mut ends, mut factors) = ([Vec::new(), Vec::new()], Vec::new(), Layout::default());
        for terms in lists {
            let has_several = has_several_bases(terms);
            let product = has_several.then(|| Row::new(several, ends.len()));
            let powers = terms.iter().filter(|(_, exponent)| exponent.bits() > 0).filter_map(|(base, exponent)| {
                let column = match *base {
                    Base::Fixed(index) => {
                        assert!(index < fixed.len(), "there is no fixed base {index}");
                        index
                    }
                    Base::Row(row) => {
                        bases[usize::from(has_several)].push(row);
                        if has_several { several } else { lone }
                    }
                };
                exponents[column].push(exponent);
                (column != several).then(|| Row::new(column, exponents[column].rows() - 1))
            });
            factors.push(powers.chain(product));
            ends.extend(has_several.then_some(bases[1].len()));
        }
        // A last column that is empty would only cost a call.
        exponents.truncate(several + usize::from(!ends.is_empty()));
        let powers = exponents.iter().enumerate().map(|(column, exponents)| match fixed.get(column) {
            Some(base) if exponents.rows() > 0 => self.fixed_powers(base, exponents),
            Some(_) => self.concatenate(Vec::new()),
            None if column == lone => self.powers(sources, &bases[0], exponents),
            None => self.short_products(sources, &bases[1], exponents, &ends),
        });
        let powers: Vec<Column> = powers.collect::<Result<_>>()?;
        self.products(&powers.iter().collect::<Vec<_>>(), &factors)
    }
}

pub(crate) fn has_several_bases(terms: &[Term]) -> bool {
    terms.iter().filter(|(base, _)| matches!(base, Base::Row(_))).count() >= SEVERAL_BASES
}

fn share_a_row(a: &[Term], b: &[Term]) -> bool {
    a.iter().any(|(base, _)| matches!(base, Base::Row(_)) && b.iter().any(|(other, _)| other == base))
}
