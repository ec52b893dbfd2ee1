//! Messages as users keep them: lines of text, or a column of a CSV, Arrow or Parquet table.

use std::fs::{self, File};
use std::io::{BufWriter, Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray, LargeStringArray, RecordBatch, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use arrow_schema::{Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::ipc_index::Index;
use crate::json::{self, Flaw, Read};
use crate::parquet_survey::Survey;
use crate::record_table::decoding;
use crate::sink::{DraftFile, TableSink};
use crate::source::Limits;
use crate::{Error, Result};

const COLUMN: &str = "message";

/// How a file holds its messages, by its extension.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Lines,
    Csv(u8),
    Arrow,
    Parquet,
}

fn form(path: &Path) -> Form {
    match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("csv") => Form::Csv(b','),
        Some("tsv") => Form::Csv(b'\t'),
        Some("arrow" | "feather" | "ipc") => Form::Arrow,
        Some("parquet") => Form::Parquet,
        _ => Form::Lines,
    }
}

/// The messages, in chunks. A table with several columns needs the name of one.
pub fn read(path: &Path, column: Option<&str>) -> Result<Vec<ArrayRef>> {
    let name = path.display().to_string();
    let failed = |error| Error::io(&name, error);
    let (bytes, file) = (|| fs::read(path).map_err(failed), || File::open(path).map_err(failed));
    let chunks = match form(path) {
        Form::Lines if column.is_some() => Err(Flaw::new("only a .csv, .tsv, .arrow or .parquet file has columns")),
        Form::Lines => json::text(&bytes()?).and_then(lines),
        Form::Csv(delimiter) => json::text(&bytes()?).and_then(|text| csv_column(text, delimiter, column)),
        Form::Arrow => {
            // The reader reserves whatever the footer states.
            let bytes = bytes()?;
            Index::read(&name, bytes.len() as u64, |range| {
                Ok(bytes[range.start as usize..range.end as usize].to_vec())
            })?;
            arrow_column(bytes, column)
        }
        Form::Parquet => {
            let file = file()?;
            let metadata = Survey::new(&file, &name, &Limits::default())?.metadata;
            parquet_column(ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata), column)
        }
    };
    chunks.map_err(|flaw| flaw.in_file(&name))
}

fn lines(text: &str) -> Read<Vec<ArrayRef>> {
    let lines = Vec::from_iter(text.trim_end_matches(['\r', '\n']).lines());
    match lines.iter().position(|line| line.contains(['\r', '\0'])) {
        Some(line) => Err(Flaw::new(format_args!(
            "line {} has a zero byte or a lone carriage return: save the file as UTF-8, with LF or CRLF",
            line + 1
        ))),
        None => Ok(vec![Arc::new(LargeStringArray::from(lines))]),
    }
}

fn choose<'a>(names: impl Iterator<Item = &'a str>, column: Option<&str>) -> Read<usize> {
    let names = Vec::from_iter(names);
    let fitting =
        (0..names.len()).filter(|&index| column.is_none_or(|column| names[index].trim().eq_ignore_ascii_case(column)));
    match Vec::from_iter(fitting)[..] {
        [index] => Ok(index),
        _ => Err(Flaw::new(format_args!("--column must name one of its columns: {:.400}", names.join(", ")))),
    }
}

fn csv_column(text: &str, delimiter: u8, column: Option<&str>) -> Read<Vec<ArrayRef>> {
    // Where the comma is the decimal mark, spreadsheets write semicolons.
    let header = text.lines().next().unwrap_or_default().as_bytes();
    let delimiter = [delimiter, b';', b'\t'].into_iter().find(|mark| header.contains(mark)).unwrap_or(delimiter);
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
    let names = reader.headers().map_err(Flaw::new)?;
    let (index, width) = (choose(names.iter(), column)?, names.len());
    let is_blank = |record: &csv::StringRecord| width > 1 && record.as_slice().trim_ascii().is_empty();
    let records = reader.records().filter(|record| !record.as_ref().is_ok_and(is_blank));
    let cells = records.map(|record| match record.map_err(Flaw::new)? {
        record if record.len() == width => Ok(Some(record[index].to_owned())),
        record => {
            // After CRLF, a record starts at the LF.
            let before = text.as_bytes().get(..=record.position().map_or(0, csv::Position::byte) as usize);
            let (line, found) = (1 + json::count(before.unwrap_or_default(), b'\n'), record.len());
            Err(Flaw::new(format_args!("line {line} has {found} cells, and the header has {width}")))
        }
    });
    Ok(vec![Arc::new(cells.collect::<Read<LargeStringArray>>()?)])
}

fn index_in(schema: &Schema, column: Option<&str>) -> Read<usize> {
    choose(schema.fields().iter().map(|field| field.name().as_str()), column)
}

