//! The handle through which the algorithms use one back end.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::fixed_base::TableCache;
use crate::secret::CombCache;
use crate::{Arithmetic, Buckets, Chains, Column, Error, Group, Layout, Result, Row};

/// A longer product is cut into pieces, so that one crowded bucket does not leave the other lanes idle.
const LONGEST_PRODUCT: usize = 128;
/// The host sorts no more digits at a time than this, unless one window has more. Each takes 8 bytes.
const SORTED_STEPS: usize = 1 << 24;

/// The algorithms for one group on one device. All take variable time, and are for public data, except
/// [`Kernels::secret_powers`] and [`Kernels::secret_multi_powers`].
pub struct Kernels {
    group: Group,
    arithmetic: Box<dyn Arithmetic>,
    stop: Arc<AtomicBool>,
    spent: AtomicU64,
    pub(crate) tables: TableCache,
    pub(crate) combs: CombCache,
}

impl Kernels {
    /// `arithmetic` is that of [`Group::signed`]. Once `stop` is set, every call ends with [`Error::Interrupted`] after its current tile.
    pub fn new(group: Group, arithmetic: Box<dyn Arithmetic>, stop: Arc<AtomicBool>) -> Self {
        Self {
            group,
            arithmetic,
            stop,
            spent: AtomicU64::new(0),
            tables: TableCache::default(),
            combs: CombCache::default(),
        }
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The products and squarings asked of the back end so far. Loading or storing an element counts as one.
    pub fn spent(&self) -> u64 {
        self.spent.load(Ordering::Relaxed)
    }

    /// Moves encoded elements to the device, and says of each whether it decodes. The others become the identity.
    ///
    /// This is not the membership test.
    pub fn decode(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        let width = self.group.element_bytes();
        assert!(elements.len().is_multiple_of(width), "the bytes are not whole elements");
        self.spend((elements.len() / width) as u64)?;
        let mut elements = Cow::Borrowed(elements);
        if let Some(largest) = self.group.largest_unsigned() {
            for start in (0..elements.len()).step_by(width) {
                if elements[start..][..width] > *largest {
                    elements.to_mut()[start..][..width].fill(0);
                }
            }
        }
        self.arithmetic.load(&elements)
    }

    pub fn encode(&self, column: &Column) -> Result<Vec<u8>> {
        self.spend(column.rows() as u64)?;
        Ok(self.group.drop_signs(self.arithmetic.store(column)?))
    }

    /// The product of each chain's rows.
    pub fn products(&self, sources: &[&Column], factors: &Layout) -> Result<Column> {
        if factors.chains().all(|chain| chain.len() <= LONGEST_PRODUCT) {
            return self.chains(sources, factors, 0);
        }
        let (mut pieces, mut wholes) = (vec![0], Layout::default());
        for chain in factors.chains() {
            wholes.push(chain.chunks(LONGEST_PRODUCT).map(|piece| {
                pieces.push(pieces[pieces.len() - 1] + piece.len() as u32);
                Row::new(0, pieces.len() - 2)
            }));
        }
        self.products(&[&self.run(&Chains::new(sources, &factors.steps, &pieces, 0))?], &wholes)
    }

    pub(crate) fn chains(&self, sources: &[&Column], layout: &Layout, squarings: usize) -> Result<Column> {
        self.run(&Chains::new(sources, &layout.steps, &layout.offsets, squarings as u32))
    }

    fn run(&self, chains: &Chains) -> Result<Column> {
        self.spend(chains.cost())?;
        self.arithmetic.chains(chains)
    }

    /// [`Arithmetic::planes`].
    pub(crate) fn device_planes(&self, buckets: &Buckets) -> Result<Option<Column>> {
        let Some(planes) = self.arithmetic.planes(buckets)? else { return Ok(None) };
        self.spend((buckets.bases.len() * buckets.windows.len()) as u64).map(|()| Some(planes))
    }

    /// The value of each bucket.
    pub(crate) fn buckets(&self, buckets: &Buckets) -> Result<Column> {
        let groups = buckets.windows.chunks((SORTED_STEPS / buckets.bases.len().max(1)).max(1));
        let values = groups.map(|windows| self.products(buckets.sources, &Buckets { windows, ..*buckets }.sort()));
        self.concatenate(values.collect::<Result<_>>()?)
    }

    /// One column with the rows of all the given ones.
    pub(crate) fn concatenate(&self, mut columns: Vec<Column>) -> Result<Column> {
        while columns.len() != 1 {
            let tail = columns.split_off(columns.len().saturating_sub(Row::MAX_SOURCES));
            let rows = tail.iter().enumerate().flat_map(|(source, column)| rows_of(source, column));
            columns.push(self.chains(&tail.iter().collect::<Vec<_>>(), &rows.map(|row| [row]).collect(), 0)?);
        }
        Ok(columns.remove(0))
    }

    /// [`Arithmetic::tile_rows`].
    pub fn tile_rows(&self) -> usize {
        self.arithmetic.tile_rows()
    }

    pub(crate) fn arithmetic(&self) -> &dyn Arithmetic {
        &*self.arithmetic
    }

    pub(crate) fn spend(&self, products: u64) -> Result<()> {
        self.spent.fetch_add(products, Ordering::Relaxed);
        if self.stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// Every row of `column`, as source number `source`.
pub fn rows_of(source: usize, column: &Column) -> impl Iterator<Item = Row> + use<> {
    (0..column.rows()).map(move |row| Row::new(source, row))
}
