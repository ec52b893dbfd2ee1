//! [`SecretArithmetic`] on the CPU. Rows move, and entries are found, in the same way for every group and format.

mod scan;
mod sheet;
#[cfg(target_arch = "x86_64")]
mod shuffles;
#[cfg(test)]
mod tests;

use sheet::PASS_ROWS;
pub use sheet::Sheet;

#[cfg(target_arch = "x86_64")]
use super::lanes::Avx2;
use super::lanes::Lanes;
use super::rows::Rows;
use crate::secret::{Costs, INVERSE, SecretArithmetic, SecretBytes, Wiped};
use crate::{Arithmetic, Column, Result, Row};

/// Enough for whole passes of look-ups, and few enough for the second-level cache to hold the widest rows.
const TILE_ROWS: usize = 64;

/// What a group on some lanes adds. All of it takes constant time, and so does its [`Arithmetic::store`].
pub trait Lanewise: Arithmetic {
    fn costs(&self) -> Costs;
    /// As a row of a public column.
    fn identity(&self) -> &[u64];
    /// [`Arithmetic::load`] for valid elements.
    fn admit(&self, elements: &[u8]) -> Result<Column>;
    fn multiply(&self, sheet: &mut Sheet, factors: &Sheet);
    fn square(&self, sheet: &mut Sheet, times: usize);

    /// Inverts the rows whose digit has [`INVERSE`], if the costs say so. There are digits for whole vectors.
    fn invert(&self, _: &mut Sheet, _digits: &[u16]) {}
    /// From the coordinates of a public column to those for arithmetic, and back.
    fn lift(&self, _: &mut Sheet) {}
    fn lower(&self, _: &mut Sheet) {}
}

/// Byte shuffles, where the lanes are vectors: those of IFMA have AVX2 beside them.
#[cfg(target_arch = "x86_64")]
fn shuffler<L: Lanes>() -> Option<Avx2> {
    Avx2::detect().filter(|_| L::LANES > 1)
}

#[cfg(not(target_arch = "x86_64"))]
fn shuffler<L: Lanes>() -> Option<()> {
    None
}

/// The usual costs for rows of `width` words, of which a product takes so many cycles.
pub fn costs<L: Lanes>(width: usize, cycles: f64) -> Costs {
    // The cycles for one word of one entry.
    let (look_up, run_rows) = if shuffler::<L>().is_some() { (0.01, PASS_ROWS) } else { (0.5, 1) };
    let (choice, look_up) = (0.35 * width as f64 / cycles, look_up * width as f64 / cycles);
    let call = L::LANES as f64 - 1.0;
    Costs {
        row_bytes: 8 * width,
        tile_rows: TILE_ROWS,
        call,
        choice,
        look_up,
        run_rows,
        signed: false,
        is_remote: false,
    }
}

pub struct Sheets<'a> {
    group: &'a dyn Lanewise,
    /// One row.
    identity: Sheet,
    #[cfg(target_arch = "x86_64")]
    shuffler: Option<Avx2>,
}

/// By block, then by word, then by entry.
struct Table(Vec<u64>);

fn column(sheet: Sheet) -> Column {
    Column::new(sheet.rows(), sheet)
}

/// With zeros after them, so that any run of them can be made up to whole passes.
fn padded(digits: &[u16]) -> Wiped<u16> {
    Wiped::new([digits, &[0; PASS_ROWS]].concat())
}

impl<'a> Sheets<'a> {
    pub fn new<L: Lanes>(group: &'a dyn Lanewise) -> Self {
        Self {
            group,
            identity: Self::lifted(group, group.identity()),
            #[cfg(target_arch = "x86_64")]
            shuffler: shuffler::<L>(),
        }
    }

    /// From the rows of a public column.
    fn lifted(group: &dyn Lanewise, rows: &[u64]) -> Sheet {
        let width = group.identity().len();
        let mut sheet = Sheet::new(rows.len() / width, width);
        for word in 0..width {
            sheet.line_mut(word).iter_mut().zip(rows.chunks_exact(width)).for_each(|(slot, row)| *slot = row[word]);
        }
        group.lift(&mut sheet);
        sheet
    }

    fn blank(&self, rows: usize) -> Sheet {
        Sheet::new(rows, self.identity.width())
    }

