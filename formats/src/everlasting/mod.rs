//! The bulletin board of an everlasting-privacy election. `docs/everlasting.md` gives its layout.

mod ballot;
mod board;
mod manifest;
mod table;
mod write;

pub use ballot::{Ballot, Field, Kind, MAX_BALLOT_BYTES, Shape};
pub use board::{Board, Numbers, PIECE_NUMBERS};
pub use manifest::{Closing, Level, MAX_ELECTIONS, MAX_ROLL, Manifest, Rule};
pub use table::ballot_files;
pub use write::BoardWriter;

pub const MANIFEST: &str = "everlasting.json";
pub const CLOSING: &str = "closing.json";
/// A board's positions have nine digits.
pub const MAX_BALLOTS: u64 = 1_000_000_000;

/// What a file of a board is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Manifest,
    Closing,
    Roll(u64),
    Coefficients(u64),
    Ballot(u64),
}

impl Part {
    pub fn path(self) -> String {
        match self {
            Part::Manifest => MANIFEST.to_owned(),
            Part::Closing => CLOSING.to_owned(),
            Part::Roll(piece) => format!("roll/{piece:03}.bin"),
            Part::Coefficients(piece) => format!("coefficients/{piece:03}.bin"),
            Part::Ballot(position) => format!("ballots/{position:09}.ballot"),
        }
    }

    /// From a path below the enclosing folder.
    pub fn ballot_position(path: &str) -> Option<u64> {
        if let Some(("", Part::Ballot(position))) = Part::of(path) { Some(position) } else { None }
    }

    /// The enclosing folder, with its slash, and the part. Each part has one spelling.
    pub fn of(path: &str) -> Option<(&str, Part)> {
        let name = path.rsplit('/').next()?;
        let number = name.split('.').next()?.parse().ok().filter(|&number| number < MAX_BALLOTS);
        let numbered = number.into_iter().flat_map(|n| [Part::Ballot(n), Part::Roll(n), Part::Coefficients(n)]);
        numbered.chain([Part::Manifest, Part::Closing]).find_map(|part| {
            let root = path.strip_suffix(&part.path())?;
            (root.is_empty() || root.ends_with('/')).then_some((root, part))
        })
    }
}
