//! Record batches to and from Flight's messages. What comes in costs time and memory in proportion to its bytes.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, make_array, new_null_array};
use arrow_flight::FlightData;
use arrow_flight::utils::{batches_to_flight_data, flight_data_to_arrow_batch};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use flatbuffers::VerifierOptions;
use tonic::{Code, Status};

use crate::guarded;

/// Parts of a header may be shared, so a short one could describe a huge schema.
const HEADER: VerifierOptions = VerifierOptions {
    max_depth: 16,
    max_tables: 1024,
    max_apparent_size: 1 << 18,
    ignore_missing_null_terminator: false,
};
/// Half of what gRPC libraries accept by default.
const ANSWER_BYTES: usize = 2 << 20;

fn malformed(cause: impl Display) -> Status {
    Status::invalid_argument(format!("the Arrow data is malformed: {cause}"))
}

fn children(data_type: &DataType) -> &[Arc<Field>] {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            std::slice::from_ref(item)
        }
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

/// Whether each value has bits of its own: with nulls, views, dictionaries or runs, a few bytes stand for any number.
fn is_plain(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Boolean | Binary | LargeBinary | Utf8 | LargeUtf8 | FixedSizeBinary(1..) => true,
        List(_) | LargeList(_) | FixedSizeList(_, 1..) | Struct(_) => {
            !children(data_type).is_empty() && children(data_type).iter().all(|child| is_plain(child.data_type()))
        }
        other => other.is_primitive(),
    }
}

/// The messages of one call, which together are one batch.
pub struct Decoder {
    schema: Option<SchemaRef>,
    batches: Vec<RecordBatch>,
    rows: usize,
    most_rows: usize,
}

impl Decoder {
    pub fn new(most_rows: usize) -> Self {
        Self { schema: None, batches: Vec::new(), rows: 0, most_rows }
    }

    pub fn push(&mut self, data: &FlightData) -> Result<(), Status> {
        match data.data_header.is_empty() {
            true => Ok(()),
            false => guarded(Code::InvalidArgument, "the Arrow data is malformed", || self.decode(data)),
        }
    }

