//! The elements of a batch in one space: on a device, or in GT on the host.

use std::sync::Arc;

use proofmill_kernels::pairing::Gt;
use proofmill_kernels::{Base, Column, Exponents, Kernels, Layout, Row, Term, secret_numbers};
use rayon::prelude::*;

use super::policy::{Rules, Space};
use crate::job::Worker;
use crate::{Result, sums};

/// The claims' own elements are source 0, and the known ones source 1, after the planted element.
pub enum Court {
    Device { kernels: Arc<Kernels>, columns: [Column; 2], plant: u64 },
    Target([Vec<Gt>; 2]),
}

impl Court {
    pub fn own(row: usize) -> Row {
        Row::new(0, row)
    }

    pub fn known(row: usize) -> Row {
        Row::new(1, 1 + row)
    }

    /// Also returns the rows of `own` that are not members.
    pub fn open(worker: &Worker, rules: &Rules, space: Space, own: &[u8], known: &[u8]) -> Result<(Self, Vec<usize>)> {
        if space == Space::Target {
            let own = Vec::from_par_iter(own.par_chunks(Gt::BYTES).map(Gt::decode));
            let outsiders = (0..own.len()).filter(|&row| own[row].is_none()).collect();
            let own = own.into_iter().map(|element| element.unwrap_or_else(Gt::identity)).collect();
            let known = [Gt::identity()].into_iter().chain(known.as_chunks().0.iter().map(Gt::decode_member));
            return Ok((Court::Target([own, known.collect()]), outsiders));
        }
        let kernels = worker.kernels(&rules.group)?;
        let (own, outsiders) = sums::load(&kernels, worker.method(), own, false)?;
        let (columns, plant) = ([own, kernels.decode_known(known)?], secret_numbers(1)?[0] as u64 | 1);
        Ok((Court::Device { kernels, columns, plant }, outsiders))
    }

    /// Σ exponent·base, with `stride` words for each exponent. On a device a secret multiple of the generator is added,
    /// so that no fixed answer is right.
    pub fn sum(&self, mut bases: Vec<Row>, stride: usize, mut words: Vec<u64>) -> Result<Vec<u8>> {
        match self {
            Court::Device { kernels, columns, plant } => {
                bases.push(Self::known(0));
                words.push(*plant);
                words.resize(bases.len() * stride, 0);
                let exponents = Exponents::narrowest(stride, words);
                Ok(kernels.encode(&kernels.multi_power(&columns.each_ref(), &bases, &exponents)?)?)
            }
            Court::Target(columns) => {
                let bases = Vec::from_iter(bases.iter().map(|row| &columns[row.source()][row.row()]));
                Ok(Gt::multi_power(&bases, &Exponents::narrowest(stride, words)).encode().to_vec())
            }
        }
    }

    /// What [`Court::sum`] gives if its terms cancel, from the host's arithmetic.
    pub fn clean(&self) -> Vec<u8> {
        match self {
            Court::Device { kernels, plant, .. } => {
                kernels.group().power(&kernels.group().generator(), &(*plant).into())
            }
            Court::Target(_) => Gt::identity().encode().to_vec(),
        }
    }

    /// What [`Court::sum`] gives for the terms that a whole has and a part of it lacks.
    pub fn rest(&self, whole: &[u8], part: &[u8], clean: &[u8]) -> Vec<u8> {
        let member = |sum: &[u8]| Gt::decode_member(&sum.as_chunks().0[0]);
        match self {
            Court::Device { kernels, .. } => {
                let group = kernels.group();
                group.multiply(&group.multiply(whole, clean), &group.inverse(part))
            }
            Court::Target(_) => (member(whole) * member(part).inverse()).encode().to_vec(),
        }
    }

    /// The value of each list of terms, computed alone.
    pub fn evaluate(&self, lists: &[Vec<Term>]) -> Result<Vec<u8>> {
        match self {
            Court::Device { kernels, columns, .. } => {
                let lists = Vec::from_iter(lists.iter().map(Vec::as_slice));
                Ok(kernels.evaluate_with_plant(&columns.each_ref(), &[], &lists, Row::new(1, 0))?)
            }
            Court::Target(columns) => {
                let element = |(base, _): &Term| match base {
                    Base::Row(row) => &columns[row.source()][row.row()],
                    Base::Fixed(_) => unreachable!("a claim has no fixed base"),
                };
                let value = |list: &Vec<Term>| {
                    let bases = Vec::from_iter(list.iter().map(element));
                    Gt::multi_power(&bases, &Exponents::of(256, list.iter().map(|(_, x)| x))).encode()
                };
                Ok(Vec::from_par_iter(lists.par_iter().map(value)).into_flattened())
            }
        }
    }

    /// [`Kernels::hold_together`], which GT does not have.
    pub fn sieve<T: Sync>(
        &self,
        equation: impl Fn(&T) -> (Row, Vec<Term>) + Sync,
    ) -> Option<impl Fn(&[&[T]]) -> Result<Vec<bool>>> {
        let Court::Device { kernels, columns, .. } = self else { return None };
        Some(move |groups: &[&[T]]| {
            Ok(kernels.hold_together((&columns.each_ref(), &[], Row::new(1, 0)), groups, &equation)?)
        })
    }

    /// The sum, place by place, of the vectors of own elements that start at these rows.
    pub fn add_vectors(&self, starts: &[usize], length: usize) -> Result<Vec<u8>> {
        match self {
            Court::Device { kernels, columns, .. } => {
                let chain = |place| starts.iter().map(move |start| Self::own(start + place));
                Ok(kernels
                    .encode(&kernels.products(&columns.each_ref(), &Layout::from_iter((0..length).map(chain)))?)?)
            }
            Court::Target([own, _]) => {
                let sum = |place| starts.iter().fold(Gt::identity(), |sum, start| sum * own[start + place]).encode();
                Ok(Vec::from_par_iter((0..length).into_par_iter().map(sum)).into_flattened())
            }
        }
    }
}
