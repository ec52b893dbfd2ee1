//! Operations that take binary columns, and give each row some elements or a reason.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::columns::Input;
use crate::job::Session;
use crate::job::pieces::{self, Cut, Piecework};
use crate::{Error, Result};

/// A row's elements, one after another, or why it is not accepted.
pub type Answer = std::result::Result<ByteBuf, String>;

pub fn binary_schema(names: &[impl AsRef<str>]) -> SchemaRef {
    Arc::new(Schema::new(Vec::from_iter(names.iter().map(|name| Field::new(name.as_ref(), DataType::Binary, false)))))
}

/// Some rows of a binary column, on their way to a worker.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    name: String,
    lengths: Vec<usize>,
    values: ByteBuf,
}

impl Packed {
    fn new(name: &str, column: &BinaryArray, rows: &Range<usize>) -> Self {
        let offsets = &column.value_offsets()[rows.start..=rows.end];
        let values = column.value_data()[offsets[0] as usize..offsets[rows.len()] as usize].to_vec().into();
        Self {
            name: name.to_owned(),
            lengths: offsets.array_windows().map(|[start, end]| (end - start) as usize).collect(),
            values,
        }
    }

    pub fn unpack(self) -> Input {
        let values = Buffer::from_vec(self.values.into_vec());
        Input::of(&self.name, Arc::new(BinaryArray::new(OffsetBuffer::from_lengths(self.lengths), values, None)))
    }
}

/// Has the session's workers answer the rows. A row needs about `row_bytes` of memory, or its own size if that is more.
pub fn answer_in_pieces<W: Piecework<Piece = Vec<Packed>, Done = Vec<Answer>>>(
    session: &Session,
    work: W,
    rows: &RecordBatch,
    (row_bytes, piece_bytes): (usize, usize),
) -> Result<Vec<Answer>> {
    let columns =
        || rows.schema_ref().fields().iter().zip(rows.columns().iter().map(|column| column.as_binary::<i32>()));
    let bytes: usize = columns().map(|(_, column)| column.value_data().len()).sum();
    let cut = Cut { rows: rows.num_rows(), row_bytes: row_bytes.max(bytes / rows.num_rows().max(1)), piece_bytes };
    let piece = |rows| Ok(columns().map(|(field, column)| Packed::new(field.name(), column, &rows)).collect());
    let mut answers = vec![Err(String::new()); rows.num_rows()];
    pieces::run(session, work, cut, piece, |rows, mut done| {
        if done.len() != rows.len() {
            return Err(Error::Internal(format!("{} of {} rows were answered", done.len(), rows.len())));
        }
        answers[rows].swap_with_slice(&mut done);
        Ok(())
    })?;
    Ok(answers)
}

/// The columns `accepted` and `reason`, and then the others.
pub fn verdicts(reasons: &mut dyn Iterator<Item = Option<&str>>, others: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let reasons = StringArray::from_iter(reasons);
    let accepted = BooleanArray::from_iter(reasons.iter().map(|reason| Some(reason.is_none())));
    let first: [(_, ArrayRef, _); 2] = [("accepted", Arc::new(accepted), false), ("reason", Arc::new(reasons), true)];
    let others = others.into_iter().map(|(name, column)| (name, column, true));
    RecordBatch::try_from_iter_with_nullable(first.into_iter().chain(others)).expect("each column has every row")
}

/// The verdicts, with a column for each element of an answer.
pub fn to_arrow(answers: &[Answer], names: &[&str]) -> RecordBatch {
    let column = |(index, &name)| {
        let element =
            |answer| Answer::as_ref(answer).ok().and_then(|all| all.chunks(all.len() / names.len()).nth(index));
        (name, Arc::new(BinaryArray::from_iter(answers.iter().map(element))) as ArrayRef)
    };
    let mut reasons = answers.iter().map(|answer| answer.as_ref().err().map(String::as_str));
    verdicts(&mut reasons, names.iter().enumerate().map(column).collect())
}
