//! What a back end implements for secrets, and what the algorithms build from it.

use super::SecretBytes;
use crate::{Column, Error, Kernels, Result, Row};

/// In a digit: the entry's inverse is wanted. Only where [`Costs::signed`].
pub const INVERSE: u16 = 1 << 15;

/// Arithmetic on members of one group, in which no branch or address depends on an element or a digit.
///
/// Its columns are its own, and are wiped when dropped. A *table* of B blocks has entry e of block b in row e·B + b.
pub trait SecretArithmetic: Sync {
    fn costs(&self) -> Costs;

    fn load(&self, elements: &[u8]) -> Result<Column>;

    fn store(&self, column: Column) -> Result<SecretBytes>;

    /// The rows named, which are public.
    fn pick(&self, sources: &[&Column], rows: &[Row]) -> Result<Column>;

    /// Multiplies each row by the same row of the factors, whatever the two are.
    fn multiply(&self, column: &mut Column, factors: &Column) -> Result<()>;

    fn square(&self, column: &mut Column, times: usize) -> Result<()>;

    /// Row i is entry `digits[i]` of block i, in a table with a block for each digit.
    fn choose(&self, table: &Column, digits: &[u16]) -> Result<Column>;

    /// A public table, with a power of two from 16 to 2048 of entries in a block, in the form that suits `look_up`.
    fn prepare(&self, table: Column, entries: usize) -> Result<Column>;

    /// Row i is entry `digits[i]` of block `first` + ⌊i/`run`⌋.
    fn look_up(&self, table: &Column, entries: usize, first: usize, run: usize, digits: &[u16]) -> Result<Column>;
}

/// What the algorithms choose their parameters by. The unit of cost is the product of two elements.
#[derive(Debug, Clone, Copy)]
pub struct Costs {
    /// The memory that a row takes.
    pub row_bytes: usize,
    /// How many rows a call should have.
    pub tile_rows: usize,
    /// What a product or a square costs on no rows.
    pub call: f64,
    /// What one entry of a block costs a row, in [`SecretArithmetic::choose`] and in [`SecretArithmetic::look_up`].
    pub choice: f64,
    pub look_up: f64,
    /// A run of look-ups costs as much as the next multiple of this.
    pub run_rows: usize,
    /// Whether digits and picked rows may ask for inverses.
    pub signed: bool,
    /// Whether a call runs on another device, and not on the calling thread.
    pub is_remote: bool,
}

/// The secret arithmetic of one [`Kernels`], which can be interrupted.
pub(super) struct Tools<'a> {
    pub kernels: &'a Kernels,
    pub arithmetic: Box<dyn SecretArithmetic + 'a>,
    pub costs: Costs,
}

impl<'a> Tools<'a> {
    pub fn new(kernels: &'a Kernels) -> Result<Self> {
        if kernels.group().signed() != *kernels.group() {
            return Err(Error::Group("signs are not dropped in constant time: use the signed group".to_owned()));
        }
        let lacking = || Error::Group("this back end has no constant-time kernels".to_owned());
        let arithmetic = kernels.arithmetic().secret().ok_or_else(lacking)?;
        Ok(Self { kernels, costs: arithmetic.costs(), arithmetic })
    }

    pub fn pick(&self, sources: &[&Column], rows: impl IntoIterator<Item = Row>) -> Result<Column> {
        let mut list = Vec::new();
        rows.into_iter().for_each(|row| list.push(row));
        self.arithmetic.pick(sources, &list)
    }

    /// The rows of all the columns, in turn.
    pub fn concatenate(&self, mut columns: Vec<Column>) -> Result<Column> {
        while columns.len() != 1 {
            let join = |columns: &[Column]| {
                let rows = columns.iter().enumerate().flat_map(|(source, column)| crate::rows_of(source, column));
                self.pick(&Vec::from_iter(columns), rows)
            };
            columns = columns.chunks(Row::MAX_SOURCES).map(join).collect::<Result<_>>()?;
        }
        Ok(columns.remove(0))
    }

    pub fn multiply(&self, column: &mut Column, factors: &Column) -> Result<()> {
        assert_eq!(column.rows(), factors.rows());
        self.kernels.spend(column.rows() as u64)?;
        self.arithmetic.multiply(column, factors)
    }

    /// The same for a product that may have no factor yet.
    pub fn include(&self, product: &mut Option<Column>, factors: Column) -> Result<()> {
        match product {
            Some(product) => self.multiply(product, &factors)?,
            None => *product = Some(factors),
        }
        Ok(())
    }

    pub fn square(&self, column: &mut Column, times: usize) -> Result<()> {
        self.kernels.spend((column.rows() * times) as u64)?;
        if times == 0 { Ok(()) } else { self.arithmetic.square(column, times) }
    }

    /// x, x^(2^`spacing`), x^(2^(2·`spacing`)) and so on: `count` columns.
    pub fn repeated_squares(&self, x: Column, count: usize, spacing: usize) -> Result<Vec<Column>> {
        let mut columns = vec![x];
        while let Some(last) = columns.last().filter(|_| columns.len() < count) {
            let mut next = self.pick(&[last], crate::rows_of(0, last))?;
            self.square(&mut next, spacing)?;
            columns.push(next);
        }
        Ok(columns)
    }

    /// A table with a block for each row of the teeth t_j. Entry e is the product of the t_j for which e has bit j.
    ///
    /// If `signed`, it is the last tooth times all the others, each inverted unless e has its bit. That halves the table.
    pub fn subsets(&self, mut teeth: Vec<Column>, signed: bool) -> Result<Column> {
        let blocks = teeth[0].rows();
        let mut table = if signed {
            let mut first = teeth.pop().expect("there is a tooth");
            for tooth in &mut teeth {
                self.multiply(&mut first, &self.pick(&[tooth], crate::rows_of(0, tooth).map(Row::inverse))?)?;
                self.square(tooth, 1)?;
            }
            first
        } else {
            let first = teeth.remove(0);
            self.pick(&[&first], std::iter::repeat_n(Row::IDENTITY, blocks).chain(crate::rows_of(0, &first)))?
        };
        for tooth in &teeth {
            let mut upper = self.pick(&[tooth], (0..table.rows() / blocks).flat_map(|_| crate::rows_of(0, tooth)))?;
            self.multiply(&mut upper, &table)?;
            table = self.concatenate(vec![table, upper])?;
        }
        Ok(table)
    }

    /// For a column of slices x_j of `rows` rows each, the product of the x_j^(2^(j·`squarings`)). Each round of Horner's
    /// rule joins `ways` neighbours.
    pub fn join(&self, mut column: Column, rows: usize, mut squarings: usize, ways: usize) -> Result<Column> {
        while column.rows() > rows {
            let slices = column.rows() / rows;
            let ways = ways.clamp(2, slices);
            let place = |j: usize| {
                let slice = |slice: usize| {
                    (0..rows)
                        .map(move |row| if slice < slices { Row::new(0, slice * rows + row) } else { Row::IDENTITY })
                };
                self.pick(&[&column], (0..slices.div_ceil(ways)).flat_map(|group| slice(group * ways + j)))
            };
            let mut value = place(ways - 1)?;
            for j in (0..ways - 1).rev() {
                self.square(&mut value, squarings)?;
                self.multiply(&mut value, &place(j)?)?;
            }
            (column, squarings) = (value, squarings * ways);
        }
        Ok(column)
    }
}