    fn decode(&mut self, data: &FlightData) -> Result<(), Status> {
        let message = arrow_ipc::root_as_message_with_opts(&HEADER, &data.data_header).map_err(malformed)?;
        match (&self.schema, message.header_as_schema(), message.header_as_record_batch()) {
            (None, Some(header), _) if header.endianness().equals_to_target_endianness() => {
                let schema = try_fb_to_schema(header).map_err(malformed)?;
                if let Some(field) = schema.fields().iter().find(|field| !is_plain(field.data_type())) {
                    let (name, found) = (field.name(), field.data_type());
                    return Err(Status::invalid_argument(format!(
                        "wrong schema: {name:.80?} has the type {found}, which no operation takes"
                    )));
                }
                self.schema = Some(Arc::new(schema));
            }
            (Some(schema), _, Some(header)) => {
                self.rows = self.rows.saturating_add(header.length().try_into().map_err(malformed)?);
                if self.rows > self.most_rows {
                    return Err(Status::out_of_range(format!("a request has at most {} rows", self.most_rows)));
                } else if header.compression().is_some() {
                    return Err(Status::invalid_argument("batches must not be compressed"));
                }
                let lengths = header.buffers().into_iter().flatten().map(|buffer| buffer.length() as u64);
                if lengths.fold(0, u64::saturating_add) > data.data_body.len() as u64 {
                    return Err(malformed("its buffers are larger than its body"));
                }
                // This validates every offset, length and string.
                let batch = flight_data_to_arrow_batch(data, Arc::clone(schema), &HashMap::new()).map_err(malformed)?;
                self.batches.extend(Some(batch).filter(|batch| batch.num_rows() > 0));
            }
            _ => return Err(malformed("a call has one little-endian schema, and then only record batches")),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<RecordBatch, Status> {
        let schema = self.schema.ok_or_else(|| malformed("the call has no schema"))?;
        guarded(Code::InvalidArgument, "the Arrow data is malformed", || {
            concat_batches(&schema, &self.batches).map_err(malformed)
        })
    }
}

/// The rows with the wanted schema. Columns go by name, and one that may hold nulls may be left out.
pub fn conform(rows: &RecordBatch, wanted: &SchemaRef) -> Result<RecordBatch, Status> {
    let wrong = |cause: String| {
        let columns = wanted.fields().iter().map(|field| format!("{}: {}", field.name(), field.data_type()));
        Status::invalid_argument(format!(
            "wrong schema: {cause}. The columns are {}",
            Vec::from_iter(columns).join(", ")
        ))
    };
    let found = rows.schema();
    for (index, field) in found.fields().iter().enumerate() {
        let name = field.name();
        let (_, known) = wanted.column_with_name(name).ok_or_else(|| wrong(format!("{name:.80?} is not a column")))?;
        if found.index_of(name).ok() != Some(index) {
            return Err(wrong(format!("{name:?} is there twice")));
        }
        let differs =
            |(key, value): &(&String, &String)| field.metadata().get(key).is_some_and(|other| other != *value);
        if let Some((key, value)) = known.metadata().iter().find(differs) {
            return Err(wrong(format!("{name:?} must have {key} = {value} in its metadata, or no {key}")));
        }
    }
    let column = |field: &Arc<Field>| match (rows.column_by_name(field.name()), field.name()) {
        (None, _) if field.is_nullable() => Ok(new_null_array(field.data_type(), rows.num_rows())),
        (None, name) => Err(wrong(format!("{name:?} is missing"))),
        (Some(column), name) if column.null_count() > 0 && !field.is_nullable() => {
            Err(wrong(format!("{name:?} has nulls")))
        }
        (Some(column), name) => retype(column, field.data_type())
            .ok_or_else(|| wrong(format!("{name:?} has the type {}, or nulls inside", column.data_type()))),
    };
    let columns = wanted.fields().iter().map(column).collect::<Result<_, _>>()?;
    RecordBatch::try_new(Arc::clone(wanted), columns).map_err(|error| wrong(error.to_string()))
}

/// Libraries differ in what they call a list's items, and in whether they declare them nullable.
fn retype(column: &ArrayRef, wanted: &DataType) -> Option<ArrayRef> {
    use DataType::*;
    let is_alike = match (column.data_type(), wanted) {
        (found, _) if found == wanted => return Some(Arc::clone(column)),
        (List(_), List(_)) | (LargeList(_), LargeList(_)) => true,
        (FixedSizeList(_, found), FixedSizeList(_, size)) => found == size,
        (Struct(found), Struct(fields)) => {
            found.iter().map(|field| field.name()).eq(fields.iter().map(|field| field.name()))
        }
        _ => false,
    };
    let data = is_alike.then(|| column.to_data())?;
    let parts = data.child_data().iter().zip(children(wanted));
    let parts = parts.map(|(part, field)| Some(retype(&make_array(part.clone()), field.data_type())?.to_data()));
    let parts = parts.collect::<Option<_>>()?;
    data.into_builder().data_type(wanted.clone()).child_data(parts).build().ok().map(make_array)
}

/// The schema, and then the rows in messages that any client accepts.
pub fn encode(rows: &RecordBatch) -> Result<Vec<FlightData>, Status> {
    let encode = |parts: &[RecordBatch]| {
        batches_to_flight_data(rows.schema_ref(), parts).map_err(|error| Status::internal(error.to_string()))
    };
    let (mut messages, mut rest) = (encode(&[])?, vec![rows.clone()]);
    while let Some(part) = rest.pop() {
        let message = encode(std::slice::from_ref(&part))?.pop().expect("a batch gives a message");
        let (count, parts) = (part.num_rows(), message.data_body.len().div_ceil(ANSWER_BYTES));
        if parts > 1 && count > 1 {
            let size = count.div_ceil(parts + 1);
            rest.extend((0..count).step_by(size).rev().map(|start| part.slice(start, size.min(count - start))));
        } else {
            // The encoder's buffers have room to spare, which would be kept and not counted.
            messages.push(FlightData { data_body: Bytes::copy_from_slice(&message.data_body), ..message });
        }
    }
    Ok(messages)
}
