//! Ballots as an Arrow column, for a board's table. A row and a ballot's file hold the same.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, ListArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema as arrow;

use super::{Ballot, Field, Kind, Level};
use crate::Result;
use crate::json::{Flaw, Read};
use crate::record_table::{self, ROWS_PREFIX};
use crate::table::{refuse_other_fields, wrong_type};

/// A batch is never cut into shards, so this bounds a shard's memory.
const MAX_BATCH_BYTES: usize = 64 << 20;

pub(super) fn ballot_field(level: Level) -> arrow::Field {
    let format = [("proofmill.format".to_owned(), level.name().to_owned())];
    arrow::Field::new("ballot", to_array(&[], level).data_type().clone(), true).with_metadata(format)
}

pub(super) fn to_array(ballots: &[Ballot], level: Level) -> ArrayRef {
    let column = |&field: &Field| {
        let numbers = Vec::from_iter(ballots.iter().map(|ballot| ballot.field(field))).concat();
        let numbers = FixedSizeBinaryArray::new(field.kind().bytes(level) as i32, numbers.into(), None);
        let offsets = OffsetBuffer::from_lengths(ballots.iter().map(|ballot| ballot.numbers(field).len()));
        let item = Arc::new(arrow::Field::new_list_field(numbers.data_type().clone(), false));
        let list: ArrayRef = Arc::new(ListArray::new(item, offsets, Arc::new(numbers), None));
        let meaning = if matches!(field.kind(), Kind::Gp | Kind::Gq) { "element" } else { "scalar" };
        let meaning = [("proofmill.meaning".to_owned(), meaning.to_owned())];
        (Arc::new(arrow::Field::new(field.name(), list.data_type().clone(), false).with_metadata(meaning)), list)
    };
    Arc::new(StructArray::from(Vec::from_iter(Field::ALL.iter().map(column))))
}

/// The path and file of each ballot in a member: a ballot's file, or a batch of a table. A row with a null in it stands
/// for an empty file.
pub fn ballot_files(path: &str, member: &[u8], level: Level) -> Result<Vec<(String, Vec<u8>)>> {
    match path.strip_prefix(ROWS_PREFIX) {
        Some(index) => rows(member, level).map_err(|flaw| flaw.in_file(&format!("batch {index}"))),
        None => Ok(vec![(path.to_owned(), member.to_vec())]),
    }
}

fn rows(member: &[u8], level: Level) -> Read<Vec<(String, Vec<u8>)>> {
    if member.len() > MAX_BATCH_BYTES {
        return Err(Flaw::new(format_args!("it exceeds {} MiB; write smaller batches", MAX_BATCH_BYTES >> 20)));
    }
    let (paths, items) = record_table::items(member)?;
    let items = items.as_struct_opt().ok_or_else(|| wrong_type(&items))?;
    refuse_other_fields(items, &Vec::from_iter(Field::ALL.iter().map(|field| field.name())))?;
    let column = |&field: &Field| {
        let column = items.column_by_name(field.name());
        let column = column.ok_or_else(|| Flaw::new(format_args!("the column {} is missing", field.name())))?;
        let lists = column.as_list_opt::<i32>().ok_or_else(|| wrong_type(column))?;
        let numbers = lists.values().as_fixed_size_binary_opt();
        let numbers = numbers.filter(|numbers| numbers.value_length() as usize == field.kind().bytes(level));
        Ok((field, lists, numbers.ok_or_else(|| wrong_type(column))?))
    };
    let columns: Vec<_> = Field::ALL.iter().map(column).collect::<Read<_>>()?;
    let file = |row: usize| {
        let mut ballot = Ballot::new(level);
        for &(field, lists, numbers) in &columns {
            let numbers = numbers.slice(lists.offsets()[row] as usize, lists.value_length(row) as usize);
            if lists.is_null(row) || numbers.null_count() > 0 {
                return Vec::new();
            }
            ballot.push(field, numbers.value_data());
        }
        ballot.into_bytes()
    };
    let row =
        |(row, path): (usize, Option<&str>)| Ok((crate::json::short(path.unwrap_or_default())?.to_owned(), file(row)));
    paths.iter().enumerate().map(row).collect()
}
