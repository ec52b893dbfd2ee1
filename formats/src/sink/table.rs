//! Arrow batches as an IPC file or a Parquet file.

use std::io::BufWriter;
use std::path::Path;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::writer::FileWriter;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::DraftFile;
use crate::{Error, Result};

/// However uneven its rows, a group then yields no batch above the 64 MiB that readers take.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// Nothing is compressed: the bulk of a record is random numbers.
pub struct TableSink {
    writer: Writer,
    schema: SchemaRef,
    name: String,
}

enum Writer {
    Ipc(Box<FileWriter<BufWriter<DraftFile>>>),
    Parquet(Box<ArrowWriter<DraftFile>>),
}

fn failed(name: &str, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::io(name, std::io::Error::other(error))
}

fn extension(out: &Path) -> Option<String> {
    out.extension().map(|extension| extension.to_string_lossy().to_lowercase())
}

impl TableSink {
    /// Whether [`TableSink::create`] takes this name.
    pub fn is_table(out: &Path) -> bool {
        matches!(extension(out).as_deref(), Some("arrow" | "feather" | "ipc" | "parquet"))
    }

    /// The extension of `out` chooses the format, and `draft` whether it may exist.
    pub fn create(out: &Path, draft: fn(&Path) -> Result<DraftFile>, schema: SchemaRef) -> Result<Self> {
        let name = out.display().to_string();
        let writer = match extension(out).as_deref() {
            Some("arrow" | "feather" | "ipc") => {
                Writer::Ipc(FileWriter::try_new_buffered(draft(out)?, &schema).map_err(|e| failed(&name, e))?.into())
            }
            Some("parquet") => {
                let plain = WriterProperties::builder().set_dictionary_enabled(false);
                let properties = plain.set_statistics_enabled(EnabledStatistics::None).build();
                let writer = ArrowWriter::try_new(draft(out)?, schema.clone(), Some(properties));
                Writer::Parquet(writer.map_err(|error| failed(&name, error))?.into())
            }
            _ => return Err(Error::refused(name, "a table's name must end in .arrow or .parquet")),
        };
        Ok(Self { writer, schema, name })
    }

    /// Writes a batch, unless it is empty.
    pub fn write(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let batch = RecordBatch::try_new(self.schema.clone(), columns).map_err(|error| failed(&self.name, error))?;
        match &mut self.writer {
            _ if batch.num_rows() == 0 => Ok(()),
            Writer::Ipc(writer) => writer.write(&batch).map_err(|error| failed(&self.name, error)),
            Writer::Parquet(writer) => {
                let written = writer.write(&batch);
                let flushed = written.and_then(|()| match writer.in_progress_size() {
                    ROW_GROUP_BYTES.. => writer.flush(),
                    _ => Ok(()),
                });
                flushed.map_err(|error| failed(&self.name, error))
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        let draft = match self.writer {
            Writer::Ipc(writer) => {
                let buffered = writer.into_inner().map_err(|error| failed(&self.name, error))?;
                buffered.into_inner().map_err(|error| Error::io(&self.name, error.into_error()))?
            }
            Writer::Parquet(writer) => writer.into_inner().map_err(|error| failed(&self.name, error))?,
        };
        draft.finish()
    }
}
