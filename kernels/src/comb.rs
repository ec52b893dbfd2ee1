//! Powers of many bases by the comb method of Lim and Lee, which shares most squarings among a base's exponents.

use crate::{Column, Exponents, Kernels, Layout, Result, Row, rows_of};

/// For each base x, with teeth t_j = x^(2^(j·spacing)), the product of every subset of its teeth.
pub(crate) struct Comb {
    /// Level j holds, base by base, the 2^j subsets whose highest tooth is t_j.
    levels: Vec<Column>,
}

impl Comb {
    pub(crate) fn new(kernels: &Kernels, bases: Column, teeth: usize, spacing: usize) -> Result<Self> {
        let count = bases.rows();
        let mut comb = Self { levels: vec![bases] };
        for level in 1..teeth {
            let previous = (0..count).map(|base| [Self::entry(base, 1 << (level - 1)), Row::IDENTITY]);
            let tooth = kernels.chains(&comb.sources(), &previous.collect(), spacing)?;
            let mut subsets = Layout::default();
            for base in 0..count {
                subsets.push([Row::new(level, base)]);
                for lower in 1..1 << level {
                    subsets.push([Row::new(level, base), Self::entry(base, lower)]);
                }
            }
            let next = kernels.chains(&[comb.sources(), vec![&tooth]].concat(), &subsets, 0)?;
            comb.levels.push(next);
        }
        Ok(comb)
    }

    pub(crate) fn teeth(&self) -> usize {
        self.levels.len()
    }

    pub(crate) fn sources(&self) -> Vec<&Column> {
        self.levels.iter().collect()
    }

    /// Where, among [`Comb::sources`], the product of the teeth named by the bits of `subset` is.
    #[inline]
    pub(crate) fn entry(base: usize, subset: usize) -> Row {
        match subset.checked_ilog2() {
            Some(level) => Row::new(level as usize, (base << level) + subset - (1 << level)),
            None => Row::IDENTITY,
        }
    }
}

/// The number of teeth that is cheapest for one base with `exponents` exponents, and that cost. A product counts as
/// five and a squaring as four.
fn best_comb(exponents: usize, bits: usize) -> (usize, usize) {
    let cost = |teeth: usize| {
        let spacing = bits.div_ceil(teeth);
        4 * (teeth - 1) * spacing + 5 * ((1 << teeth) - teeth - 1) + 9 * exponents * (spacing - 1)
    };
    (1..=10).map(|teeth| (teeth, cost(teeth))).min_by_key(|&(_, cost)| cost).expect("there are combs")
}

/// For each bit below `spacing`, the teeth j for which bit j·spacing + that one of an exponent is set.
fn subsets(exponents: &Exponents, row: usize, teeth: usize, spacing: usize) -> Vec<u32> {
    let mut subsets = vec![0; spacing];
    for (chunk, subsets) in subsets.chunks_mut(32).enumerate() {
        for j in 0..teeth {
            let bits = exponents.digit(row, j * spacing + 32 * chunk, 32) as u32;
            subsets.iter_mut().enumerate().for_each(|(bit, subset)| *subset |= (bits >> bit & 1) << j);
        }
    }
    subsets
}

/// About how many products and squarings one base with one exponent takes.
pub fn power_cost(bits: usize) -> usize {
    bits + bits / 4 + 8
}

impl Kernels {
    /// bases_i^exponents_i for each i. A base that occurs several times gets one comb.
    ///
    /// The scratch space is some 32 rows per base, so callers pass a tile at a time.
    pub(crate) fn powers(&self, sources: &[&Column], bases: &[Row], exponents: &Exponents) -> Result<Column> {
        let bits = exponents.bits();
        let mut terms: Vec<usize> = (0..bases.len()).collect();
        terms.sort_by_key(|&term| bases[term]);
        let by_base = terms.chunk_by(|&a, &b| bases[a] == bases[b]);
        let mut by_teeth: Vec<(usize, &[usize])> = by_base.map(|run| (best_comb(run.len(), bits).0, run)).collect();
        by_teeth.sort_by_key(|&(teeth, _)| teeth);

        let mut results = Vec::new();
        let mut places = vec![Row::IDENTITY; bases.len()];
        for class in by_teeth.chunk_by(|a, b| a.0 == b.0) {
            let teeth = class[0].0;
            let spacing = bits.div_ceil(teeth);
            let heads = self.chains(sources, &class.iter().map(|(_, run)| [bases[run[0]]]).collect(), 0)?;
            let comb = Comb::new(self, heads, teeth, spacing)?;
            let mut horner = Layout::default();
            for (base, (_, run)) in class.iter().enumerate() {
                for &term in *run {
                    let subsets = subsets(exponents, term, teeth, spacing);
                    let steps = subsets.into_iter().rev().map(|subset| Comb::entry(base, subset as usize));
                    places[term] = Row::new(results.len(), horner.push(steps.skip_while(|&s| s == Row::IDENTITY)));
                }
            }
            results.push(self.chains(&comb.sources(), &horner, 1)?);
        }
        self.chains(&results.iter().collect::<Vec<_>>(), &places.into_iter().map(|place| [place]).collect(), 0)
    }

    /// A column of x^(2^(k·spacing)) for k < `count`, from the column that holds x alone.
    pub(crate) fn repeated_squares(&self, mut column: Column, count: usize, spacing: usize) -> Result<Column> {
        for last in 0..count - 1 {
            let mut layout: Layout = rows_of(0, &column).map(|row| [row]).collect();
            layout.push([Row::new(0, last), Row::IDENTITY]);
            column = self.chains(&[&column], &layout, spacing)?;
        }
        Ok(column)
    }
}
