//! Powers with secret exponents.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::arithmetic::Tools;
use super::cache::COMB_BYTES;
use super::comb::{Comb, Shape, TILES_AT_ONCE};
use super::{SecretBytes, Secrets};
use crate::{Column, Group, Kernels, Phase, Result, Row};

/// So many terms with a base for each row share their squarings, and hold their tables at once.
const TERMS_AT_ONCE: usize = 4;
/// The comb of at most so many bases is kept, if a call has several products of them.
const KEPT_BASES: usize = 1024;
/// A comb has room for about so many entries for each base.
const ENTRIES_PER_BASE: usize = 16;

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
    /// The encoding of factor_i·∏ base^exponent_i for each row i. Exponents of one row apply to all rows. The factors,
    /// the bases of [`SecretBase::Rows`] and the results may be secrets too.
    ///
    /// The caller must know that the bases and factors are members.
    pub fn secret_powers(&self, factors: Option<&[u8]>, terms: &[(SecretBase, &Secrets)]) -> Result<SecretBytes> {
        let tools = Tools::new(self)?;
        match rows_of_powers(self.group(), factors, terms) {
            0 => Ok(SecretBytes::zeros(0)),
            rows if tools.costs.is_remote => tools.planted_powers(rows, factors, terms),
            rows => tools.powers(rows, factors, terms),
        }
    }

    /// With k·n exponents for n public bases, the encodings of the k products ∏_i base_i^exponent_(j·n + i). Without
    /// bases there is one product, the identity.
    ///
    /// The caller must know that the bases are members.
    ///
    /// # Panics
    /// If the last base or the last product is cut short.
    pub fn secret_multi_powers(&self, bases: &[u8], exponents: &Secrets) -> Result<SecretBytes> {
        let (tools, width) = (Tools::new(self)?, self.group().element_bytes());
        let is_whole = bases.len().is_multiple_of(width) && exponents.rows().is_multiple_of(bases.len() / width);
        assert!(is_whole, "each product has an exponent for each base");
        match exponents.rows() {
            0 if bases.is_empty() => Ok(self.group().identity().into()),
            0 => Ok(SecretBytes::zeros(0)),
            _ if tools.costs.is_remote => tools.planted_multi_powers(bases, exponents),
            _ => tools.multi_powers(bases, exponents),
        }
    }
}

impl Tools<'_> {
    /// The threads that should share the rows of one call.
    fn threads(&self) -> usize {
        if self.costs.is_remote { 1 } else { rayon::current_num_threads() }
    }

    /// The size of equal tiles of at most `most` rows, as many for each thread, unless they would be too small to pay.
    fn tile(&self, rows: usize, most: usize) -> usize {
        let even = rows.div_ceil(rows.div_ceil(most).next_multiple_of(self.threads()));
        even.max(self.costs.call as usize).next_multiple_of(8).min(most).min(rows)
    }

    /// The encodings of what `value` gives for each tile.
    fn by_tiles(&self, rows: usize, tile: usize, value: &TileValue) -> Result<SecretBytes> {
        let width = self.kernels.group().element_bytes();
        let mut elements = SecretBytes::zeros(rows * width);
        let tiles = elements.expose_mut().par_chunks_mut(tile * width).with_max_len(1).enumerate();
        tiles.try_for_each(|(index, elements)| {
            let _timer = Phase::Kernel.enter();
            let rows = index * tile..rows.min((index + 1) * tile);
            let column = value(rows.clone())?.map_or_else(|| self.pick(&[], rows.map(|_| Row::IDENTITY)), Ok)?;
            self.arithmetic.store(column).map(|found| elements.copy_from_slice(found.expose()))
        })?;
        Ok(elements)
    }

    pub fn powers(&self, rows: usize, factors: Option<&[u8]>, terms: &[(SecretBase, &Secrets)]) -> Result<SecretBytes> {
        let (width, tile) = (self.kernels.group().element_bytes(), self.tile(rows, self.costs.tile_rows));
        let (mut fixed, mut varying) = (Vec::new(), Vec::new());
        for &(base, exponents) in terms {
            match base {
                SecretBase::Fixed(base) => fixed.push((base, exponents)),
                SecretBase::Rows(bases) => varying.push((bases, exponents)),
            }
        }
        let comb = |&(base, exponents): &(&[u8], &Secrets)| self.kept_comb(base, self.reading(exponents), rows, tile);
        let combs: Vec<_> = fixed.par_iter().map(comb).collect::<Result<_>>()?;
        self.by_tiles(rows, tile, &|rows| {
            let load = |factors: &[u8]| self.arithmetic.load(&factors[rows.start * width..rows.end * width]);
            let mut product = factors.map(load).transpose()?;
            for (comb, (_, exponents)) in combs.iter().zip(&fixed) {
                self.include(&mut product, comb.powers(self, exponents, rows.clone(), &|_, row| row)?)?;
            }
            for terms in varying.chunks(TERMS_AT_ONCE) {
                self.include(&mut product, self.windowed_powers(terms, rows.clone())?)?;
            }
            Ok(product)
        })
    }

    /// Many products are shared among the threads, and else the bases are.
    pub fn multi_powers(&self, bases: &[u8], exponents: &Secrets) -> Result<SecretBytes> {
        let (costs, width, reading) = (&self.costs, self.kernels.group().element_bytes(), self.reading(exponents));
        let (n, k) = (bases.len() / width, exponents.rows() / (bases.len() / width));
        let shares = if k < costs.tile_rows { self.threads() } else { 1 };
        // Each share of the bases pays for a chain of squarings of its own.
        let least = 4 * costs.tile_rows;
        let most = (COMB_BYTES / (ENTRIES_PER_BASE * costs.row_bytes)).max(least);
        let size = n.div_ceil(n.div_ceil(most).next_multiple_of(shares)).max(least);

        let products = |(index, bases): (usize, &[u8])| {
            let (count, rows) = (bases.len() / width, self.tile(k, costs.tile_rows));
            let tile = |shape: &Shape| rows.min((TILES_AT_ONCE * costs.tile_rows / shape.spacing).max(1));
            let comb = if k > 2 && n <= KEPT_BASES {
                self.kept_comb(bases, reading, k, rows)?
            } else {
                let bytes = most * ENTRIES_PER_BASE * costs.row_bytes;
                let comb = Comb::new(self, bases, Shape::best(costs, count, reading, k as f64, rows, bytes))?;
                Arc::new(if k > tile(&comb.shape) { comb.tabulated(self)? } else { comb })
            };
            let place = |base: usize, row: usize| row * n + index * size + base;
            self.by_tiles(k, tile(&comb.shape), &|rows| comb.powers(self, exponents, rows, &place).map(Some))
        };
        let parts = bases.par_chunks(size * width).with_max_len(1).enumerate().map(products);
        let mut parts: Vec<_> = parts.collect::<Result<_>>()?;
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        self.by_tiles(k, self.tile(k, costs.tile_rows), &|rows| {
            let slices = parts.iter().map(|part| &part.expose()[rows.start * width..rows.end * width]);
            let slices = SecretBytes::from(Vec::from_iter(slices).concat());
            self.join(self.arithmetic.load(slices.expose())?, rows.len(), 0, 2).map(Some)
        })
    }
}

/// The products of some rows, unless they have no factor.
type TileValue<'a> = dyn Fn(Range<usize>) -> Result<Option<Column>> + Sync + 'a;
