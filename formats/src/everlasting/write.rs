//! Writing a board, as a table or as files.

use std::path::Path;

use super::table::{ballot_field, to_array};
use super::{Ballot, Closing, Level, Manifest, PIECE_NUMBERS, Part};
use crate::record_table::RecordWriter;
use crate::sink::{Sink, TableSink, check_room};
use crate::{Error, Result};

/// A batch of ballots has about so many bytes.
const BATCH_BYTES: usize = 4 << 20;

/// The board appears whole, when it is finished, or not at all.
pub struct BoardWriter {
    out: Out,
    level: Level,
    /// The ballots that became rows, and the files that were written as they are.
    pub rows: u64,
    pub files: u64,
}

enum Out {
    Table { writer: RecordWriter, paths: Vec<String>, ballots: Vec<Ballot>, bytes: usize },
    Files(Sink),
}

impl BoardWriter {
    /// A table if `out` is named like one, and otherwise what [`Sink`] makes of the name.
    pub fn create(out: &Path, level: Level, expected_bytes: u64) -> Result<Self> {
        if !TableSink::is_table(out) {
            return Ok(Self { out: Out::Files(Sink::create(out, expected_bytes)?), level, rows: 0, files: 0 });
        }
        let (table, name) = (Self::table(out, level)?, out.display().to_string());
        let folder = std::path::absolute(out).map_err(|error| Error::io(&name, error))?.with_file_name("");
        check_room(&folder, &name, expected_bytes).map(|()| table)
    }

    pub fn table(out: &Path, level: Level) -> Result<Self> {
        let writer = RecordWriter::create(out, ballot_field(level))?;
        Ok(Self {
            out: Out::Table { writer, paths: Vec::new(), ballots: Vec::new(), bytes: 0 },
            level,
            rows: 0,
            files: 0,
        })
    }

    pub fn election(&mut self, manifest: &Manifest, roll: &[u8], coefficients: &[u8]) -> Result<()> {
        self.json(Part::Manifest, manifest)?;
        for (part, numbers) in [(Part::Roll as fn(u64) -> Part, roll), (Part::Coefficients, coefficients)] {
            let mut pieces = (0..).zip(numbers.chunks(PIECE_NUMBERS * self.level.p_bytes()));
            pieces.try_for_each(|(index, piece)| self.file(part(index).path(), piece.to_vec()))?;
        }
        Ok(())
    }

    /// In a table, what has no lists of whole numbers is kept byte for byte.
    pub fn ballot(&mut self, path: String, file: Vec<u8>) -> Result<()> {
        let Out::Table { paths, ballots, bytes, .. } = &mut self.out else { return self.file(path, file) };
        let Ok(ballot) = Ballot::parse(file.clone(), self.level) else { return self.file(path, file) };
        paths.push(path);
        ballots.push(ballot);
        (*bytes, self.rows) = (*bytes + file.len(), self.rows + 1);
        if *bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn close(&mut self, closing: &Closing) -> Result<()> {
        self.flush()?;
        self.json(Part::Closing, closing)
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        match self.out {
            Out::Table { writer, .. } => writer.finish(),
            Out::Files(sink) => sink.finish(),
        }
    }

    fn json(&mut self, part: Part, value: &impl serde::Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(value).map_err(|error| Error::malformed(part.path(), error))?;
        self.file(part.path(), (text + "\n").into_bytes())
    }

    fn file(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        self.files += 1;
        match &mut self.out {
            Out::Table { writer, .. } => writer.files(&[(path, bytes)]),
            Out::Files(sink) => sink.add(&path, &bytes),
        }
    }

    fn flush(&mut self) -> Result<()> {
        let Out::Table { writer, paths, ballots, bytes } = &mut self.out else { return Ok(()) };
        *bytes = 0;
        writer.rows(std::mem::take(paths).into(), to_array(&std::mem::take(ballots), self.level))
    }
}
