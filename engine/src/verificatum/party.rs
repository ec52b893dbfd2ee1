//! One party's shuffle: a single proof (PoS), or with pre-computation one about the commitment (PoSC) and one about
//! the ciphertexts (CCPoS).

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_formats::verificatum::{Shape, Tree, flags};

use super::checks::*;
use super::generators::Generators;
use super::hashing::{Awaited, while_hashing};
use super::oracle::{Piece, Prg};
use super::{Court, numbered};
use crate::Result;
use crate::report::{CheckId, Item};
use crate::shuffle::{self, Answer, Claim, Closing, Inputs, List, Lists, Ruling, Scalars};
use crate::sums::Numbers;

/// The rows of a pre-computed commitment that are read at once.
const SPAN: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Whole,
    Permutation,
    Ciphertexts,
}

impl Kind {
    fn name(self) -> &'static str {
        ["PoS", "PoSC", "CCPoS"][self as usize]
    }
}

pub struct Party<'c, 'f> {
    pub court: &'c Court<'c, 'f>,
    pub number: usize,
    pub item: Item,
    /// pk_j for each column.
    pub keys: &'c [Vec<u8>],
    pub input: &'c Tree<'f>,
    pub output: &'c Tree<'f>,
}

/// Whether the party took part. `precomputed` says which proofs the directory has.
///
/// Half a proof counts, and is then refused as incomplete. Skipping it would put the blame on the next party.
pub fn has_shuffled(court: &Court, number: usize, precomputed: bool) -> bool {
    let name = if precomputed { Kind::Ciphertexts } else { Kind::Whole }.name();
    ["Commitment", "Reply"]
        .iter()
        .any(|part| court.directory.get(&numbered(&format!("{name}{part}"), number)).is_some())
}

impl<'f> Party<'_, 'f> {
    /// `capacity` is N0, the rows of a pre-computed commitment. Returns nothing if a file has the wrong shape.
    pub fn verify(&self, capacity: Option<usize>, inputs: Inputs) -> Result<Option<Ruling>> {
        let (court, rows) = (self.court, self.court.rows);
        let Some(u) = self.open("PermutationCommitment", &Shape::Elements(capacity.unwrap_or(rows)))? else {
            return Ok(None);
        };
        // Only now is it known that a file bears out the count.
        let generators = court.generators(capacity.unwrap_or(rows))?;
        let Some(capacity) = capacity else { return self.prove(Kind::Whole, (generators, &u, None), rows, inputs) };

        let committed = self.prove(Kind::Permutation, (generators, &u, None), capacity, Inputs::Members)?;
        let flags = flags(court.directory.require(&numbered("KeepList", self.number))?, capacity)?;
        let kept = flags.map(|flags| Vec::from_iter((0..capacity as u32).filter(|&row| flags[row as usize])));
        let kept = kept.and_then(|kept| match kept.len() {
            count if count == rows => Ok(kept),
            count => Err(format!("it keeps {count} rows for {rows} ciphertexts")),
        });
        court.find(|findings| {
            findings.flaw(KEEP, kept.as_ref().err().map(|why| format!("KeepList: {why}")), || &self.item)
        })?;
        let Ok(kept) = kept else { return Ok(None) };
        let applied = self.prove(Kind::Ciphertexts, (generators, &u, Some(&kept)), rows, inputs)?;
        Ok(applied
            .zip(committed)
            .map(|(applied, committed)| Ruling { holds: applied.holds && committed.holds, ..applied }))
    }

    /// Marks the equations as not judged.
    pub fn give_up(court: &Court, item: &Item) -> Result<()> {
        court.find(|findings| CheckId::all(A..=F).for_each(|check| findings.pass_if(check, false, || item)))
    }

    fn open(&self, name: &str, shape: &Shape) -> Result<Option<Tree<'f>>> {
        self.court.open(&numbered(name, self.number), shape, &self.item)
    }

    fn prove(
        &self,
        kind: Kind,
        (generators, u, kept): (&Generators, &Tree, Option<&[u32]>),
        rows: usize,
        inputs: Inputs,
    ) -> Result<Option<Ruling>> {
        let (court, setting, m) = (self.court, self.court.setting, self.court.setting.widths.columns());
        let [commitment, reply] = match kind {
            // node(A', F') and node(k_A, k_F, k_E).
            Kind::Ciphertexts => [
                Shape::Node(vec![Shape::Element, setting.widths.ciphertext(Shape::Element)]),
                Shape::Node(vec![Shape::Scalar, setting.widths.plaintext(Shape::Scalar), Shape::Scalars(rows)]),
            ],
            _ => setting.proof_shapes(rows, kind == Kind::Whole),
        };
        let commitment = self.open(&format!("{}Commitment", kind.name()), &commitment)?;
        let reply = self.open(&format!("{}Reply", kind.name()), &reply)?;
        let Some((commitment, reply)) = commitment.zip(reply) else { return Ok(None) };

        // The columns of A', of the first F' and k_F, and of k_E.
        let (a, f, k_e) = if kind == Kind::Ciphertexts { (0, 1, 1 + m) } else { (1, 5, 4) };
        let answer = |left: usize, right: usize| -> Result<Answer> {
            Ok(Answer {
                commitment: commitment.rows(left, 0..1)?,
                reply: BigUint::from_bytes_be(&reply.rows(right, 0..1)?),
            })
        };
        let closing =
            || -> Result<_> { Ok(Closing { start: generators.rows(0..1)?, c: answer(3, 2)?, d: answer(4, 3)? }) };
        let keys = if kind == Kind::Permutation { &[] } else { self.keys };
        let columns = keys.iter().enumerate().map(|(j, key)| Ok((key.clone(), answer(f + j, f + j % m)?)));
        let claim = Claim {
            group: &setting.group,
            rows,
            scope: format!("{} {} {}", court.scope(), kind.name(), self.number),
            a: answer(a, 0)?,
            columns: columns.collect::<Result<_>>()?,
            permutation: (kind != Kind::Ciphertexts).then(closing).transpose()?,
            inputs,
        };

        let permutation = |rows: Range<usize>| {
            kept.map_or_else(|| Ok(u.rows(0, rows.clone())?), |kept| select(u, &kept[rows.clone()]))
        };
        let listed = if kept.is_some() { Piece::List(rows, Box::new(permutation)) } else { Piece::File(u.file()) };
        let ciphertexts =
            (kind != Kind::Permutation).then(|| (keys, [self.input, self.output].map(|list| Piece::File(list.file()))));
        let statement =
            setting.statement([Piece::List(rows, Box::new(|rows| generators.rows(rows))), listed], ciphertexts);
        while_hashing(&setting.oracle, (statement, vec![Piece::File(commitment.file())]), |e, v| {
            let lists = Proof {
                party: self,
                generators,
                permutation: &permutation,
                commitment: &commitment,
                reply: &reply,
                k_e,
                e,
                v,
            };
            let report = &mut |findings| court.add(findings);
            shuffle::verify(court.session, &claim, &lists, (SHUFFLE, &self.item), report).map(Some)
        })
    }
}

