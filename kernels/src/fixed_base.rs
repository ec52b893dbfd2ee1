//! Powers of a base that is used again and again, from a table that grows with its use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::comb::Comb;
use crate::{Column, Exponents, Kernels, Result, Row};

/// A table holds at most this many bytes of encoded elements.
const TABLE_BYTES: usize = 48 << 20;
/// One more base, and all tables are dropped.
const MOST_TABLES: usize = 32;

/// The tables of one [`Kernels`], by the base's encoding.
#[derive(Default)]
pub(crate) struct TableCache(Mutex<HashMap<Vec<u8>, Usage>>);

#[derive(Default)]
struct Usage {
    powers: usize,
    /// The window of the best table that exists or is being built.
    promised: usize,
    /// For window k and digit d, base^(d·2^(k·width)): the comb of spacing one on the bases base^(2^(k·width)).
    table: Option<Arc<Comb>>,
}

impl Kernels {
    /// base^exponents_i for each i, with one product per window. The base is in range, and the exponents are as wide
    /// as the group's order.
    pub fn fixed_powers(&self, base: &[u8], exponents: &Exponents) -> Result<Column> {
        assert_eq!(exponents.bits() as u64, self.group().order().bits());
        let table = self.table(base, exponents.rows())?;
        let width = table.teeth();
        let factors = |row| {
            let windows = 0..exponents.bits().div_ceil(width);
            let entries = windows.map(move |k| Comb::entry(k, exponents.digit(row, k * width, width)));
            entries.filter(|&entry| entry != Row::IDENTITY)
        };
        self.chains(&table.sources(), &(0..exponents.rows()).map(factors).collect(), 0)
    }

    /// The table for `base`, rebuilt with a window three bits wider once the powers so far would have paid for that.
    fn table(&self, base: &[u8], powers: usize) -> Result<Arc<Comb>> {
        let bits = self.group().order().bits() as usize;
        let rows = |width: usize| bits.div_ceil(width) << width;
        let fits = |&width: &usize| width == 3 || rows(width) * self.group().element_bytes() <= TABLE_BYTES;
        let cache = || self.tables.0.lock().expect("no thread panics while it holds the cache");

        // The lock is not held while building: this thread may meanwhile be given work that needs the cache.
        let width = {
            let mut cache = cache();
            if cache.len() >= MOST_TABLES && !cache.contains_key(base) {
                cache.clear();
            }
            let usage = cache.entry(base.to_vec()).or_default();
            usage.powers += powers;
            let cost = |&width: &usize| rows(width) + usage.powers * bits.div_ceil(width);
            let width = (3..=15).step_by(3).filter(fits).min_by_key(cost).expect("the narrowest table fits");
            match &usage.table {
                Some(table) if width <= usage.promised => return Ok(Arc::clone(table)),
                _ => usage.promised = width,
            }
            width
        };
        let heads = self.repeated_squares(self.decode(base)?.0, bits.div_ceil(width), width)?;
        let table = Arc::new(Comb::new(self, heads, width, 1)?);
        let mut cache = cache();
        let best = &mut cache.entry(base.to_vec()).or_default().table;
        if best.as_ref().is_none_or(|best| best.teeth() < width) {
            *best = Some(Arc::clone(&table));
        }
        Ok(table)
    }
}
