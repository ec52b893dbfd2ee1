//! Powers with secret exponents.

use rayon::prelude::*;

use super::{SecretBytes, Secrets};
use crate::{Group, Kernels, Result};

/// The base of a term.
#[derive(Debug, Clone, Copy)]
pub enum SecretBase<'a> {
    /// One public element, whose table is kept for later calls.
    Fixed(&'a [u8]),
    /// An element for each row.
    Rows(&'a [u8]),
}

/// How many rows [`Kernels::secret_powers`] gives.
///
/// # Panics
/// If the columns disagree, or a fixed base is not one element.
pub fn rows_of_powers(group: &Group, factors: Option<&[u8]>, terms: &[(SecretBase, &Secrets)]) -> usize {
    let width = group.element_bytes();
    let mut lengths = Vec::from_iter(factors.map(<[u8]>::len));
    for (base, exponents) in terms {
        match base {
            SecretBase::Fixed(base) => assert!(base.len() == width, "a fixed base is one element"),
            SecretBase::Rows(bases) => lengths.push(bases.len()),
        }
        lengths.extend(Some(exponents.rows() * width).filter(|&length| length != width));
    }
    let rows = lengths.first().map_or(1, |length| length / width);
    assert!(lengths.iter().all(|&length| length == rows * width), "the columns have different numbers of rows");
    rows
}

impl Kernels {
    /// The encoding of factor_i·∏ base^exponent_i for each row i. Exponents of one row apply to all rows. The caller
    /// must know that the bases and factors are members.
    pub fn secret_powers(&self, factors: Option<&[u8]>, terms: &[(SecretBase, &Secrets)]) -> Result<SecretBytes> {
        let (group, rows) = (self.group(), rows_of_powers(self.group(), factors, terms));
        let width = group.element_bytes();
        let exponents = Vec::from_iter(terms.iter().map(|term| term.1.reveal()));
        let mut columns = vec![self.decode(factors.unwrap_or_default())?.0];
        let all = Vec::from_iter(
            terms.iter().flat_map(|term| if let SecretBase::Rows(rows) = term.0 { rows } else { &[] }).copied(),
        );
        columns.push(self.decode(&all)?.0);
        let fixed = Vec::from_iter(
            terms
                .iter()
                .filter_map(|term| if let SecretBase::Fixed(base) = term.0 { Some(base.to_vec()) } else { None }),
        );
        let row = |row: usize| {
            let (mut fixed, mut varying) = (0.., 0..);
            let mut row_terms =
                Vec::<crate::Term>::from_iter(factors.map(|_| (crate::Row::new(0, row).into(), 1u8.into())));
            for (term, exponents) in terms.iter().zip(&exponents) {
                let base = match term.0 {
                    SecretBase::Fixed(_) => crate::Base::Fixed(fixed.next().unwrap_or(0)),
                    SecretBase::Rows(_) => crate::Row::new(1, varying.next().unwrap_or(0) * rows + row).into(),
                };
                row_terms.push((base, exponents[row % exponents.len()].clone()));
            }
            row_terms
        };
        columns.push(self.decode(&crate::Plant::element(group))?.0);
        let all: Vec<_> = (0..rows).into_par_iter().map(row).collect();
        let all = Vec::from_iter(all.iter().map(Vec::as_slice));
        let bytes = self.evaluate_with_plant(&Vec::from_iter(&columns), &fixed, &all, crate::Row::new(2, 0))?;
        assert!(bytes.len() == rows * width);
        Ok(bytes.into())
    }

    /// With k·n exponents for n bases, the encodings of the k products ∏_i base_i^exponent_(j·n + i). Without bases
    /// there is one product, the identity. The caller must know that the bases are members.
    pub fn secret_multi_powers(&self, bases: &[u8], exponents: &Secrets) -> Result<SecretBytes> {
        if bases.is_empty() {
            return Ok(self.group().identity().into());
        }
        let column = self.decode(bases)?.0;
        let (rows, mut bytes) = (Vec::from_iter(crate::rows_of(0, &column)), Vec::new());
        for values in exponents.reveal().chunks(rows.len()) {
            let exponents = crate::Exponents::of(exponents.bits(), values);
            bytes.extend(self.encode(&self.multi_power(&[&column], &rows, &exponents)?)?);
        }
        Ok(bytes.into())
    }
}
