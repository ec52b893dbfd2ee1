//! The combs that are kept for later calls. Each grows with its use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::arithmetic::Tools;
use super::bits::Reading;
use super::comb::{Comb, Shape};
use crate::Result;

/// The most memory of one comb, and of all that are kept for a group on a device.
pub const COMB_BYTES: usize = 24 << 20;
const CACHE_BYTES: usize = 192 << 20;
/// One more list of bases, and all are forgotten.
const MOST_KEYS: usize = 2048;
/// A base that is called fixed will be used again.
const FUTURE_PRODUCTS: usize = 8;

/// By the bases' encodings, and by whether the comb is signed.
#[derive(Default)]
pub(crate) struct CombCache(Mutex<HashMap<(Vec<u8>, bool), Usage>>);

#[derive(Default)]
struct Usage {
    products: usize,
    /// The tiles in which they came.
    tiles: usize,
    /// The bits of all the exponents so far.
    work: f64,
    comb: Option<Arc<Comb>>,
}

impl Tools<'_> {
    /// A comb for `products` more products of these bases, which will come `rows` at a time. It is rebuilt once the
    /// products so far would have paid for a better one. Bases get their share of the memory by their share of the work.
    pub fn kept_comb(&self, bases: &[u8], mut reading: Reading, products: usize, rows: usize) -> Result<Arc<Comb>> {
        let (costs, count) = (&self.costs, bases.len() / self.kernels.group().element_bytes());
        let key = (bases.to_vec(), reading.signed);
        let cache = || self.kernels.combs.0.lock().expect("no thread panics while it holds the cache");

        // The lock is not held while building: this thread may meanwhile be given work that needs the cache.
        let (products, rows, share, kept) = {
            let mut cache = cache();
            if cache.len() >= MOST_KEYS && !cache.contains_key(&key) {
                cache.clear();
            }
            let usage = cache.entry(key.clone()).or_default();
            usage.products += products;
            usage.tiles += products.div_ceil(rows);
            usage.work += (products * count * reading.bits) as f64;
            let (products, rows, work, kept) =
                (usage.products, usage.products / usage.tiles, usage.work, usage.comb.clone());
            (
                (products + FUTURE_PRODUCTS) as f64,
                rows,
                work / cache.values().map(|usage| usage.work).sum::<f64>(),
                kept,
            )
        };
        let kept = kept.filter(|comb| comb.shape.reading.bits >= reading.bits);
        reading = kept.as_ref().map_or(reading, |comb| comb.shape.reading);
        let bytes = ((share * CACHE_BYTES as f64) as usize).clamp(CACHE_BYTES / MOST_KEYS, COMB_BYTES);
        let shape = Shape::best(costs, count, reading, products, rows, bytes);
        let cost = |shape: &Shape| products * shape.product_cost(costs, rows);
        if let Some(comb) = kept.filter(|comb| cost(&comb.shape) <= cost(&shape) + shape.table_cost(costs)) {
            return Ok(comb);
        }

        let comb = Arc::new(Comb::new(self, bases, shape)?.tabulated(self)?);
        let mut cache = cache();
        cache.entry(key).or_default().comb = Some(Arc::clone(&comb));
        let size = |usage: &Usage| usage.comb.as_ref().map_or(0, |comb| comb.shape.bytes(costs));
        while cache.values().map(size).sum::<usize>() > CACHE_BYTES {
            let bytes_for_work = |usage: &&mut Usage| (size(usage) as f64 / usage.work.max(1.0)).to_bits();
            cache.values_mut().max_by_key(bytes_for_work).expect("something takes the memory").comb = None;
        }
        Ok(comb)
    }
}
