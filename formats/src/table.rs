//! Rows to Arrow columns. One declaration gives the row type that readers fill and the columns that protocols read.

use std::ops::Range;

use arrow_array::{Array, BinaryArray, BooleanArray, FixedSizeBinaryArray, StringArray, UInt32Array, UInt64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use serde::{Deserialize, Serialize};
pub use serde_bytes::ByteBuf;

/// A scalar or a hash: 32 big-endian bytes.
pub type Word = [u8; 32];

/// A group element as a record states it, at the group's width. Nothing about it has been checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Element(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl std::ops::Deref for Element {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A value that can be a cell of a column.
pub trait Cell {
    type Column;

    /// A column of the cells, with a null for each `None`. Elements are `element_bytes` wide.
    fn column(cells: &[Option<&Self>], element_bytes: usize) -> Self::Column;
}

/// A `fixed_size_binary` column.
pub fn fixed_size<'a>(cells: impl ExactSizeIterator<Item = Option<&'a [u8]>>, width: usize) -> FixedSizeBinaryArray {
    // Zeroed pages that are never written take no memory, so a column of nulls is free.
    let mut values = vec![0; cells.len() * width];
    let copy = |(slot, cell): (&mut [u8], Option<&[u8]>)| cell.map(|bytes| slot.copy_from_slice(bytes)).is_some();
    let present: NullBuffer = values.chunks_exact_mut(width).zip(cells).map(copy).collect();
    FixedSizeBinaryArray::new(width as i32, values.into(), Some(present).filter(|nulls| nulls.null_count() > 0))
}

/// A row of a nullable `fixed_size_binary` column.
pub fn stated(column: &FixedSizeBinaryArray, row: usize) -> Option<&[u8]> {
    column.is_valid(row).then(|| column.value(row))
}

macro_rules! cells {
    ($($cell:ty => $column:ty, |$cells:ident, $width:pat_param| $build:expr;)*) => {$(
        impl Cell for $cell {
            type Column = $column;

            fn column(cells: &[Option<&Self>], $width: usize) -> $column {
                let $cells = cells.iter().copied();
                $build
            }
        }
    )*};
}

cells! {
    bool => BooleanArray, |cells, _| cells.map(|cell| cell.copied()).collect();
    u32 => UInt32Array, |cells, _| cells.map(|cell| cell.copied()).collect();
    u64 => UInt64Array, |cells, _| cells.map(|cell| cell.copied()).collect();
    String => StringArray, |cells, _| cells.collect();
    ByteBuf => BinaryArray, |cells, _| cells.collect();
    Word => FixedSizeBinaryArray, |cells, _| fixed_size(cells.map(|cell| cell.map(|word| &word[..])), 32);
    Element => FixedSizeBinaryArray, |cells, width| fixed_size(cells.map(|cell| cell.map(|x| &x[..])), width);
}

impl<T: Cell> Cell for Option<T> {
    type Column = T::Column;

    fn column(cells: &[Option<&Self>], element_bytes: usize) -> T::Column {
        T::column(&cells.iter().map(|cell| cell.and_then(Option::as_ref)).collect::<Vec<_>>(), element_bytes)
    }
}

/// A list column: the items of all its rows, and which of them belong to each row.
pub struct List<Items> {
    offsets: OffsetBuffer<i32>,
    pub items: Items,
}

impl<Items> List<Items> {
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of items in all rows together.
    pub fn total(&self) -> usize {
        self.offsets[self.rows()] as usize
    }

    /// The items of one row.
    pub fn of(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row that an item belongs to.
    pub fn owner(&self, item: usize) -> usize {
        self.offsets.partition_point(|&offset| offset as usize <= item) - 1
    }
}

impl<T: Cell> Cell for Vec<T> {
    type Column = List<T::Column>;

    fn column(cells: &[Option<&Self>], element_bytes: usize) -> Self::Column {
        let items: Vec<Option<&T>> = cells.iter().flatten().flat_map(|list| list.iter().map(Some)).collect();
        let offsets = OffsetBuffer::from_lengths(cells.iter().map(|cell| cell.map_or(0, Vec::len)));
        List { offsets, items: T::column(&items, element_bytes) }
    }
}

/// Declares a row type and the type of its columns, which has the same fields.
macro_rules! table {
    ($($(#[$doc:meta])* $row:ident, $columns:ident { $($(#[$field_doc:meta])* $field:ident: $cell:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub struct $row {
            $($(#[$field_doc])* pub $field: $cell,)*
        }

        #[doc = concat!("Columns of [`", stringify!($row), "`] rows.")]
        pub struct $columns {
            $(pub $field: <$cell as $crate::table::Cell>::Column,)*
        }

        impl $crate::table::Cell for $row {
            type Column = $columns;

            fn column(rows: &[Option<&Self>], element_bytes: usize) -> $columns {
                $columns {$(
                    $field: {
                        let cells: Vec<_> = rows.iter().map(|row| row.map(|row| &row.$field)).collect();
                        <$cell as $crate::table::Cell>::column(&cells, element_bytes)
                    },
                )*}
            }
        }
    )*};
}
pub(crate) use table;