/// These rows of a list, which ascend.
fn select(list: &Tree, rows: &[u32]) -> Result<Vec<u8>> {
    let mut elements = Vec::new();
    for rows in rows.chunk_by(|a, b| *a as usize / SPAN == *b as usize / SPAN) {
        let span = rows[0] as usize..rows[rows.len() - 1] as usize + 1;
        let all = list.rows(0, span.clone())?;
        let size = all.len() / span.len();
        rows.iter().for_each(|&row| elements.extend(&all[(row as usize - span.start) * size..][..size]));
    }
    Ok(elements)
}

struct Proof<'a> {
    party: &'a Party<'a, 'a>,
    generators: &'a Generators,
    permutation: &'a (dyn Fn(Range<usize>) -> Result<Vec<u8>> + Sync),
    commitment: &'a Tree<'a>,
    reply: &'a Tree<'a>,
    /// Its column in the reply.
    k_e: usize,
    e: &'a Awaited<Prg>,
    v: &'a Awaited<BigUint>,
}

impl Lists for Proof<'_> {
    fn elements(&self, list: List, rows: Range<usize>) -> Result<Vec<u8>> {
        Ok(match list {
            List::Generators => self.generators.rows(rows)?,
            List::Permutation => (self.permutation)(rows)?,
            List::Input(j) => self.party.input.rows(j, rows)?,
            List::Output(j) => self.party.output.rows(j, rows)?,
            List::Chain => self.commitment.rows(0, rows)?,
            List::ChainCommitments => self.commitment.rows(2, rows)?,
        })
    }

    fn scalars(&self, list: Scalars, rows: Range<usize>) -> Result<Numbers> {
        let column = match list {
            Scalars::Batching => return Ok(self.e.wait()?.draws(rows)),
            Scalars::ChainReplies => 1,
            Scalars::Replies => self.k_e,
        };
        Ok(Numbers::new(self.party.court.setting.codec.scalar_bytes(), self.reply.rows(column, rows)?))
    }

    fn challenge(&self) -> Result<BigUint> {
        self.v.wait().cloned()
    }
}
