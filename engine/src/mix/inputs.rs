//! ElGamal inputs, and their senders' proofs of knowledge.
//!
//! An input is pairs (a_l, b_l) = (g^r_l, m_l·K^r_l). Its proof is T = g^k and s = k + Σ c_l·r_l, where the 128-bit
//! challenges c_l are a hash of the cascade, the sender, all pairs and T. Without it, anyone could submit a power of
//! another's input, and find that message in the output (Pfitzmann's attack).

use std::ops::Range;

use arrow_array::FixedSizeBinaryArray;
use proofmill_formats::mix::{Column, Kind};
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, SecretBytes, Secrets};
use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::cascade::Cascade;
use super::rules::scalar_bytes;
use super::screening::{Fault, Senders};
use super::transcript::{CHALLENGE_BYTES, Digest, Transcript};
use crate::Result;
use crate::embedding::Embedding;
use crate::job::pieces::{self, Cut, Piecework};
use crate::job::{Session, Worker};
use crate::statement::{Member, Statement, scalar};
use crate::sums;

/// The bytes of finished rows in a piece.
const BYTES_TO_ENCRYPT: usize = 1 << 21;
const BYTES_TO_CHECK: usize = 1 << 23;

/// What sender and verifier share.
#[derive(Serialize, Deserialize)]
pub struct Inputs {
    group: Group,
    identity: Digest,
    pairs: usize,
    is_universal: bool,
}

impl Inputs {
    fn new(cascade: &Cascade) -> Self {
        let (rules, identity) = (cascade.rules, cascade.identity);
        Self {
            group: rules.group().clone(),
            identity,
            pairs: rules.pairs(),
            is_universal: rules.kind() == Kind::Universal,
        }
    }

    /// For each row, its challenges. `columns` are the a_l, the b_l and T.
    fn challenges<'s>(&self, columns: &[&[u8]], sender: impl Fn(usize) -> &'s str + Sync) -> Vec<u8> {
        let (width, start) = (self.group.element_bytes(), Transcript::new("input").with(self.identity));
        let mut challenges = vec![0; columns[0].len() / width * self.pairs * CHALLENGE_BYTES];
        challenges.par_chunks_mut(self.pairs * CHALLENGE_BYTES).enumerate().for_each(|(row, challenges)| {
            let mut transcript = start.clone();
            transcript.add(sender(row).as_bytes());
            columns.iter().for_each(|column| transcript.add(&column[row * width..][..width]));
            transcript.expand(0, challenges);
        });
        challenges
    }
}

#[derive(Serialize, Deserialize)]
pub struct Encrypt {
    inputs: Inputs,
    sender: String,
    key: ByteBuf,
}

/// From a table of cells by row, the same by column.
fn transposed(cells: &[u8], columns: usize, cell_bytes: usize) -> Vec<u8> {
    let mut by_column = Vec::with_capacity(cells.len());
    for column in 0..columns {
        cells.chunks(cell_bytes).skip(column).step_by(columns).for_each(|cell| by_column.extend(cell));
    }
    by_column
}

impl Piecework for Encrypt {
    const NAME: &'static str = "encrypting";
    const SECRET: bool = true;

    /// Padded messages, and the seed of their randomness.
    type Piece = (SecretBytes, SecretBytes);
    type Done = Vec<ByteBuf>;

    fn work(&self, (padded, seed): Self::Piece, worker: &Worker) -> Result<Vec<ByteBuf>> {
        let Inputs { group, pairs, is_universal, .. } = &self.inputs;
        let (kernels, ring, embedding) = (worker.kernels(group)?, Ring::new(group.order()), Embedding::new(group)?);
        let seed = seed.expose().try_into().expect("a seed has 32 bytes");
        let mut randomness = Randomness::seeded(&mut ChaCha20Rng::from_seed(seed));
        let width = pairs - usize::from(*is_universal);
        let rows = padded.expose().len() / (width * embedding.capacity());

        let mut m = if *is_universal { group.identity().repeat(rows) } else { Vec::new() };
        m.extend(embedding.embed(&transposed(padded.expose(), width, embedding.capacity()), worker)?);
        let r = Secrets::random_nonzero(&ring, pairs * rows, &mut randomness);
        let (k, g) = (Secrets::random(&ring, rows, &mut randomness), group.generator());
        let a = kernels.secret_powers(None, &[(SecretBase::Fixed(&g), &r)])?.reveal();
        let b = kernels.secret_powers(Some(&m), &[(SecretBase::Fixed(&self.key), &r)])?.reveal();
        let t = kernels.secret_powers(None, &[(SecretBase::Fixed(&g), &k)])?.reveal();

        let columns = Vec::from_iter([&a, &b, &t].into_iter().flat_map(|all| all.chunks(t.len())));
        let c = transposed(&self.inputs.challenges(&columns, |_| &self.sender), *pairs, CHALLENGE_BYTES);
        let products = r.mul(&Secrets::from_be_bytes(&ring, &c, CHALLENGE_BYTES));
        let s = (0..*pairs).fold(k, |sum, l| sum.add(&products.slice(l * rows..(l + 1) * rows)));
        let s = s.to_be_bytes(scalar_bytes(group)).reveal();
        Ok(columns.into_iter().map(<[u8]>::to_vec).chain([s]).map(ByteBuf::from).collect())
    }
}

