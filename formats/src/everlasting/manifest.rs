//! The two JSON files of a board: what the election is, and how it was closed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{MAX_BALLOTS, Shape};
use crate::json::{self, Flaw, Json, Read};

pub const MAX_ROLL: u64 = 4_000_000;
pub const MAX_ELECTIONS: usize = 8;
const MAX_OPTIONS: usize = 4096;
const MAX_VALUES: usize = 2 * MAX_OPTIONS;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    #[default]
    #[serde(rename = "everlasting-3072")]
    Standard,
    /// The paper's, for 80 bits of security.
    #[serde(rename = "everlasting-1024")]
    Paper,
}

impl Level {
    pub const ALL: [Level; 2] = [Level::Standard, Level::Paper];

    pub fn name(self) -> &'static str {
        ["everlasting-3072", "everlasting-1024"][self as usize]
    }

    pub fn p_bytes(self) -> usize {
        [384, 128][self as usize]
    }

    pub fn q_bytes(self) -> usize {
        [32, 20][self as usize]
    }

    /// K.
    pub fn rounds(self) -> usize {
        [128, 80][self as usize]
    }
}

/// Which of a voter's ballots counts, if there are several.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    First,
    Last,
    None,
}

impl Rule {
    pub fn name(self) -> &'static str {
        ["first", "last", "none"][self as usize]
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: u64,
    pub group: Level,
    pub election: String,
    pub options: Vec<String>,
    pub rule: Rule,
    /// M.
    pub roll: u64,
    /// L, the elections that a credential serves; and which of them this is, from 1.
    pub elections: usize,
    pub index: usize,
    /// In hex, if votes are encrypted.
    pub key: Option<String>,
}

impl Manifest {
    pub const VERSION: u64 = 1;

    pub fn parse(bytes: &[u8]) -> Read<Self> {
        let version: u64 = Json::parse(bytes, MAX_VALUES)?.field("version", Json::integer)?;
        if version != Self::VERSION {
            return Err(Flaw::new(format_args!("it has version {version}, and this Proofmill reads version 1")));
        }
        let manifest: Self = json::typed(bytes, MAX_VALUES)?;
        manifest.check().map(|()| manifest)
    }

    /// Refuses what is beyond a limit, or describes no election.
    pub fn check(&self) -> Read<()> {
        let require = |holds: bool, what: String| if holds { Ok(()) } else { Err(Flaw::new(what)) };
        let (options, distinct) = (self.options.len(), HashSet::<_>::from_iter(&self.options).len());
        require((1..=MAX_ROLL).contains(&self.roll), format!("the roll must have from 1 to {MAX_ROLL} entries"))?;
        require(
            (1..=MAX_OPTIONS).contains(&options) && distinct == options,
            format!("there must be from 1 to {MAX_OPTIONS} options, all different"),
        )?;
        require(
            self.elections <= MAX_ELECTIONS && (1..=self.elections).contains(&self.index),
            format!("a credential serves from 1 to {MAX_ELECTIONS} elections, and the index counts them from 1"),
        )?;
        self.options.iter().chain([&self.election]).try_for_each(|label| json::short(label).map(drop))?;
        self.key.iter().try_for_each(|key| hex(key, self.group.p_bytes(), "key").map(drop))
    }

    /// The key of a manifest that has been checked.
    pub fn key(&self) -> Option<Vec<u8>> {
        self.key.as_ref().map(|key| const_hex::decode(key).unwrap_or_default())
    }

    pub fn shape(&self) -> Shape {
        let variables = self.roll.ilog2() as usize + 1;
        Shape { level: self.group, variables, exponents: self.elections + 2, encrypted: self.key.is_some() }
    }
}

/// Fixes the list of ballots.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Closing {
    /// The election's hash, in hex like the other strings.
    pub election: String,
    pub ballots: u64,
    /// The SHA-256 of the SHA-256 of each ballot, in their order.
    pub digest: String,
    /// The private key, if votes are encrypted and it has been published.
    pub key: Option<String>,
}

impl Closing {
    pub fn parse(bytes: &[u8], level: Level) -> Read<Self> {
        let mut closing: Self = json::typed(bytes, MAX_VALUES)?;
        if closing.ballots > MAX_BALLOTS {
            return Err(Flaw::new(format_args!("a board has at most {MAX_BALLOTS} ballots")));
        }
        closing.election = const_hex::encode(hex(&closing.election, 32, "election")?);
        closing.digest = const_hex::encode(hex(&closing.digest, 32, "digest")?);
        closing.key.iter().try_for_each(|key| hex(key, level.q_bytes(), "key").map(drop))?;
        Ok(closing)
    }
}

fn hex(text: &str, bytes: usize, field: &str) -> Read<Vec<u8>> {
    let decoded = const_hex::decode(text).ok().filter(|decoded| decoded.len() == bytes);
    decoded.ok_or_else(|| {
        Flaw::new(format_args!("the {field} must have {bytes} bytes, which is {} hex digits", 2 * bytes))
    })
}
