//! The generators h_i of a cascade's proofs of shuffle. They come from a hash of its identity, so that no one knows a
//! relation among them.

use std::ops::Range;

use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::cascade::Cascade;
use super::transcript::{Digest, Transcript};
use crate::Result;
use crate::embedding::Embedding;
use crate::job::pieces::{self, Cut, Piecework};
use crate::job::{Session, Worker};
use crate::spool::{Shelf, Spool};

#[derive(Serialize, Deserialize)]
pub struct Derive(Group, Digest);

impl Piecework for Derive {
    const NAME: &'static str = "deriving a cascade's generators";
    const SECRET: bool = false;

    type Piece = Range<usize>;
    type Done = ByteBuf;

    fn work(&self, rows: Range<usize>, worker: &Worker) -> Result<ByteBuf> {
        let embedding = Embedding::new(&self.0)?;
        let mut uniform = vec![0; rows.len() * embedding.capacity()];
        Transcript::new("generators").with(self.1).expand(rows.start * embedding.capacity(), &mut uniform);
        Ok(embedding.derive(&uniform, worker)?.into())
    }
}

/// The first `rows`. All routers have the same.
pub fn derive(cascade: &Cascade, rows: usize, session: &Session) -> Result<Shelf> {
    let (group, mut spool, mut blocks) = (cascade.rules.group(), Spool::default(), Vec::new());
    let cut = Cut { rows, row_bytes: group.element_bytes(), piece_bytes: 1 << 21 };
    pieces::run(session, Derive(group.clone(), cascade.identity), cut, Ok, |rows, done| {
        spool.put(&done).map(|ticket| blocks.push((rows, ticket)))
    })?;
    Ok(Shelf::new(group.element_bytes(), spool, blocks))
}
