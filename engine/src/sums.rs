//! Products of powers over whole columns, ∏ x_i^e_i, read a block at a time, with every x_i tested for membership.

use std::borrow::Cow;
use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::{Column, Exponents, Group, Kernels, Layout, Row, rows_of, secret_numbers};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};
use crate::statement::{Method, scalar};

/// Of one column's elements. A larger block would gain little from wider windows.
const BLOCK_BYTES: u64 = 16 << 20;

/// Public numbers of one width, big-endian, side by side.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Numbers {
    width: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Numbers {
    pub fn new(width: usize, bytes: Vec<u8>) -> Self {
        assert!(width > 0 && bytes.len().is_multiple_of(width), "the bytes are not whole numbers");
        Self { width, bytes }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bytes.chunks_exact(self.width)
    }

    pub fn get(&self, row: usize) -> BigUint {
        scalar(&self.bytes[row * self.width..][..self.width])
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self::new(self.width, self.bytes[rows.start * self.width..rows.end * self.width].to_vec())
    }

    /// Without the leading zero bytes that all have.
    pub fn narrowed(self) -> Self {
        let zeros = |most: usize, row: &[u8]| row[..most].iter().take_while(|&&byte| byte == 0).count();
        match self.iter().fold(self.width - 1, zeros) {
            0 => self,
            cut => Self::new(self.width - cut, Vec::from_iter(self.iter().map(|row| &row[cut..])).concat()),
        }
    }

    /// The rows that are not below `bound`.
    pub fn at_least(&self, bound: &BigUint) -> Vec<usize> {
        let bound = bound.to_bytes_be();
        let Some(zeros) = self.width.checked_sub(bound.len()) else { return Vec::new() };
        let bound = [vec![0; zeros], bound].concat();
        self.iter().enumerate().filter(|(_, row)| **row >= *bound).map(|(index, _)| index).collect()
    }
}

/// Gives a range of a column's rows.
pub type Reader<'a, T> = Box<dyn Fn(Range<usize>) -> Result<T> + Send + Sync + 'a>;

pub struct Sum<'a> {
    pub rows: usize,
    pub elements: Reader<'a, Vec<u8>>,
    /// Without them, the total is the identity.
    pub exponents: Option<Reader<'a, Numbers>>,
    /// The elements were derived, or have already passed the membership test.
    pub are_members: bool,
    pub with_product: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Total {
    /// ∏ x_i^e_i.
    pub power: Vec<u8>,
    /// ∏ x_i, if it was asked for.
    pub product: Vec<u8>,
}

/// The rows of a column, cut into nearly equal blocks.
pub fn blocks(session: &Session, group: &Group, rows: usize) -> Vec<Range<usize>> {
    let most = (session.options().shard_bytes.unwrap_or(BLOCK_BYTES) as usize / group.element_bytes()).max(1);
    let count = rows.div_ceil(most);
    (0..count).map(|index| index * rows / count..(index + 1) * rows / count).collect()
}

/// The total of each sum, or nothing if it has an element outside the group. `outsider` is told the sum and the row of
/// each such element. Columns are read in turn, by [`blocks`].
///
/// `scope` tells this call from the job's others, so that each keeps its own shards in a checkpoint.
pub fn totals(
    session: &Session,
    (group, scope): (&Group, &str),
    sums: &[Sum],
    mut outsider: impl FnMut(usize, usize) -> Result<()> + Send,
) -> Result<Vec<Option<Total>>> {
    let cut = |(index, sum): (usize, &Sum)| blocks(session, group, sum.rows).into_iter().map(move |rows| (index, rows));
    let plan = Vec::from_iter(sums.iter().enumerate().flat_map(cut)).into_iter().map(|(index, rows)| {
        let Sum { elements, exponents, are_members, with_product, .. } = &sums[index];
        let (first, count) = (rows.start, rows.len());
        let exponents = exponents.as_ref().map(|read| read(rows.clone())).transpose()?;
        let elements = elements(rows)?;
        assert_eq!(elements.len(), count * group.element_bytes(), "a reader gave the wrong number of elements");
        let (are_members, with_product) = (*are_members, *with_product);
        Ok(Block { sum: index, first, elements: elements.into(), exponents, are_members, with_product })
    });
    let mut totals = vec![Some(Total { power: group.identity(), product: group.identity() }); sums.len()];
    session.run(Summing { group: group.clone(), scope: scope.to_owned() }, plan, |parts| {
        for Part { sum, total: part, outsiders, .. } in parts {
            outsiders.into_iter().try_for_each(|row| outsider(sum, row))?;
            totals[sum] = totals[sum].take().zip(part).map(|(total, part)| Total {
                power: group.multiply(&total.power, &part.power),
                product: group.multiply(&total.product, &part.product),
            });
        }
        Ok(())
    })?;
    Ok(totals)
}

