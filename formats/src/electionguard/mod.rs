//! ElectionGuard records: which file is which, and what each says in every dialect.

mod ballot;
mod ballot_table;
mod constants;
mod header;
mod layout;
pub mod manifest;
mod numbers;
mod record;
mod tally;
pub mod write;

pub use ballot::{
    Ballot, Ballots, Branch, Branches, Chain, Contest, Contests, Device, MAX_BALLOT_BYTES, Proof, Proofs, Selection,
    Selections, State, Unreadable,
};
pub use constants::{Constants, Generator};
pub use header::{Context, Guardian, Header, HeaderFiles, KeyProof, MAX_GUARDIANS};
pub use layout::{Part, classify, name_from_path};
pub use numbers::Syntax;
pub use record::{MAX_METADATA_BYTES, Record, Search, Trailer};
pub use tally::{
    Ciphertext, Coefficients, ContestData, DecryptionProof, EncryptedTally, OpenedContest, OpenedData, OpenedSelection,
    Opening, RecoveredPart, SealedContest, SealedSelection, Share,
};

use serde::{Deserialize, Serialize};

/// The most JSON values in a file about one ballot, and in any other file. Keys count too.
const MAX_BALLOT_VALUES: usize = 1 << 20;
const MAX_VALUES: usize = 1 << 24;

/// How a record is written. A record's own version string is not to be trusted, so this is told from its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    V0_95,
    V1_0,
    V1_91,
    /// Specification 2.0 as electionguard-kotlin-multiplatform writes it.
    Egk,
    /// Specification 2.0 as egk-ec writes it.
    EgkEc,
}

/// Dialects of one generation differ only in their syntax.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    V1,
    V1_91,
    V2,
}

impl Dialect {
    pub fn generation(self) -> Generation {
        match self {
            Dialect::V0_95 | Dialect::V1_0 => Generation::V1,
            Dialect::V1_91 => Generation::V1_91,
            Dialect::Egk | Dialect::EgkEc => Generation::V2,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Dialect::V0_95 => "electionguard-0.95",
            Dialect::V1_0 => "electionguard-1.0",
            Dialect::V1_91 => "electionguard-1.91",
            Dialect::Egk => "electionguard-2.0-egk",
            Dialect::EgkEc => "electionguard-2.0-egk-ec",
        }
    }
}

fn unsupported(what: &str) -> crate::Error {
    crate::Error::Unsupported(format!(
        "unsupported format: {what}. The supported ElectionGuard dialects are 0.95, 1.0, 1.91 and 2.0, the last also on P-256"
    ))
}