/// One column of each batch, with categories spelt out.
fn chunks(batches: impl RecordBatchReader, index: usize) -> Read<Vec<ArrayRef>> {
    let plain = |batch: RecordBatch| match batch.column(index).as_any_dictionary_opt() {
        Some(categories) => arrow_select::take::take(categories.values(), categories.keys(), None),
        None => Ok(batch.column(index).clone()),
    };
    decoding(|| batches.map(|batch| plain(batch?)).collect::<Result<_, _>>())
}

fn arrow_column(file: Vec<u8>, column: Option<&str>) -> Read<Vec<ArrayRef>> {
    let reader = decoding(|| FileReader::try_new(Cursor::new(file), None))?;
    let index = index_in(&reader.schema(), column)?;
    chunks(reader, index)
}

fn parquet_column(builder: ParquetRecordBatchReaderBuilder<File>, column: Option<&str>) -> Read<Vec<ArrayRef>> {
    let only = ProjectionMask::roots(builder.parquet_schema(), [index_in(builder.schema(), column)?]);
    chunks(decoding(|| builder.with_projection(only).build())?, 0)
}

/// `large_binary`, or else `large_string`, for which the messages must be UTF-8.
pub fn column<'a>(messages: impl Iterator<Item = &'a [u8]>, binary: bool) -> ArrayRef {
    let bytes: LargeBinaryArray = messages.map(Some).collect();
    if binary { Arc::new(bytes) } else { Arc::new(LargeStringArray::from(bytes)) }
}

/// The messages that an audit has revealed. They stay in memory, and are copied on their way into a report.
#[derive(Default)]
pub struct Revealed {
    pub texts: Vec<String>,
    bytes: usize,
}

impl Revealed {
    const MAX_BYTES: usize = 256 << 20;

    /// A message counts as it stands in the report's JSON, where one byte can take six.
    pub fn push(&mut self, message: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(message);
        self.bytes += serde_json::to_string(&text).expect("a string has its JSON").len();
        if self.bytes > Self::MAX_BYTES {
            let cause = format_args!("its messages have more than {} MiB, which is the limit", Self::MAX_BYTES >> 20);
            return Err(Error::refused("the record", cause));
        }
        self.texts.push(text.into_owned());
        Ok(())
    }
}

/// Refuses a place where [`write`] would fail.
pub fn check_destination(out: &Path, binary: bool) -> Result<()> {
    if binary && !matches!(form(out), Form::Arrow | Form::Parquet) {
        return Err(Error::refused(out.display(), "binary messages need an .arrow or .parquet file"));
    }
    DraftFile::new(out).map(drop)
}

/// Writes what [`column`] made to a new file. Returns a warning if the file's form cannot hold each message as it is.
pub fn write(out: &Path, messages: &ArrayRef) -> Result<Option<String>> {
    let failed = |error| Error::io(out.display(), error);
    let (count, fate) = match (form(out), messages.as_string_opt::<i64>()) {
        (Form::Lines, Some(texts)) => {
            // A sender must not be able to turn one message into two.
            let is_line =
                |text: &&str| !text.contains(['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']);
            let mut file = BufWriter::new(DraftFile::new(out)?);
            texts.iter().flatten().filter(is_line).try_for_each(|text| writeln!(file, "{text}")).map_err(failed)?;
            file.into_inner().map_err(|error| failed(error.into_error()))?.finish()?;
            (texts.iter().flatten().filter(|text| !is_line(text)).count(), "left out because they hold a line break")
        }
        (Form::Csv(delimiter), Some(texts)) => {
            let is_formula =
                |text: &&str| text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
            let mut file = csv::WriterBuilder::new()
                .delimiter(delimiter)
                .quote_style(csv::QuoteStyle::Always)
                .from_writer(DraftFile::new(out)?);
            for text in [COLUMN].into_iter().chain(texts.iter().flatten()) {
                let cell = if is_formula(&text) { format!("'{text}") } else { text.to_owned() };
                file.write_record([cell]).map_err(|error| failed(error.into()))?;
            }
            file.into_inner().map_err(|error| failed(error.into_error()))?.finish()?;
            (texts.iter().flatten().filter(is_formula).count(), "given a leading ' so that no spreadsheet runs them")
        }
        _ => {
            let schema = Schema::new(vec![Field::new(COLUMN, messages.data_type().clone(), false)]);
            let mut sink = TableSink::create(out, DraftFile::new, Arc::new(schema))?;
            sink.write(vec![messages.clone()])?;
            return sink.finish().map(|()| None);
        }
    };
    Ok((count > 0).then(|| format!("Messages {fate}: {count}. An .arrow or .parquet file holds them as they are.")))
}
