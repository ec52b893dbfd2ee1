//! Powers of bases that many rows or many bits share: Lim and Lee's comb, on one base or on many.
//!
//! Each exponent is cut into pieces of s bits, and piece c of the exponent of x goes with the *tooth* x^(2^(c·s)). The
//! teeth are taken w at a time, and each such *block* has a table of its subsets' products. *Plane* j is the product of
//! the teeth whose piece has bit j, which takes a look-up in each block, and the result is ∏ plane_j^(2^j).
//!
//! With s = 1 these are the windows of a fixed base. With one piece it is Straus's method for a big sum.

use std::ops::Range;

use super::Secrets;
use super::arithmetic::{Costs, Tools};
use super::bits::{Bits, Reading, sign};
use super::wiping::Wiped;
use crate::cpu::vectorised;
use crate::{Column, Result, Row};

/// A part of a table, or the planes of a few products, is at most so many tiles.
pub const TILES_AT_ONCE: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    bases: usize,
    pub reading: Reading,
    /// s.
    pub spacing: usize,
    /// A block has 2^`index_bits` entries.
    index_bits: usize,
}

impl Shape {
    /// The shape that does so many products at least cost, its table included, among those within `bytes`. Calls will
    /// have about `rows` products each.
    pub fn best(costs: &Costs, bases: usize, reading: Reading, products: f64, rows: usize, bytes: usize) -> Self {
        let spacings = (1..=64).flat_map(|small| [small.min(reading.bits), reading.bits.div_ceil(small)]);
        let shape = |spacing| (4..=11).map(move |index_bits| Self { bases, reading, spacing, index_bits });
        let rank = |shape: &Self| {
            let cost = shape.table_cost(costs) + products * shape.product_cost(costs, rows);
            (shape.bytes(costs).max(bytes), cost as u64)
        };
        spacings.flat_map(shape).min_by_key(rank).expect("there are shapes")
    }

    /// w.
    fn width(&self) -> usize {
        self.index_bits + usize::from(self.reading.signed)
    }

    fn entries(&self) -> usize {
        1 << self.index_bits
    }

    fn pieces(&self, bits: usize) -> usize {
        bits.div_ceil(self.spacing)
    }

    fn blocks(&self, bits: usize) -> usize {
        (self.bases * self.pieces(bits)).div_ceil(self.width())
    }

    /// The blocks in a part of the table.
    fn part(&self, costs: &Costs) -> usize {
        (TILES_AT_ONCE * costs.tile_rows / self.entries()).max(1)
    }

    pub fn bytes(&self, costs: &Costs) -> usize {
        self.blocks(self.reading.bits) * self.entries() * costs.row_bytes
    }

    /// An entry is a product and a few copies.
    pub fn table_cost(&self, costs: &Costs) -> f64 {
        let (bits, blocks) = (self.reading.bits, self.blocks(self.reading.bits));
        let squarings = ((self.pieces(bits) - 1) * self.spacing) as f64 * (self.bases as f64 + costs.call);
        let calls = (blocks.div_ceil(self.part(costs)) * self.width()) as f64 * costs.call;
        squarings + calls + 1.25 * (blocks * (self.entries() + self.width())) as f64
    }

    pub fn product_cost(&self, costs: &Costs, rows: usize) -> f64 {
        let (rows, blocks) = (rows.min(costs.tile_rows), self.blocks(self.reading.bits) as f64);
        let run = rows * self.spacing;
        let look_up = costs.look_up * (self.entries() * run.next_multiple_of(costs.run_rows)) as f64 / run as f64;
        let squarings = (self.spacing - 1) as f64 * (1.0 + costs.call / rows as f64);
        self.spacing as f64 * blocks * (1.0 + look_up) + squarings
    }
}

pub struct Comb {
    pub shape: Shape,
    tables: Tables,
}

enum Tables {
    /// The teeth go piece by piece, so shorter exponents need only the first blocks.
    Teeth(Column),
    Parts(Vec<Column>),
}

impl Comb {
    /// A comb for one use, which makes each part of its table when it needs it, and so stays in the cache.
    pub fn new(tools: &Tools, bases: &[u8], shape: Shape) -> Result<Self> {
        let (bases, pieces) = (tools.arithmetic.load(bases)?, shape.pieces(shape.reading.bits));
        let teeth = tools.concatenate(tools.repeated_squares(bases, pieces, shape.spacing)?)?;
        Ok(Self { shape, tables: Tables::Teeth(teeth) })
    }

