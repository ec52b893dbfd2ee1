//! Ballots as an Arrow column, for a record's table.
//!
//! Reading one enforces what reading JSON does: each dialect has exactly its own fields, and its own states.

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::Field;

use super::{Ballot, Ballots, Generation, State, Syntax};
use crate::json::{Flaw, Read};
use crate::table::{Cell, Presence, Shape};
use crate::{Result, record_table};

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
        let read =
            record_table::items(member).and_then(|(paths, items)| Ok((paths, Ballots::from_array(&items, self)?)));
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
        match ballots.state.values().iter().all(|state| (State::Cast as u32..=last as u32).contains(state)) {
            true => Ok(ballots),
            false => Err(Flaw::new("a ballot is neither cast nor challenged")),
        }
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
