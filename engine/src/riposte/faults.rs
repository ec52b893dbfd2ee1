//! The attacks that `generate` plants, in turn. Each is as strong as a cheat could make it, and fails one check.

use proofmill_kernels::secret::{Randomness, Secrets};

use super::client::Point;
use super::{Client, Scheme, square_root, tree};
use crate::Result;
use crate::job::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    TwoRows,
    TwoColumns,
    EqualBits,
    /// One server gets another v, or another `out`.
    DifferentWord,
    /// A server alters a seed, to see whether the audit still passes.
    GuessedRow,
    WrongCorrection,
    BitOfTwo,
    SeedInTwoRows,
    OtherSeed,
    MultipleOfQ,
    WrongOpening,
    /// The write arrives twice.
    Replay,
    Short,
}

use Fault::*;

impl Fault {
    pub fn number(number: usize, scheme: Scheme) -> Self {
        let all: &[Self] = match scheme {
            Scheme::SquareRoot => &[TwoRows, TwoColumns, EqualBits, DifferentWord, GuessedRow, Short, Replay],
            Scheme::Tree => &[WrongCorrection, DifferentWord, Short, Replay],
            Scheme::Curve => {
                &[MultipleOfQ, BitOfTwo, TwoRows, SeedInTwoRows, TwoColumns, OtherSeed, WrongOpening, Short, Replay]
            }
        };
        all[number % all.len()]
    }

    /// Spoils a point's honest keys.
    pub fn plant(
        self,
        session: &Session,
        client: &Client,
        point: &Point,
        keys: &mut Vec<Vec<u8>>,
        randomness: &mut Randomness,
    ) -> Result<()> {
        let epoch = &client.epoch;
        let (row, column) = (point.cell / epoch.columns(), point.cell % epoch.columns());
        let mut flip = |servers: &[usize], at: usize| servers.iter().for_each(|&server| keys[server][at] ^= 2);
        match (epoch.scheme, self) {
            (_, Replay) => {}
            (_, Short) => _ = keys[1].pop(),
            (Scheme::SquareRoot, _) => {
                let [v, s, b] = square_root::offsets(epoch);
                match self {
                    TwoRows => flip(&[1], s + (row + 1) % epoch.rows() * 16),
                    TwoColumns => flip(&[0, 1], v + (column + 1) % epoch.columns() * epoch.cell_bytes),
                    DifferentWord => flip(&[0], v + column * epoch.cell_bytes),
                    GuessedRow => flip(&[0], s + row * 16),
                    _ => keys[1][b + row] ^= 1,
                }
            }
            (Scheme::Tree, DifferentWord) => flip(&[0], tree::out_offset(epoch)),
            (Scheme::Tree, _) => flip(&[0, 1], tree::out_offset(epoch) - tree::LEVEL_BYTES),
            (Scheme::Curve, WrongOpening) => flip(&[1], super::curve::key_bytes(epoch) - 1),
            (Scheme::Curve, _) => *keys = self.prove_falsely(session, client, point, randomness)?,
        }
        Ok(())
    }

    fn prove_falsely(
        self,
        session: &Session,
        client: &Client,
        point: &Point,
        randomness: &mut Randomness,
    ) -> Result<Vec<Vec<u8>>> {
        let prover = client.prover.as_ref().expect("the scheme is on the curve");
        let mut witness = prover.witness(session, point, randomness)?;
        let next = |unit: &Secrets| {
            Secrets::concat([unit.slice(unit.rows() - 1..unit.rows()), unit.slice(0..unit.rows() - 1)])
        };
        let moved = |values: &Secrets| values.add(&witness.row).sub(&next(&witness.row));
        match self {
            BitOfTwo => witness.bits = witness.bits.add(&witness.row),
            TwoRows => witness.bits = moved(&witness.bits),
            SeedInTwoRows => witness.seeds = moved(&witness.seeds),
            OtherSeed => witness.seeds = witness.seeds.add(&witness.row),
            TwoColumns => {
                witness.v = prover.powers(session, Some(&witness.v), &[(witness.message(), &next(&witness.column))])?
            }
            _ => witness.v = prover.powers(session, Some(&witness.v), &[(prover.q(), &witness.seed)])?,
        }
        prover.keys(session, &point.context, &witness, randomness)
    }
}
