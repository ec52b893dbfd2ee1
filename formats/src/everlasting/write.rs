//! Writing a board, as a table or as files.

use std::path::Path;

use super::table::{ballot_field, to_array};
use super::{Ballot, Closing, Level, Manifest, PIECE_NUMBERS, Part};
use crate::record_table::{RecordSink, RecordWriter};
use crate::{Result, json};

/// A batch of ballots has about so many bytes.
const BATCH_BYTES: usize = 4 << 20;

/// The board appears whole, when it is finished, or not at all.
pub struct BoardWriter {
    out: RecordSink,
    level: Level,
    /// The paths and ballots of a table's next batch, and their size.
    batch: (Vec<String>, Vec<Ballot>, usize),
    /// The ballots that became rows, and the files that were written as they are.
    pub rows: u64,
    pub files: u64,
}

impl BoardWriter {
    /// A table, a folder or an archive, by the name.
    pub fn create(out: &Path, level: Level, expected_bytes: u64) -> Result<Self> {
        Ok(Self::new(RecordSink::create(out, ballot_field(level), expected_bytes)?, level))
    }

    pub fn table(out: &Path, level: Level) -> Result<Self> {
        Ok(Self::new(RecordSink::Table(RecordWriter::create(out, ballot_field(level))?), level))
    }

    fn new(out: RecordSink, level: Level) -> Self {
        Self { out, level, batch: Default::default(), rows: 0, files: 0 }
    }

    pub fn election(&mut self, manifest: &Manifest, roll: &[u8], coefficients: &[u8]) -> Result<()> {
        self.file(Part::Manifest.path(), json::to_file(manifest))?;
        for (part, numbers) in [(Part::Roll as fn(u64) -> Part, roll), (Part::Coefficients, coefficients)] {
            let mut pieces = (0..).zip(numbers.chunks(PIECE_NUMBERS * self.level.p_bytes()));
            pieces.try_for_each(|(index, piece)| self.file(part(index).path(), piece.to_vec()))?;
        }
        Ok(())
    }

    /// In a table, what has no lists of whole numbers is kept byte for byte.
    pub fn ballot(&mut self, path: String, file: Vec<u8>) -> Result<()> {
        let RecordSink::Table(_) = self.out else { return self.file(path, file) };
        let Ok(ballot) = Ballot::parse(file.clone(), self.level) else { return self.file(path, file) };
        let (paths, ballots, bytes) = &mut self.batch;
        paths.push(path);
        ballots.push(ballot);
        (*bytes, self.rows) = (*bytes + file.len(), self.rows + 1);
        if *bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn close(&mut self, closing: &Closing) -> Result<()> {
        self.flush()?;
        self.file(Part::Closing.path(), json::to_file(closing))
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.out.finish()
    }

    fn file(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        self.files += 1;
        self.out.add(path, bytes)
    }

    fn flush(&mut self) -> Result<()> {
        let RecordSink::Table(writer) = &mut self.out else { return Ok(()) };
        let (paths, ballots, _) = std::mem::take(&mut self.batch);
        writer.rows(paths.into(), to_array(&ballots, self.level))
    }
}
