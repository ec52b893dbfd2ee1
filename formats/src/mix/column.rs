//! Values of one width, read by ranges of rows wherever they are.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::source::File;

/// What is read at a time, unless the caller asks for more.
const SPAN_BYTES: usize = 1 << 22;

/// Cheap to clone. What it gives for a row never changes: if its file does, reading fails.
#[derive(Clone)]
pub struct Column<'f> {
    width: usize,
    rows: usize,
    content: Arc<(Content<'f>, OnceLock<[u8; 32]>)>,
}

enum Content<'f> {
    Memory(Vec<u8>),
    /// For each batch the row after its last, and where its values start.
    Stored(File<'f>, Vec<(usize, u64)>),
    /// For each part the row after its last.
    Joined(Vec<(usize, Column<'f>)>),
    Picked(Column<'f>, Arc<[u32]>),
}

/// What `read` gives for each part that the rows touch, in that part's own numbers for them.
fn gather<T>(
    parts: &[(usize, T)],
    rows: Range<usize>,
    read: impl Fn(&T, Range<usize>) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let (mut values, mut row) = (Vec::new(), rows.start);
    while row < rows.end {
        let index = parts.partition_point(|(end, _)| *end <= row);
        let (start, end) = (index.checked_sub(1).map_or(0, |before| parts[before].0), parts[index].0.min(rows.end));
        let part = read(&parts[index].1, row - start..end - start)?;
        if values.is_empty() {
            values = part
        } else {
            values.extend(part)
        }
        row = end;
    }
    Ok(values)
}

impl<'f> Column<'f> {
    fn of(width: usize, rows: usize, content: Content<'f>) -> Self {
        Self { width, rows, content: Arc::new((content, OnceLock::new())) }
    }

    /// # Panics
    /// If the last value is cut short.
    pub fn new(width: usize, values: Vec<u8>) -> Self {
        assert!(values.len().is_multiple_of(width), "the bytes are not whole values");
        Self::of(width, values.len() / width, Content::Memory(values))
    }

    pub(super) fn stored(width: usize, file: File<'f>, batches: Vec<(usize, u64)>) -> Self {
        Self::of(width, batches.last().map_or(0, |&(end, _)| end), Content::Stored(file, batches))
    }

    /// The rows of one part after another.
    pub fn joined(width: usize, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut rows = 0;
        let with_end = |part: Self| {
            assert_eq!(part.width, width, "the parts differ in width");
            rows += part.rows;
            (rows, part)
        };
        let parts = parts.into_iter().map(with_end).collect();
        Self::of(width, rows, Content::Joined(parts))
    }

    /// Only these rows, which ascend.
    pub fn keeping(&self, kept: &Arc<[u32]>) -> Self {
        Self::of(self.width, kept.len(), Content::Picked(self.clone(), Arc::clone(kept)))
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The values side by side.
    ///
    /// # Panics
    /// If there are no such rows.
    pub fn read(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        assert!(rows.end <= self.rows, "the column has no such rows");
        let width = self.width;
        match &self.content.0 {
            Content::Memory(values) => Ok(values[rows.start * width..rows.end * width].to_vec()),
            Content::Stored(file, batches) => gather(batches, rows, |start, rows| {
                file.read(start + (rows.start * width) as u64..start + (rows.end * width) as u64)
            }),
            Content::Joined(parts) => gather(parts, rows, Self::read),
            Content::Picked(whole, kept) => {
                let (span, mut values) = (SPAN_BYTES.div_ceil(width) as u32, Vec::with_capacity(rows.len() * width));
                for near in kept[rows].chunk_by(|a, b| a / span == b / span) {
                    let first = near[0] as usize;
                    let around = whole.read(first..near[near.len() - 1] as usize + 1)?;
                    near.iter().for_each(|&row| values.extend(&around[(row as usize - first) * width..][..width]));
                }
                Ok(values)
            }
        }
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0..self.rows)
    }

    /// Calls `visit` with each run of rows in turn: its first row, and its values.
    pub fn scan(&self, mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        let span = SPAN_BYTES.div_ceil(self.width);
        let mut starts = (0..self.rows).step_by(span);
        starts.try_for_each(|start| self.read(start..self.rows.min(start + span)).map(|values| visit(start, &values)))
    }

    /// BLAKE3 of the values side by side.
    pub fn digest(&self) -> Result<[u8; 32]> {
        if let Some(digest) = self.content.1.get() {
            return Ok(*digest);
        }
        let mut hasher = blake3::Hasher::new();
        self.scan(|_, values| _ = hasher.update(values))?;
        Ok(*self.content.1.get_or_init(|| hasher.finalize().into()))
    }
}
