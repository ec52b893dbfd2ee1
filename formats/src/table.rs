//! Rows to Arrow columns. One declaration gives the row type that readers fill and the columns that protocols read.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray, StringArray, StructArray, UInt32Array,
    UInt64Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use serde::{Deserialize, Serialize};
pub use serde_bytes::ByteBuf;

use crate::json::{Flaw, Read, short};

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

/// Whether a format fills an optional field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Always,
    Sometimes,
    /// Its column is left out of a stored table.
    Never,
}

/// What a stored table's columns depend on.
pub struct Shape {
    pub element_bytes: usize,
    /// For a field named as `Row.field`.
    pub presence: fn(&str) -> Presence,
}

/// A value that can be a cell of a column.
pub trait Cell {
    type Column;
    const OPTIONAL: bool = false;
    /// What the bytes stand for, as the field's metadata says it.
    const MEANING: Option<&str> = None;

    /// A column of the cells, with a null for each `None`. Elements are `element_bytes` wide.
    fn column(cells: &[Option<&Self>], element_bytes: usize) -> Self::Column;

    fn array(column: &Self::Column, shape: &Shape) -> ArrayRef;

    /// Checks an array from outside, but for its own nulls.
    fn from_array(array: &dyn Array, shape: &Shape) -> Read<Self::Column>;
}

fn presence<T: Cell>(field: &str, shape: &Shape) -> Presence {
    if T::OPTIONAL { (shape.presence)(field) } else { Presence::Always }
}

/// A field of a stored struct, unless the format never fills it. `field` is `Row.field`.
pub(crate) fn stored_field<T: Cell>(field: &str, column: &T::Column, shape: &Shape) -> Option<(Arc<Field>, ArrayRef)> {
    let (presence, name) = (presence::<T>(field, shape), field.rsplit('.').next()?);
    let array = (presence != Presence::Never).then(|| T::array(column, shape))?;
    let meaning = T::MEANING.iter().map(|&meaning| ("proofmill.meaning".to_owned(), meaning.to_owned()));
    let field = Field::new(name, array.data_type().clone(), presence == Presence::Sometimes);
    Some((Arc::new(field.with_metadata(meaning.collect::<std::collections::HashMap<_, _>>())), array))
}

/// The inverse of [`stored_field`].
pub(crate) fn read_field<T: Cell>(field: &str, rows: &StructArray, shape: &Shape) -> Read<T::Column> {
    let name = field.rsplit('.').next().unwrap_or(field);
    let column = match (rows.column_by_name(name), presence::<T>(field, shape)) {
        (None, Presence::Always) => Err(Flaw::new("the column is missing")),
        (None, _) => Ok(T::column(&vec![None; rows.len()], shape.element_bytes)),
        (Some(_), Presence::Never) => Err(Flaw::new("this dialect has no such column")),
        (Some(array), Presence::Always) => without_nulls::<T>(array, shape),
        (Some(array), Presence::Sometimes) => T::from_array(array, shape),
    };
    column.map_err(|flaw| flaw.within(format_args!(".{name}")))
}

/// Refuses a field that is unknown or repeated, which another reader might take for the real one.
pub(crate) fn refuse_other_fields(rows: &StructArray, known: &[&str]) -> Read<()> {
    let names = rows.column_names();
    let odd = names.iter().enumerate().find(|&(index, name)| !known.contains(name) || names[..index].contains(name));
    odd.map_or(Ok(()), |(_, name)| Err(Flaw::new(format_args!("the column \"{name:.80}\" is unknown or repeated"))))
}

fn without_nulls<T: Cell>(array: &dyn Array, shape: &Shape) -> Read<T::Column> {
    if array.logical_null_count() > 0 { Err(Flaw::new("a value is null")) } else { T::from_array(array, shape) }
}