/// A column on the device, and its rows that are outside the group, in order.
pub fn load(kernels: &Kernels, method: Method, elements: &[u8], are_members: bool) -> Result<(Column, Vec<usize>)> {
    let (column, decodes) = kernels.decode(elements)?;
    let mut outsiders = match method.for_group(kernels.group()) {
        _ if are_members => Vec::new(),
        Method::Batched => kernels.non_members(&column)?,
        Method::Exact => kernels.non_members_exactly(&column)?,
    };
    outsiders.extend((0..decodes.len()).filter(|&row| !decodes[row]));
    outsiders.sort_unstable();
    Ok((column, outsiders))
}

#[derive(Serialize, Deserialize)]
struct Block<'a> {
    sum: usize,
    first: usize,
    #[serde(with = "serde_bytes", borrow)]
    elements: Cow<'a, [u8]>,
    exponents: Option<Numbers>,
    are_members: bool,
    with_product: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    sum: usize,
    rows: usize,
    total: Option<Total>,
    outsiders: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Summing {
    group: Group,
    scope: String,
}

impl Stage for Summing {
    const NAME: &'static str = "summing";
    const UNIT: &'static str = "elements";

    type Partial = Vec<Part>;

    fn shard_bytes(&self) -> u64 {
        BLOCK_BYTES / 4
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let (group, kernels) = (&self.group, &*worker.kernels(&self.group)?);
        let (g, known) = (group.generator(), kernels.decode_known(&group.generator())?);
        let inverse = group.inverse(&g);
        let run = |block: Block| {
            let (column, outsiders) = load(kernels, worker.method(), &block.elements, block.are_members)?;
            let mut total = Total { power: group.identity(), product: group.identity() };
            // A secret power of g goes in on the device and comes out on the host, so no fixed answer is right.
            let plant = (secret_numbers(1)?[0] as u64).to_be_bytes();
            let unplant = group.power(&inverse, &scalar(&plant));
            if let (Some(exponents), []) = (&block.exponents, &outsiders[..]) {
                let bases = Vec::from_iter(rows_of(0, &column).chain([Row::new(1, 1)]));
                let exponents = Exponents::from_be_bytes(exponents.width.max(8), exponents.iter().chain([&plant[..]]));
                let power = kernels.encode(&kernels.multi_power(&[&column, &known], &bases, &exponents)?)?;
                total.power = group.multiply(&power, &unplant);
            }
            if block.with_product {
                let planted = kernels.decode(&group.power(&g, &scalar(&plant)))?.0;
                let factors = Layout::from_iter([rows_of(0, &column).chain([Row::new(1, 0)])]);
                total.product =
                    group.multiply(&kernels.encode(&kernels.products(&[&column, &planted], &factors)?)?, &unplant);
            }
            let total = outsiders.is_empty().then_some(total);
            let outsiders = outsiders.into_iter().map(|row| block.first + row).collect();
            Ok(Part { sum: block.sum, rows: column.rows(), total, outsiders })
        };
        shard.parse(|_, bytes| run(postcard::from_bytes(bytes)?))?.into_iter().collect()
    }

    fn items(parts: &Self::Partial) -> Option<usize> {
        Some(parts.iter().map(|part| part.rows).sum())
    }
}
