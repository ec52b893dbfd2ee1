//! Stages whose shards are ranges of rows.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Session, Shard, Stage, Worker};
use crate::Result;

/// Work in which no row depends on another. The constants are those of a [`Stage`].
pub trait Piecework: Serialize + Send + Sync {
    const NAME: &'static str;
    const SECRET: bool;

    type Piece: Serialize + DeserializeOwned + Send;
    type Done: Serialize + DeserializeOwned;

    fn work(&self, piece: Self::Piece, worker: &Worker) -> Result<Self::Done>;
}

#[derive(Serialize, Deserialize)]
pub struct InPieces<W>(W);

impl<W: Piecework> Stage for InPieces<W> {
    const NAME: &'static str = W::NAME;
    const UNIT: &'static str = "items";
    const SECRET: bool = W::SECRET;

    type Partial = Vec<(Range<usize>, W::Done)>;

    /// Each piece is a shard.
    fn shard_bytes(&self) -> u64 {
        1
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let pieces = shard.parse(|_, bytes| postcard::from_bytes::<(Range<usize>, W::Piece)>(bytes))?;
        let work = |(rows, piece)| Ok((rows, self.0.work(piece, worker)?));
        pieces.into_iter().map(|piece| work(piece?)).collect()
    }

    fn items(partial: &Self::Partial) -> Option<usize> {
        Some(partial.iter().map(|(rows, _)| rows.len()).sum())
    }
}

/// How rows are cut into pieces.
pub struct Cut {
    pub rows: usize,
    pub row_bytes: usize,
    /// Unless the session's options say otherwise.
    pub piece_bytes: usize,
}

/// Pieces are made in order, and merged in any.
pub fn run<W: Piecework>(
    session: &Session,
    work: W,
    cut: Cut,
    mut piece: impl FnMut(Range<usize>) -> Result<W::Piece> + Send,
    mut merge: impl FnMut(Range<usize>, W::Done) -> Result<()> + Send,
) -> Result<()> {
    let bytes = session.options().shard_bytes.map_or(cut.piece_bytes, |bytes| cut.piece_bytes.min(bytes as usize));
    let size = cut.rows.div_ceil(cut.rows.div_ceil(bytes.div_ceil(cut.row_bytes)).max(1)).max(1);
    let ranges = (0..cut.rows).step_by(size).map(|start| start..cut.rows.min(start + size));
    let pieces = ranges.map(|rows| Ok((rows.clone(), piece(rows)?)));
    session.run(InPieces(work), pieces, |done| done.into_iter().try_for_each(|(rows, done)| merge(rows, done)))
}
