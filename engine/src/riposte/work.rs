//! The one stage of every role. A piece is pure: it returns what its rows gain, and only the table's owner adds that.

use std::borrow::Cow;
use std::ops::Range;

use proofmill_kernels::expansion::{Block, Expander, Table};
use proofmill_kernels::secret::SecretBytes;
use serde::{Deserialize, Serialize};

use super::tree::Crown;
use super::write::Write;
use super::{Epoch, Scheme, curve, square_root};
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};

/// The trees whose tops are held at once.
const CROWNS: usize = 64;

/// Some writes, as one server has them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Batch<'a> {
    pub epoch: Cow<'a, Epoch>,
    pub server: usize,
    pub writes: Cow<'a, [Write]>,
    /// False for what is published anyway: a recorded epoch, or the tables at the end.
    pub secret: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Piece {
    /// Gives the writes' expansion over these rows if it is `kept`, and their sums if they are `checked`.
    Rows {
        rows: Range<usize>,
        kept: bool,
        checked: bool,
    },
    /// The rest is for the curve scheme. Gives each write's objection.
    Proofs(Range<usize>),
    /// Gives the same columns with the writes in them.
    Columns(Range<usize>, SecretBytes),
    Embed(SecretBytes),
    Combine(SecretBytes),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    /// The piece's first row, write or column.
    pub start: usize,
    pub cells: SecretBytes,
    pub sums: SecretBytes,
    pub objections: Vec<Option<String>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Work<'a, const SECRET: bool>(Batch<'a>);

impl<const IS_SECRET: bool> Stage for Work<'_, IS_SECRET> {
    const NAME: &'static str = if IS_SECRET { "expanding keys" } else { "replaying writes" };
    const UNIT: &'static str = "pieces";
    const SECRET: bool = IS_SECRET;

    type Partial = Vec<Answer>;

    /// Each piece is a shard.
    fn shard_bytes(&self) -> u64 {
        1
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Vec<Answer>> {
        self.0.answer_all(shard, worker)
    }
}

impl<'a> Batch<'a> {
    pub fn new(epoch: &'a Epoch, server: usize, writes: &'a [Write], secret: bool) -> Self {
        Self { epoch: Cow::Borrowed(epoch), server, writes: Cow::Borrowed(writes), secret }
    }

    /// Calls `merge` exactly once for each piece, in any order.
    pub fn run(
        &self,
        session: &Session,
        pieces: &mut (dyn ExactSizeIterator<Item = Piece> + Send),
        merge: &mut (dyn FnMut(Answer) + Send),
    ) -> Result<()> {
        let merge = |answers: Vec<Answer>| {
            answers.into_iter().for_each(&mut *merge);
            Ok(())
        };
        match self.secret {
            true => session.run(Work::<true>(self.clone()), pieces.map(Ok), merge),
            false => session.run(Work::<false>(self.clone()), pieces.map(Ok), merge),
        }
    }

    /// The cells that one piece gives.
    pub fn ask(&self, session: &Session, piece: Piece) -> Result<Vec<u8>> {
        let mut cells = Vec::new();
        self.run(session, &mut [piece].into_iter(), &mut |answer| cells = answer.cells.reveal())?;
        Ok(cells)
    }

    fn answer_all(&self, shard: &Shard, worker: &Worker) -> Result<Vec<Answer>> {
        shard
            .parse(|_, bytes| postcard::from_bytes(bytes))?
            .into_iter()
            .map(|piece| self.answer(piece?, worker))
            .collect()
    }

    fn answer(&self, piece: Piece, worker: &Worker) -> Result<Answer> {
        let (epoch, nothing) = (&*self.epoch, || SecretBytes::zeros(0));
        let cells = |start, cells| Answer { start, cells, sums: nothing(), objections: Vec::new() };
        Ok(match piece {
            Piece::Rows { rows, kept, checked } => {
                let aes = worker.device().expander()?;
                let mut table = aes.table(rows.clone(), epoch.row_bytes() / size_of::<Block>(), None)?;
                let sums = self.add_to(&mut table, &aes, checked)?.into();
                Answer { sums, ..cells(rows.start, if kept { table.into_bytes()? } else { nothing() }) }
            }
            Piece::Proofs(writes) => {
                let objections = curve::objections(epoch, self.server, &self.writes[writes.clone()], worker)?;
                let objections = objections.into_iter().map(|objection| objection.map(str::to_owned)).collect();
                Answer { objections, ..cells(writes.start, nothing()) }
            }
            Piece::Columns(columns, before) => {
                cells(columns.start, curve::expand(epoch, &self.writes, columns, before.expose(), worker)?)
            }
            Piece::Embed(payloads) => cells(0, curve::embed(payloads.expose(), worker)?.into()),
            Piece::Combine(parts) => cells(0, curve::combine(epoch, parts.expose(), worker)?.into()),
        })
    }

    /// XORs the writes' expansions into the table, and returns their sums over its rows if they are `checked`.
    pub fn add_to(&self, table: &mut Table, aes: &Expander, checked: bool) -> Result<Vec<u8>> {
        let mut sums = Vec::new();
        if self.epoch.scheme == Scheme::Tree {
            for writes in self.writes.chunks(CROWNS) {
                let crown = |write| Crown::new(&self.epoch, self.server, write, table.rows(), checked, aes);
                let crowns = Vec::from_iter(writes.iter().map(crown));
                sums.extend(table.add(&Vec::from_iter(crowns.iter().map(Crown::key)))?);
            }
        } else {
            sums = table
                .add(&Vec::from_iter(self.writes.iter().map(|write| square_root::key(&self.epoch, write.key()))))?;
        }
        Ok(if checked { sums.into_flattened() } else { Vec::new() })
    }
}

/// 0 to `count` in parts of at most `most`.
pub(super) fn parts(count: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let most = most.max(1);
    (0..count).step_by(most).map(move |start| start..count.min(start + most))
}
