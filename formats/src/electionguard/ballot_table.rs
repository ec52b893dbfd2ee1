//! Ballots as an Arrow column, for a record's table.
//!
//! Reading one enforces what reading JSON does: each dialect has exactly its own fields, and its own states.

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::Field;

use super::ballot::EMPTY_CONTEST;
use super::{Ballot, Ballots, Generation, Part, State, Syntax, classify};
use crate::json::{Flaw, Read};
use crate::table::{Cell, Presence, Shape};
use crate::{Result, record_table};

/// A batch is never cut into shards, so this bounds a shard's memory.
const MAX_BATCH_BYTES: usize = 64 << 20;

impl Syntax {
    fn shape(self) -> Shape {
        let presence: fn(&str) -> Presence = match self.dialect.generation() {
            Generation::V1 => |field| match field {
                "Ballot.code_aux" | "Contest.data_c0" | "Contest.data_c1" | "Contest.data_c2" => Presence::Never,
                _ => Presence::Always,
            },
            Generation::V1_91 => |field| match field {
                "Ballot.code_aux" | "Contest.data_c0" | "Contest.data_c1" | "Contest.data_c2" => Presence::Never,
                "Contest.alpha" | "Contest.beta" | "Proof.challenge" | "Branch.a" | "Branch.b" => Presence::Sometimes,
                _ => Presence::Always,
            },
            Generation::V2 => |field| match field {
                "Ballot.code_aux" => Presence::Always,
                "Contest.data_c0" | "Contest.data_c1" | "Contest.data_c2" => Presence::Sometimes,
                _ => Presence::Never,
            },
        };
        Shape { element_bytes: self.element_bytes, presence }
    }

    pub fn ballot_field(self) -> Field {
        let empty = Ballots::new([], self.element_bytes).to_array(self);
        let format = [("proofmill.format".to_owned(), self.dialect.name().to_owned())];
        Field::new("ballot", empty.data_type().clone(), true).with_metadata(format)
    }

    /// The paths and ballots of a member that is a batch of a table. If they are not well formed, no conversion wrote
    /// them, and the table is refused.
    pub fn ballot_rows(self, path: &str, member: &[u8]) -> Result<(StringArray, Ballots)> {
        let read = (|| {
            if member.len() > MAX_BATCH_BYTES {
                return Err(Flaw::new(format_args!("it exceeds {} MiB; write smaller batches", MAX_BATCH_BYTES >> 20)));
            }
            let (paths, items) = record_table::items(member)?;
            if !paths.iter().all(|path| matches!(path.and_then(classify), Some(("", Part::Ballot)))) {
                return Err(Flaw::new("a row has a ballot, but not a ballot's path"));
            }
            Ok((paths, Ballots::from_array(&items, self)?))
        })();
        read.map_err(|flaw| flaw.in_file(&format!("batch {}", path.trim_start_matches(record_table::ROWS_PREFIX))))
    }
}

impl Ballots {
    pub fn to_array(&self, syntax: Syntax) -> ArrayRef {
        Ballot::array(self, &syntax.shape())
    }

    fn from_array(array: &dyn Array, syntax: Syntax) -> Read<Self> {
        let ballots = Ballot::from_array(array, &syntax.shape())?;
        let last = if syntax.dialect.generation() == Generation::V1_91 { State::Discarded } else { State::Challenged };
        if !ballots.state.values().iter().all(|state| (State::Cast as u32..=last as u32).contains(state)) {
            return Err(Flaw::new("a ballot is neither cast nor challenged"));
        }
        let contests = &ballots.contests.items;
        for row in 0..contests.selections.rows() {
            let data = [contests.data_c0.is_valid(row), contests.data_c1.is_valid(row), contests.data_c2.is_valid(row)];
            if contests.selections.of(row).is_empty() {
                return Err(Flaw::new(EMPTY_CONTEST));
            } else if data != [data[0]; 3] || contests.alpha.is_valid(row) != contests.beta.is_valid(row) {
                return Err(Flaw::new("a contest has only a part of its data or of its total"));
            }
        }
        Ok(ballots)
    }

    /// # Panics
    /// If there are no batches.
    pub fn concatenate(mut batches: Vec<Self>, syntax: Syntax) -> Result<Self> {
        batches.sort_by_key(|batch| batch.rows() == 0);
        if batches.get(1).is_none_or(|second| second.rows() == 0) {
            return Ok(batches.swap_remove(0));
        }
        let arrays: Vec<ArrayRef> = batches.into_iter().map(|batch| batch.to_array(syntax)).collect();
        let whole = arrow_select::concat::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        whole
            .map_err(Flaw::new)
            .and_then(|whole| Self::from_array(&whole, syntax))
            .map_err(|flaw| flaw.in_file("ballots"))
    }
}