/// A submission's columns, for padded messages under `key`.
pub fn encrypt(
    cascade: &Cascade,
    (sender, key): (&str, Vec<u8>),
    padded: &[u8],
    randomness: &mut Randomness,
    session: &Session,
) -> Result<Vec<Column<'static>>> {
    let work = Encrypt { inputs: Inputs::new(cascade), sender: sender.to_owned(), key: key.into() };
    let (widths, message_bytes) = (cascade.rules.submission_layout(), cascade.rules.padded_bytes());
    let row_bytes = widths.iter().map(|(_, width, _)| width).sum();
    let cut = Cut { rows: padded.len() / message_bytes, row_bytes, piece_bytes: BYTES_TO_ENCRYPT };
    let mut columns = Vec::from_iter(widths.iter().map(|&(_, width, _)| (width, vec![0; cut.rows * width])));
    let piece = |rows: Range<usize>| {
        Ok((padded[rows.start * message_bytes..rows.end * message_bytes].to_vec().into(), randomness.bytes(32)))
    };
    pieces::run(session, work, cut, piece, |rows, done| {
        for ((width, column), part) in columns.iter_mut().zip(done) {
            column[rows.start * *width..rows.end * *width].copy_from_slice(&part);
        }
        Ok(())
    })?;
    Ok(columns.into_iter().map(|(width, column)| Column::new(width, column)).collect())
}

impl Piecework for Inputs {
    const NAME: &'static str = "checking inputs";
    const SECRET: bool = false;

    /// Rows of submissions, as columns.
    type Piece = (Senders, Vec<ByteBuf>);
    /// The bad rows, each with the first check that it fails.
    type Done = Vec<(u32, Fault)>;

    fn work(&self, (senders, columns): Self::Piece, worker: &Worker) -> Result<Self::Done> {
        let (group, pairs, width) = (&self.group, self.pairs, self.group.element_bytes());
        let columns = Vec::from_iter(columns.iter().map(|column| &column[..]));
        let (a, b, t, s) = (&columns[..pairs], &columns[pairs..2 * pairs], columns[2 * pairs], columns[2 * pairs + 1]);
        let (rows, c) = (t.len() / width, self.challenges(&columns[..=2 * pairs], |row| senders.of(row).0));
        let s = Vec::from_iter(s.chunks(scalar_bytes(group)).map(scalar));

        // T = g^s · ∏ a_l^−c_l
        let mut statement = Statement::new(group, true);
        let g = statement.fixed(&Member::generator(group));
        let [bases, commitments] = [a.concat(), t.to_vec()]
            .map(|values| statement.elements(&FixedSizeBinaryArray::new(width as i32, values.into(), None)));
        let first = statement.next_equation();
        for (row, c) in c.chunks(pairs * CHALLENGE_BYTES).enumerate() {
            let term = |(l, c): (usize, &[u8])| (bases.at(l * rows + row).into(), group.negate(&scalar(c)));
            let terms = c.chunks(CHALLENGE_BYTES).enumerate().map(term);
            statement.equation(Some(commitments.at(row)), terms.chain([(g, s[row].clone())]));
        }
        let outcome = worker.judge(&statement)?;

        // The b_l are in no equation. Tested apart, they cost no long exponent.
        let mut outside = vec![false; rows];
        let (_, outsiders) = sums::load(&*worker.kernels(group)?, worker.method(), &b.concat(), false)?;
        outsiders.into_iter().for_each(|index| outside[index % rows] = true);
        let (identity, masks) = (group.identity(), &columns[..pairs + usize::from(self.is_universal)]);
        let fault = |row: usize| match outcome.holds_among_members(first.plus(row)) {
            holds if holds.is_none() || outside[row] => Some(Fault::Outsider),
            _ if masks.iter().any(|column| column[row * width..][..width] == identity) => Some(Fault::Trivial),
            holds if holds != Some(true) || s[row] >= *group.order() => Some(Fault::Unproven),
            _ => None,
        };
        Ok((0..rows).filter_map(|row| Some((row as u32, fault(row)?))).collect())
    }
}

/// Gives each bad row of the submissions' columns its fault.
pub fn check(
    cascade: &Cascade,
    (senders, columns): (&Senders, &[Column]),
    faults: &mut [Option<Fault>],
    session: &Session,
) -> Result<()> {
    let row_bytes = columns.iter().map(Column::width).sum();
    let cut = Cut { rows: faults.len(), row_bytes, piece_bytes: BYTES_TO_CHECK };
    let piece = |rows: Range<usize>| {
        let values = columns.iter().map(|column| Ok(column.read(rows.clone())?.into()));
        Ok((senders.slice(rows.clone()), session.reading(|| values.collect::<Result<_>>())?))
    };
    pieces::run(session, Inputs::new(cascade), cut, piece, |rows, bad| {
        bad.into_iter().for_each(|(row, fault)| faults[rows.start + row as usize] = Some(fault));
        Ok(())
    })
}
