//! A Parquet file. It is decoded as it is scanned, like a tar.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::{Batch, rows_path};
use crate::json::Flaw;
use crate::parquet_survey::Survey;
use crate::record_table::{check_schema, decoding};
use crate::source::disk::DiskFile;
use crate::source::{Context, Member, share};
use crate::{Error, Result};

/// Rows are decoded about so many bytes at a time.
const BATCH_BYTES: u64 = 4 << 20;
/// The footer does not show how often a dictionary's strings are used. In a batch they come to at most this.
const REPEATED_BYTES: u64 = 64 << 20;

pub(super) struct Parquet {
    file: Arc<DiskFile>,
    metadata: ArrowReaderMetadata,
    /// Of a batch. Each row can repeat a whole dictionary.
    most_rows: u64,
}

/// About what a row group takes once decoded, nulls included, going by the footer.
fn decoded_bytes(group: &RowGroupMetaData) -> u64 {
    let columns = group.columns().iter().map(|column| {
        let width = column.column_descr().type_length().max(8) as u64;
        (column.num_values() as u64).saturating_mul(width).max(column.uncompressed_size() as u64)
    });
    columns.fold(1, u64::saturating_add)
}

impl Parquet {
    pub fn open(file: Arc<DiskFile>, context: &Context) -> Result<Parquet> {
        let Survey { metadata, dictionary_bytes, has_deltas } = Survey::new(&file.file, &file.name, &context.limits)?;
        check_schema(&file.name, metadata.schema())?;
        if has_deltas {
            let cause = "its strings are delta-encoded, which is not supported; save the table with plain encoding";
            return Err(Error::Unsupported(format!("{}: {cause}", file.name)));
        }
        let decoded = metadata.metadata().row_groups().iter().map(decoded_bytes).fold(0, u64::saturating_add);
        context.limits.check_expansion(&file.name, file.len(), decoded)?;
        Ok(Parquet { file, metadata, most_rows: (REPEATED_BYTES / dictionary_bytes.max(1)).clamp(1, 1 << 16) })
    }

    pub fn batches(&self, with_rows: bool, context: &Context) -> impl Iterator<Item = Result<Batch>> + Send {
        let total: u64 = self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as u64).sum();
        let groups = 0..self.metadata.metadata().num_row_groups();
        let (mut rows, mut bytes) = (0, 0);
        groups.flat_map(move |group| self.decode(group, with_rows)).enumerate().map(move |(index, batch)| {
            let batch = batch.map_err(|flaw| Error::damaged(&self.file.name, flaw))?;
            // The footer may have lied.
            rows += batch.num_rows() as u64;
            bytes += batch.get_array_memory_size() as u64;
            context.limits.check_expansion(&self.file.name, self.file.len(), bytes)?;
            let has_rows =
                with_rows && (batch.column(1).null_count() > 0 || batch.column(2).null_count() < batch.num_rows());
            let stream = has_rows.then(|| stream(&batch).map_err(|flaw| Error::damaged(&self.file.name, flaw)));
            let member = stream.transpose()?.map(|stream| Member::from_bytes(rows_path(index), stream));
            Ok(Batch { files: Some(batch), rows: member, position: share(rows, total) })
        })
    }

    fn decode(&self, group: usize, with_rows: bool) -> impl Iterator<Item = Result<RecordBatch, Flaw>> + Send {
        let metadata = self.metadata.metadata().row_group(group);
        let batch_rows = (metadata.num_rows() as u64).saturating_mul(BATCH_BYTES) / decoded_bytes(metadata);
        let columns = ProjectionMask::roots(self.metadata.parquet_schema(), 0..if with_rows { 3 } else { 2 });
        let mut reader = Some(decoding(|| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.file.try_clone()?, self.metadata.clone());
            let builder = builder.with_row_groups(vec![group]).with_projection(columns);
            builder.with_batch_size(batch_rows.clamp(1, self.most_rows) as usize).build()
        }));
        std::iter::from_fn(move || {
            let mut open = match reader.take()? {
                Ok(open) => open,
                Err(flaw) => return Some(Err(flaw)),
            };
            let batch = decoding(|| open.next().transpose()).transpose()?;
            reader = batch.is_ok().then_some(Ok(open));
            Some(batch)
        })
    }
}

fn stream(batch: &RecordBatch) -> Result<Vec<u8>, Flaw> {
    decoding(|| {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        writer.into_inner()
    })
}