pub(crate) fn wrong_type(array: &dyn Array) -> Flaw {
    Flaw::new(format_args!("a column cannot have the type {:.200}", array.data_type().to_string()))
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

/// Implements [`Cell`] for types whose column is one Arrow array.
macro_rules! cells {
    ($($cell:ty => $column:ty, $meaning:expr, |$cells:ident, $width:pat_param| $build:expr;)*) => {$(
        impl $crate::table::Cell for $cell {
            type Column = $column;
            const MEANING: Option<&str> = $meaning;

            fn column(cells: &[Option<&Self>], $width: usize) -> $column {
                let $cells = cells.iter().copied();
                $build
            }

            fn array(column: &$column, _: &$crate::table::Shape) -> arrow_array::ArrayRef {
                std::sync::Arc::new(column.clone())
            }

            fn from_array(array: &dyn arrow_array::Array, shape: &$crate::table::Shape) -> Read<$column> {
                $crate::table::leaf(array, &Self::column(&[], shape.element_bytes))
            }
        }
    )*};
}
pub(crate) use cells;

/// The array, if it has the type of `model`. A string must be short enough for an id.
pub(crate) fn leaf<A: Array + Clone + 'static>(array: &dyn Array, model: &A) -> Read<A> {
    array.as_string_opt::<i32>().into_iter().flatten().flatten().try_for_each(|label| short(label).map(drop))?;
    let typed = array.as_any().downcast_ref::<A>().filter(|_| array.data_type() == model.data_type());
    typed.cloned().ok_or_else(|| wrong_type(array))
}

cells! {
    bool => BooleanArray, None, |cells, _| cells.map(|cell| cell.copied()).collect();
    u32 => UInt32Array, None, |cells, _| cells.map(|cell| cell.copied()).collect();
    u64 => UInt64Array, None, |cells, _| cells.map(|cell| cell.copied()).collect();
    String => StringArray, None, |cells, _| cells.collect();
    ByteBuf => BinaryArray, None, |cells, _| cells.collect();
    Word => FixedSizeBinaryArray, Some("scalar"), |cells, _| fixed_size(cells.map(|cell| cell.map(|x| &x[..])), 32);
    Element => FixedSizeBinaryArray, Some("element"), |cells, width| fixed_size(cells.map(|c| c.map(|x| &x[..])), width);
}

impl<T: Cell> Cell for Option<T> {
    type Column = T::Column;
    const OPTIONAL: bool = true;
    const MEANING: Option<&str> = T::MEANING;

    fn column(cells: &[Option<&Self>], element_bytes: usize) -> T::Column {
        T::column(&cells.iter().map(|cell| cell.and_then(Option::as_ref)).collect::<Vec<_>>(), element_bytes)
    }

    fn array(column: &T::Column, shape: &Shape) -> ArrayRef {
        T::array(column, shape)
    }

    fn from_array(array: &dyn Array, shape: &Shape) -> Read<T::Column> {
        T::from_array(array, shape)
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

    fn array(column: &Self::Column, shape: &Shape) -> ArrayRef {
        let items = T::array(&column.items, shape);
        let field = Field::new_list_field(items.data_type().clone(), false);
        Arc::new(ListArray::new(Arc::new(field), column.offsets.clone(), items, None))
    }

    /// Items before the first row or after the last, as a slice has them, belong to no row and are cut off.
    fn from_array(array: &dyn Array, shape: &Shape) -> Read<Self::Column> {
        let list = array.as_list_opt::<i32>().ok_or_else(|| wrong_type(array))?;
        let (first, last) = (list.offsets()[0] as usize, list.offsets()[list.len()] as usize);
        let items = without_nulls::<T>(&list.values().slice(first, last - first), shape)?;
        Ok(List { offsets: OffsetBuffer::from_lengths(list.offsets().lengths()), items })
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

            fn array(columns: &$columns, shape: &$crate::table::Shape) -> arrow_array::ArrayRef {
                let fields = [$($crate::table::stored_field::<$cell>(
                    concat!(stringify!($row), ".", stringify!($field)), &columns.$field, shape,
                ),)*];
                std::sync::Arc::new(arrow_array::StructArray::from(Vec::from_iter(fields.into_iter().flatten())))
            }

            fn from_array(array: &dyn arrow_array::Array, shape: &$crate::table::Shape) -> Read<$columns> {
                let rows = array.as_any().downcast_ref().ok_or_else(|| $crate::table::wrong_type(array))?;
                $crate::table::refuse_other_fields(rows, &[$(stringify!($field)),*])?;
                Ok($columns {$(
                    $field: $crate::table::read_field::<$cell>(concat!(stringify!($row), ".", stringify!($field)), rows, shape)?,
                )*})
            }
        }
    )*};
}
pub(crate) use table;
