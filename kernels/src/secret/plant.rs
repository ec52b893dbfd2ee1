//! One more row in each call on a GPU, whose value the host knows, so that a dead device cannot seem to succeed.

use num_bigint::BigUint;

use super::arithmetic::Tools;
use super::{SecretBase, SecretBytes, Secrets};
use crate::{Error, Result, secret_numbers};

/// The host is slow, and must keep up with the device.
const PLANT_BITS: usize = 24;

/// A random odd exponent that leaves the column's bound as it is.
fn exponent_for(exponents: &Secrets) -> Result<BigUint> {
    let bits = exponents.bits().min(PLANT_BITS).min(exponents.ring().bits() - 1);
    Ok(BigUint::from(secret_numbers(1)?[0] >> (128 - bits) | 1))
}

/// The rows before the last, if that is as expected.
fn without_plant(elements: SecretBytes, expected: &[u8]) -> Result<SecretBytes> {
    let found = elements.expose().split_at(elements.expose().len() - expected.len());
    let wrong = || Error::WrongAnswer("a planted power was lost".to_owned());
    (found.1 == expected).then(|| found.0.to_vec().into()).ok_or_else(wrong)
}

impl Tools<'_> {
    /// In the planted row, the factor and the bases that are not fixed are the generator.
    pub fn planted_powers(
        &self,
        rows: usize,
        factors: Option<&[u8]>,
        terms: &[(SecretBase, &Secrets)],
    ) -> Result<SecretBytes> {
        let (group, generator) = (self.kernels.group(), self.kernels.group().generator());
        let longer = |column: &[u8]| SecretBytes::from([column, &generator].concat());
        let mut expected = if factors.is_some() { generator.clone() } else { group.identity() };
        let mut columns = Vec::new();
        for &(base, exponents) in terms {
            let (planted_base, bases) = match base {
                SecretBase::Fixed(base) => (base, None),
                SecretBase::Rows(bases) => (&generator[..], Some(longer(bases))),
            };
            let exponent = exponent_for(exponents)?;
            expected = group.multiply(&expected, &group.power(planted_base, &exponent));
            let planted = Secrets::from_public(exponents.ring(), &exponent);
            columns.push((
                base,
                bases,
                Secrets::concat(std::iter::repeat_n(exponents, rows / exponents.rows()).chain([&planted])),
            ));
        }
        let terms = columns.iter().map(|(base, bases, exponents)| {
            (bases.as_ref().map_or(*base, |bases| SecretBase::Rows(bases.expose())), exponents)
        });
        let factors = factors.map(longer);
        without_plant(
            self.powers(rows + 1, factors.as_ref().map(SecretBytes::expose), &Vec::from_iter(terms))?,
            &expected,
        )
    }

    /// In the planted product, all exponents are zero but that of one base, which is not the identity if any is not.
    pub fn planted_multi_powers(&self, bases: &[u8], exponents: &Secrets) -> Result<SecretBytes> {
        let (group, exponent) = (self.kernels.group(), exponent_for(exponents)?);
        let (identity, list) = (group.identity(), Vec::from_iter(bases.chunks(group.element_bytes())));
        let place = list.iter().rposition(|&base| base != identity).unwrap_or(0);
        let zeros = |count: usize| Secrets::zeros(exponents.ring(), count);
        let planted = [zeros(place), Secrets::from_public(exponents.ring(), &exponent), zeros(list.len() - place - 1)];
        let products = self.multi_powers(bases, &Secrets::concat([exponents].into_iter().chain(&planted)))?;
        without_plant(products, &group.power(list[place], &exponent))
    }
}
