//! The table with a verdict for each ballot. `docs/tables.md` gives its schema.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, Schema};
use serde::Serialize;

use crate::Result;
use crate::sink::{DraftFile, TableSink};

const BATCH_ROWS: usize = 1 << 16;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Row {
    pub name: String,
    pub verdict: &'static str,
    pub state: Option<String>,
    pub tracker: Option<String>,
    /// The ids of checks.
    pub failed: Vec<&'static str>,
    pub unchecked: Vec<&'static str>,
}

pub struct VerdictWriter {
    sink: TableSink,
    rows: Vec<Row>,
}

impl VerdictWriter {
    pub fn create(out: &Path) -> Result<Self> {
        let text = |name, nullable| Field::new(name, DataType::Utf8, nullable);
        let checks = |name| Field::new_list(name, text("item", true), false);
        let version = HashMap::from([("proofmill.verdicts".to_owned(), "1".to_owned())]);
        let fields = vec![
            text("item", false).with_metadata(version),
            text("verdict", false),
            text("state", true),
            text("tracker", true),
            checks("failed"),
            checks("unchecked"),
        ];
        Ok(Self {
            sink: TableSink::create(out, DraftFile::replacing, Arc::new(Schema::new(fields)))?,
            rows: Vec::new(),
        })
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() < BATCH_ROWS { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let text =
            |cell: fn(&Row) -> Option<&str>| -> ArrayRef { Arc::new(StringArray::from_iter(rows.iter().map(cell))) };
        let checks = |cell: fn(&Row) -> &[&'static str]| -> ArrayRef {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(rows.iter().map(|row| Some(cell(row).iter().map(Some))));
            Arc::new(lists.finish())
        };
        self.sink.write(vec![
            text(|row| Some(&row.name)),
            text(|row| Some(row.verdict)),
            text(|row| row.state.as_deref()),
            text(|row| row.tracker.as_deref()),
            checks(|row| &row.failed),
            checks(|row| &row.unchecked),
        ])
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.sink.finish()
    }
}