    fn find(&self, block: &[u64], entries: usize, (digits, rows): (&[u16], usize), found: &mut Sheet, first: usize) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.shuffler {
            return shuffles::look_up(avx2, block, entries, &digits[..rows.next_multiple_of(PASS_ROWS)], found, first);
        }
        scan::look_up(block, entries, &digits[..rows], found, first);
    }
}

impl SecretArithmetic for Sheets<'_> {
    fn costs(&self) -> Costs {
        self.group.costs()
    }

    fn load(&self, elements: &[u8]) -> Result<Column> {
        Ok(column(Self::lifted(self.group, self.group.admit(elements)?.storage::<Rows>().words())))
    }

    fn store(&self, mut column: Column) -> Result<SecretBytes> {
        let sheet: &mut Sheet = column.storage_mut();
        self.group.lower(sheet);
        let rows = Rows::from_fn(sheet.rows(), sheet.width(), |row, word| sheet.line(word)[row]);
        Ok(self.group.store(&Column::new(sheet.rows(), rows))?.into())
    }

    /// Neighbouring rows are copied together.
    fn pick(&self, sources: &[&Column], rows: &[Row]) -> Result<Column> {
        Row::check_bounds(rows, sources);
        let (mut picked, mut first) = (self.blank(rows.len()), 0);
        for run in rows.chunk_by(|a, b| a.source() == b.source() && (a.row() + 1 == b.row() || *a == Row::IDENTITY)) {
            let source = sources.get(run[0].source()).map(|source| source.storage::<Sheet>());
            for word in 0..picked.width() {
                let slots = &mut picked.line_mut(word)[first..][..run.len()];
                match (source, slots) {
                    (Some(source), [slot]) => *slot = source.line(word)[run[0].row()],
                    (Some(source), slots) => slots.copy_from_slice(&source.line(word)[run[0].row()..][..run.len()]),
                    (None, slots) => slots.fill(self.identity.line(word)[0]),
                }
            }
            first += run.len();
        }
        if rows.iter().fold(false, |any, row| any | row.is_inverse()) {
            let signs = Vec::from_iter(rows.iter().map(|row| u16::from(row.is_inverse()) * INVERSE));
            self.group.invert(&mut picked, &padded(&signs));
        }
        Ok(column(picked))
    }

    fn multiply(&self, column: &mut Column, factors: &Column) -> Result<()> {
        self.group.multiply(column.storage_mut(), factors.storage());
        Ok(())
    }

    fn square(&self, column: &mut Column, times: usize) -> Result<()> {
        self.group.square(column.storage_mut(), times);
        Ok(())
    }

    fn choose(&self, table: &Column, digits: &[u16]) -> Result<Column> {
        let (mut chosen, digits) = (self.blank(digits.len()), padded(digits));
        scan::choose(table.storage(), &digits, &mut chosen);
        self.group.invert(&mut chosen, &digits);
        Ok(column(chosen))
    }

    fn prepare(&self, table: Column, entries: usize) -> Result<Column> {
        let (sheet, blocks) = (table.storage::<Sheet>(), table.rows() / entries);
        let mut words = vec![0; table.rows() * sheet.width()];
        for word in 0..sheet.width() {
            for (group, line) in sheet.line(word)[..table.rows()].chunks_exact(16 * blocks).enumerate() {
                for block in 0..blocks {
                    let slots = &mut words[(block * sheet.width() + word) * entries + 16 * group..][..16];
                    slots.iter_mut().enumerate().for_each(|(entry, slot)| *slot = line[entry * blocks + block]);
                }
            }
        }
        #[cfg(target_arch = "x86_64")]
        self.shuffler.into_iter().for_each(|avx2| shuffles::slice(avx2, &mut words));
        Ok(Column::new(table.rows(), Table(words)))
    }

    /// What a run writes past its end, the next one overwrites.
    fn look_up(&self, table: &Column, entries: usize, first: usize, run: usize, digits: &[u16]) -> Result<Column> {
        let (mut found, digits) = (self.blank(digits.len()), padded(digits));
        let (Table(words), size) = (table.storage(), entries * found.width());
        for (row, block) in (0..found.rows()).step_by(run).zip(first..) {
            self.find(&words[block * size..][..size], entries, (&digits[row..], run), &mut found, row);
        }
        self.group.invert(&mut found, &digits);
        Ok(column(found))
    }
}
