//! A caller's column, in whatever chunks and type it comes, as elements, scalars or bytes.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, downcast_integer_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::DataType;
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How scalars and digests are read as numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ByteOrder {
    #[default]
    Big,
    Little,
}

impl ByteOrder {
    pub(super) fn number(self, bytes: &[u8]) -> BigUint {
        if self == ByteOrder::Big { BigUint::from_bytes_be(bytes) } else { BigUint::from_bytes_le(bytes) }
    }

    /// Writes the number into `words`, the lowest first, and says whether it fits.
    fn fill(self, bytes: &[u8], words: &mut [u64]) -> bool {
        let mut all = words.iter_mut();
        let mut put = |word: u64| all.next().map(|place| *place = word).is_some() || word == 0;
        let push = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        match self {
            ByteOrder::Big => {
                let (top, whole) = bytes.as_rchunks();
                whole.iter().rev().all(|&word| put(u64::from_be_bytes(word))) && put(top.iter().fold(0, push))
            }
            ByteOrder::Little => {
                let (whole, top) = bytes.as_chunks();
                whole.iter().all(|&word| put(u64::from_le_bytes(word))) && put(top.iter().rev().fold(0, push))
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Element,
    Scalar,
    /// What a hash takes.
    Bytes,
}

pub struct Input {
    name: String,
    data_type: DataType,
    chunks: Vec<ArrayRef>,
    /// The row after each chunk's last.
    ends: Vec<usize>,
}

fn bytes_at(array: &dyn Array, row: usize) -> Option<&[u8]> {
    array.is_valid(row).then(|| match array.data_type() {
        DataType::FixedSizeBinary(_) => Some(array.as_fixed_size_binary().value(row)),
        DataType::Binary => Some(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Some(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => Some(array.as_binary_view().value(row)),
        DataType::Utf8 => Some(array.as_string::<i32>().value(row).as_bytes()),
        DataType::LargeUtf8 => Some(array.as_string::<i64>().value(row).as_bytes()),
        DataType::Utf8View => Some(array.as_string_view().value(row).as_bytes()),
        _ => None,
    })?
}

impl Input {
    pub fn new(name: String, data_type: DataType, chunks: Vec<ArrayRef>) -> Self {
        let ends = chunks.iter().scan(0, |end, chunk| Some(*end + chunk.len()).inspect(|&next| *end = next)).collect();
        Self { name, data_type, chunks, ends }
    }

    pub(crate) fn of(name: &str, column: ArrayRef) -> Self {
        Self::new(name.to_owned(), column.data_type().clone(), vec![column])
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn rows(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// One column, if this is a whole table.
    pub fn field(&self, name: &str) -> Result<Self> {
        let fields = if let DataType::Struct(fields) = &self.data_type { Some(fields) } else { None };
        let missing = || Error::Column(format!("{} must be a table with the column \"{name}\"", self.name));
        let (index, field) = fields.and_then(|fields| fields.find(name)).ok_or_else(missing)?;
        let chunks = self.chunks.iter().map(|chunk| chunk.as_struct().column(index).clone());
        Ok(Self::new(name.to_owned(), field.data_type().clone(), chunks.collect()))
    }

    /// Every row of a column of binary values or strings, with nothing for a null.
    pub fn values(&self) -> Result<impl Iterator<Item = Option<&[u8]>>> {
        if self.data_type != DataType::Null {
            self.expect(Role::Bytes, 0)?;
        }
        Ok(self.bytes(0..self.rows()))
    }

    pub(super) fn refuse(&self, row: usize, cause: &str) -> Error {
        Error::Column(format!("column \"{}\", row {row}: {cause}", self.name))
    }

    /// The reason for a row that fails alone.
    pub(crate) fn blame(&self, cause: &str) -> String {
        format!("column \"{}\": {cause}", self.name)
    }

    /// Refuses a type that cannot play this role, in a group with elements of `width` bytes.
    pub(super) fn expect(&self, role: Role, width: usize) -> Result<()> {
        use DataType::*;
        let (fits, wanted) = match (role, &self.data_type) {
            // An empty list has this type.
            (_, Null) if self.rows() == 0 => return Ok(()),
            (_, Binary | LargeBinary | BinaryView) => return Ok(()),
            (Role::Element, found) => {
                (*found == FixedSizeBinary(width as i32), format!("binary values of {width} bytes"))
            }
            (_, FixedSizeBinary(_)) => return Ok(()),
            (Role::Scalar, found) => (found.is_integer(), "binary values or integers".to_owned()),
            (Role::Bytes, found) => {
                (matches!(found, Utf8 | LargeUtf8 | Utf8View), "binary values or strings".to_owned())
            }
        };
        let wrong = || format!("column \"{}\" has the type {}, and must hold {wanted}", self.name, self.data_type);
        if fits { Ok(()) } else { Err(Error::Column(wrong())) }
    }

    /// Each chunk that the rows touch, with its own numbers for them.
    fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (&dyn Array, Range<usize>)> {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        let chunks =
            self.chunks[first..].iter().zip(&self.ends[first..]).map(|(chunk, end)| (chunk, end - chunk.len()));
        let touched = chunks.take_while(move |&(_, start)| start < rows.end);
        touched
            .map(move |(chunk, start)| (&**chunk, rows.start.saturating_sub(start)..chunk.len().min(rows.end - start)))
    }

    fn cells(&self, rows: Range<usize>) -> impl Iterator<Item = (&dyn Array, usize)> {
        self.pieces(rows).flat_map(|(chunk, rows)| rows.map(move |row| (chunk, row)))
    }

    /// Nothing for a null.
    pub(super) fn bytes(&self, rows: Range<usize>) -> impl Iterator<Item = Option<&[u8]>> {
        self.cells(rows).map(|(chunk, row)| bytes_at(chunk, row))
    }

    /// Every row of a column of strings or binary values, none of which may be null.
    pub fn strings(&self) -> Result<Vec<Vec<u8>>> {
        self.expect(Role::Bytes, 0)?;
        let owned = |(row, bytes): (usize, Option<&[u8]>)| {
            Ok(bytes.ok_or_else(|| self.refuse(row, "the value is null"))?.to_vec())
        };
        self.bytes(0..self.rows()).enumerate().map(owned).collect()
    }

    /// The rows side by side, without a copy if they already are. A value of another length becomes a null.
    pub(crate) fn elements(&self, rows: Range<usize>, width: usize) -> FixedSizeBinaryArray {
        if let Some((chunk, part)) = self.pieces(rows.clone()).next().filter(|(_, part)| part.len() == rows.len())
            && let Some(chunk) = chunk.as_fixed_size_binary_opt()
        {
            return chunk.slice(part.start, part.len());
        }
        let (mut values, mut valid) = (vec![0; rows.len() * width], Vec::with_capacity(rows.len()));
        for (place, bytes) in values.chunks_exact_mut(width).zip(self.bytes(rows)) {
            valid.push(bytes.filter(|bytes| bytes.len() == width).map(|bytes| place.copy_from_slice(bytes)).is_some());
        }
        FixedSizeBinaryArray::new(width as i32, values.into(), Some(NullBuffer::from(valid)))
    }

    /// Why a row that failed is not a member.
    pub(crate) fn element_flaw(&self, row: usize, width: usize) -> String {
        match self.bytes(row..row + 1).next().flatten() {
            None => "the value is null".to_owned(),
            Some(bytes) if bytes.len() != width => format!("the value has {} bytes, not {width}", bytes.len()),
            Some(_) => "the value is not the canonical encoding of a member of the group".to_owned(),
        }
    }

    /// Writes each row as words, the lowest first, into its share of `words`, which is zeroed. Yields why a row is not
    /// a number below q, which has as many words.
    pub(super) fn scalars(
        &self,
        rows: Range<usize>,
        (q, order): (&[u64], ByteOrder),
        words: &mut [u64],
    ) -> impl Iterator<Item = Option<&'static str>> {
        self.cells(rows).zip(words.chunks_exact_mut(q.len())).map(move |((chunk, row), words)| {
            let fits = match bytes_at(chunk, row) {
                Some([]) => return Some("the value is empty"),
                Some(bytes) => order.fill(bytes, words),
                None if chunk.is_null(row) => return Some("the value is null"),
                None => {
                    let number = downcast_integer_array!(chunk => chunk.value(row).to_usize(), _ => None);
                    let Some(number) = number else { return Some("the number is negative") };
                    order
                        .fill(&if order == ByteOrder::Big { number.to_be_bytes() } else { number.to_le_bytes() }, words)
                }
            };
            let below_q = fits && words.iter().rev().lt(q.iter().rev());
            (!below_q).then_some("the number is not below the group's order (is the byte order right?)")
        })
    }
}
