//! Reading all of a board but its ballots.

use std::collections::BTreeMap;
use std::sync::Mutex;

use sha2::{Digest, Sha256};

use super::{Closing, Level, MAX_ROLL, Manifest, Part};
use crate::record_table::ROWS_PREFIX;
use crate::source::{Member, Source, is_litter, second_record};
use crate::{Error, Result};

/// The numbers in each file of a long list but the last.
pub const PIECE_NUMBERS: usize = 1 << 16;

/// The roll, or the coefficients.
#[derive(Default)]
pub struct Numbers {
    /// Nothing, if they were not to be kept.
    pub bytes: Vec<u8>,
    /// The length and SHA-256 of each piece so far.
    pieces: Vec<(usize, [u8; 32])>,
    /// The pieces that came before their turn.
    early: BTreeMap<u64, (Vec<u8>, [u8; 32])>,
    read: u64,
}

impl Numbers {
    pub fn new(bytes: Vec<u8>, level: Level) -> Self {
        let pieces = bytes.chunks(PIECE_NUMBERS * level.p_bytes());
        let pieces = pieces.map(|piece| (piece.len(), Sha256::digest(piece).into())).collect();
        Self { bytes, pieces, ..Self::default() }
    }

    /// The SHA-256 of the SHA-256 of each piece.
    pub fn digest(&self) -> [u8; 32] {
        self.pieces.iter().fold(Sha256::new(), |hash, (_, piece)| hash.chain_update(piece)).finalize().into()
    }

    fn add(&mut self, path: &str, index: u64, piece: Vec<u8>, digest: [u8; 32], keep: bool) -> Result<()> {
        self.read += piece.len() as u64;
        if self.read > (MAX_ROLL + 1) * Level::Standard.p_bytes() as u64 {
            return Err(Error::refused(path, format_args!("a roll has at most {MAX_ROLL} entries")));
        }
        self.early.insert(index, (piece, digest));
        while let Some((piece, digest)) = self.early.remove(&(self.pieces.len() as u64)) {
            self.pieces.push((piece.len(), digest));
            self.bytes.extend(if keep { &piece[..] } else { &[] });
        }
        Ok(())
    }

    /// Requires the pieces that `count` numbers take. Whether there are exactly so many is a check of the audit.
    fn check(&self, part: fn(u64) -> Part, count: u64, level: Level) -> Result<()> {
        if self.pieces.len() < (count as usize).div_ceil(PIECE_NUMBERS) || !self.early.is_empty() {
            return Err(Error::incomplete(part(self.pieces.len() as u64).path(), "the file is missing"));
        }
        let (width, last) = (level.p_bytes(), self.pieces.len() - 1);
        let fits = |index: usize, bytes: usize| match index == last {
            true => bytes.is_multiple_of(width) && (1..=PIECE_NUMBERS).contains(&(bytes / width)),
            false => bytes == PIECE_NUMBERS * width,
        };
        let odd = self.pieces.iter().enumerate().position(|(index, &(bytes, _))| !fits(index, bytes));
        let cause =
            format!("it must hold {PIECE_NUMBERS} numbers of {width} bytes, or if it is the last from 1 to that");
        odd.map_or(Ok(()), |index| Err(Error::malformed(part(index as u64).path(), cause)))
    }
}

pub struct Board {
    /// The folder that encloses it.
    pub root: String,
    pub manifest: Manifest,
    pub roll: Numbers,
    pub coefficients: Numbers,
    pub closing: Option<Closing>,
    /// How many files are no part of it, and the first.
    pub ignored: Option<(u64, String)>,
}

impl Board {
    /// Returns nothing if the source holds no board. A voter need not keep the roll.
    pub fn read(source: &Source, keep_roll: bool) -> Result<Option<Self>> {
        let is_manifest =
            |path: &str| Part::of(path).filter(|(_, part)| *part == Part::Manifest).map(|(root, _)| root.to_owned());
        let Some(root) = source.first(is_manifest)? else { return Ok(None) };
        let ignored = Mutex::new(None);
        let want = |path: &str| match Part::of(path) {
            Some((_, Part::Manifest)) => true,
            Some((found, part)) if found == root => !matches!(part, Part::Ballot(_)),
            _ if path.starts_with(ROWS_PREFIX) || is_litter(path) => false,
            _ => {
                ignored.lock().expect("nothing panics under the lock").get_or_insert((0, path.to_owned())).0 += 1;
                false
            }
        };
        let (mut manifest, mut closing) = (None, None);
        let (mut roll, mut coefficients) = (Numbers::default(), Numbers::default());
        for member in source.scan(want) {
            let member = member?;
            let (path, bytes) = (&member.path, member.read()?.into_owned());
            let digest = Sha256::digest(&bytes).into();
            source.note(path, digest)?;
            match Part::of(path) {
                Some((found, _)) if found != root => return Err(second_record(path)),
                Some((_, Part::Roll(index))) => roll.add(path, index, bytes, digest, keep_roll)?,
                Some((_, Part::Coefficients(index))) => coefficients.add(path, index, bytes, digest, true)?,
                Some((_, Part::Closing)) => closing = Some(bytes),
                _ => {
                    let read = manifest.insert(Manifest::parse(&bytes).map_err(|flaw| flaw.in_file(path))?);
                    let expected = (read.roll as usize + 1) * read.group.p_bytes();
                    coefficients.bytes.reserve_exact(expected.saturating_sub(coefficients.bytes.len()));
                    roll.bytes.reserve_exact(if keep_roll { expected.saturating_sub(roll.bytes.len()) } else { 0 });
                }
            }
        }
        let manifest = manifest.ok_or_else(|| Error::changed(super::MANIFEST))?;
        roll.check(Part::Roll, manifest.roll, manifest.group)?;
        coefficients.check(Part::Coefficients, manifest.roll + 1, manifest.group)?;
        let closing = closing.map(|bytes| Closing::parse(&bytes, manifest.group)).transpose();
        let closing = closing.map_err(|flaw| flaw.in_file(super::CLOSING))?;
        let ignored = ignored.into_inner().expect("nothing panics under the lock");
        Ok(Some(Self { root, manifest, roll, coefficients, closing, ignored }))
    }

    /// The ballots' files, and the batches of a table.
    pub fn ballots<'a>(&self, source: &'a Source) -> impl Iterator<Item = Result<Member>> + Send + use<'a> {
        let root = self.root.clone();
        source.scan(move |path| {
            path.starts_with(ROWS_PREFIX) || matches!(Part::of(path), Some((found, Part::Ballot(_))) if found == root)
        })
    }
}
