//! A record that was converted to one Arrow IPC or Parquet file.

mod ipc;
mod parquet;

use std::sync::Arc;

use arrow_array::RecordBatch;

use self::ipc::Ipc;
use self::parquet::Parquet;
use super::disk::DiskFile;
use super::hashing::Hashing;
use super::names::Roll;
use super::{Context, Member, Step};
use crate::Result;
use crate::record_table::{ROWS_PREFIX, contents};

#[derive(Clone, Copy)]
pub(super) enum Flavour {
    Ipc,
    Parquet,
}

pub(super) struct Table {
    reader: Reader,
    hashing: Hashing,
    context: Context,
}

enum Reader {
    Ipc(Ipc),
    Parquet(Parquet),
}

/// One batch of the table.
struct Batch {
    /// With at least the paths and contents, if any row has a content.
    files: Option<RecordBatch>,
    /// The whole batch, if any row has none and such rows are wanted.
    rows: Option<Member>,
    position: f64,
}

fn rows_path(index: usize) -> String {
    format!("{ROWS_PREFIX}{index}")
}

impl Table {
    pub fn open(file: DiskFile, flavour: Flavour, context: &Context) -> Result<Table> {
        let file = Arc::new(file);
        let reader = match flavour {
            Flavour::Ipc => Reader::Ipc(Ipc::open(Arc::clone(&file))?),
            Flavour::Parquet => Reader::Parquet(Parquet::open(Arc::clone(&file), context)?),
        };
        Ok(Table { reader, hashing: Hashing::start(file, context)?, context: context.clone() })
    }

    pub fn kind(&self) -> &'static str {
        if let Reader::Ipc(_) = self.reader { "arrow" } else { "parquet" }
    }

    pub fn steps<'a>(
        &'a self,
        want: impl Fn(&str) -> bool + Send + 'a,
    ) -> impl Iterator<Item = Result<Step>> + Send + 'a {
        let with_rows = want(&rows_path(0));
        let batches: Box<dyn Iterator<Item = Result<Batch>> + Send> = match &self.reader {
            Reader::Ipc(ipc) => Box::new(ipc.batches(with_rows)),
            Reader::Parquet(parquet) => Box::new(parquet.batches(with_rows, &self.context)),
        };
        let mut roll = Roll::new(&self.context.name, self.context.limits.members);
        let mut split = move |batch: Result<Batch>| {
            let Batch { files, rows, position } = batch?;
            let mut steps = Vec::new();
            for (path, content) in files.iter().flat_map(contents) {
                let path = roll.entry(path.as_bytes())?;
                roll.file(&path)?;
                steps.push(Step { member: want(&path).then(|| Member::from_bytes(path, content.to_vec())), position });
            }
            steps.push(Step { member: rows, position });
            Ok(steps)
        };
        batches.flat_map(move |batch| match split(batch) {
            Ok(steps) => steps.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    pub fn digest(&self) -> Result<[u8; 32]> {
        self.hashing.digest()
    }
}