    /// The same with its whole table.
    pub fn tabulated(self, tools: &Tools) -> Result<Self> {
        let Tables::Teeth(teeth) = &self.tables else { return Ok(self) };
        let starts = (0..self.shape.blocks(self.shape.reading.bits)).step_by(self.shape.part(&tools.costs));
        let parts = starts.map(|start| self.part(tools, teeth, start)).collect::<Result<_>>()?;
        Ok(Self { tables: Tables::Parts(parts), ..self })
    }

    /// The part of the table that begins with this block.
    fn part(&self, tools: &Tools, teeth: &Column, start: usize) -> Result<Column> {
        let (shape, width) = (&self.shape, self.shape.width());
        let row = |index: usize| if index < teeth.rows() { Row::new(0, index) } else { Row::IDENTITY };
        let blocks = start..shape.blocks(shape.reading.bits).min(start + shape.part(&tools.costs));
        let tooth = |j: usize| tools.pick(&[teeth], blocks.clone().map(|block| row(block * width + j)));
        let table = tools.subsets((0..width).map(tooth).collect::<Result<_>>()?, shape.reading.signed)?;
        tools.arithmetic.prepare(table, shape.entries())
    }

    /// For each of the rows, ∏ base^exponent. `index` says, of a base and a row, where the exponent is.
    pub fn powers(
        &self,
        tools: &Tools,
        exponents: &Secrets,
        rows: Range<usize>,
        index: &dyn Fn(usize, usize) -> usize,
    ) -> Result<Column> {
        let (shape, count) = (&self.shape, rows.len());
        let reading = tools.reading(exponents);
        assert!(reading.signed == shape.reading.signed && reading.bits <= shape.reading.bits);
        let reading = Reading { bits: shape.pieces(reading.bits) * shape.spacing, ..reading };
        let bits = Bits::new(exponents, reading, (shape.bases, count), |base, row| index(base, rows.start + row));
        let planes = self.planes(tools, &bits, reading.bits, count)?;
        // Few rows leave lanes idle, which two shorter rounds fill.
        let ways = if (count as f64) < tools.costs.call { shape.spacing.isqrt() + 1 } else { shape.spacing };
        tools.join(planes, count, 1, ways)
    }

    /// A slice for each plane. If those do not fill a tile, several blocks are looked up side by side.
    fn planes(&self, tools: &Tools, exponents: &Bits, bits: usize, rows: usize) -> Result<Column> {
        let (shape, run) = (&self.shape, self.shape.spacing * rows);
        let (teeth, blocks, part) = (shape.bases * shape.pieces(bits), shape.blocks(bits), shape.part(&tools.costs));
        let abreast = 1 << (tools.costs.tile_rows / run).clamp(1, part).min(blocks).ilog2();
        let mut product = None;
        for start in (0..blocks).step_by(part) {
            let end = blocks.min(start + part);
            let table = match &self.tables {
                Tables::Teeth(teeth) => &self.part(tools, teeth, start)?,
                Tables::Parts(parts) => &parts[start / part],
            };
            for first in (start..end).step_by(abreast) {
                let mut digits = Wiped::zeros(abreast.min(end - first) * run);
                vectorised(
                    #[inline(always)]
                    || {
                        for (digits, block) in digits.chunks_exact_mut(run).zip(first..) {
                            for (j, tooth) in (block * shape.width()..teeth).take(shape.width()).enumerate() {
                                exponents.mark(tooth % shape.bases, tooth / shape.bases * shape.spacing, j, digits);
                            }
                        }
                        if shape.reading.signed {
                            sign(&mut digits, shape.width());
                        }
                    },
                );
                let mut entries = tools.arithmetic.look_up(table, shape.entries(), first - start, run, &digits)?;
                if entries.rows() < abreast * run {
                    let padded = crate::rows_of(0, &entries).chain(std::iter::repeat(Row::IDENTITY));
                    entries = tools.pick(&[&entries], padded.take(abreast * run))?;
                }
                tools.include(&mut product, entries)?;
            }
        }
        tools.join(product.expect("there is a block"), run, 0, 2)
    }
}
