//! Where a cascade stands between two steps.

use std::sync::Arc;

use proofmill_formats::mix::{Column, Hex, Kind, Listed, Party, Role, StepHeader, Table};

use super::cascade::Cascade;
use super::screening::{Fault, Senders, mark_repeats};
use super::transcript::{Digest, Transcript};
use crate::Result;

#[derive(Default)]
pub struct State<'f> {
    /// The steps taken.
    pub steps: usize,
    /// The last step's digest, or before the first the cascade's identity.
    pub previous: Digest,
    /// What the next party gets: the a_l and then the b_l, or the onions.
    pub list: Vec<Column<'f>>,
    /// For each row, why the next party must leave it out.
    pub faults: Vec<Option<Fault>>,
    pub senders: Senders,
    /// Before the first step: all submissions, and what is wrong with the malformed ones.
    pub submissions: Vec<Listed>,
    pub malformed: Vec<(String, String)>,
}

/// What the party signs, and the next step follows.
pub fn step_digest(cascade: &Cascade, party: Party, table: &Table) -> Result<Digest> {
    let transcript = Transcript::new("step").with(cascade.identity).with(party.to_string()).with(&table.header);
    Ok(transcript.with_columns(&table.columns)?.digest())
}

impl<'f> State<'f> {
    pub fn first(cascade: &Cascade) -> Self {
        Self { previous: cascade.identity, ..Self::default() }
    }

    /// The next step's header, without its proofs.
    pub fn header(&self) -> StepHeader {
        let dropped = (0..).zip(&self.faults).filter(|(_, fault)| fault.is_some()).map(|(row, _)| row).collect();
        let (previous, submissions) = (Hex(self.previous.to_vec()), self.submissions.clone());
        StepHeader { previous, submissions, dropped, ..StepHeader::default() }
    }

    /// The next step's whole input as a digest, with which its proofs begin.
    pub fn context(&self, cascade: &Cascade, party: Party) -> Digest {
        Transcript::new("context").with(cascade.identity).with(party.to_string()).with_json(&self.header()).digest()
    }

    /// The rows that have no fault.
    pub fn kept_rows(&self) -> Arc<[u32]> {
        (0..).zip(&self.faults).filter(|(_, fault)| fault.is_none()).map(|(row, _)| row).collect()
    }

    pub fn kept(&self) -> Vec<Column<'f>> {
        let rows = self.kept_rows();
        let keep =
            |column: &Column<'f>| if rows.len() == column.rows() { column.clone() } else { column.keeping(&rows) };
        self.list.iter().map(keep).collect()
    }

    /// Each item that the next step leaves out, with the reason.
    pub fn drops(&self) -> impl Iterator<Item = (String, String)> {
        let named = |(row, fault): (usize, &Option<Fault>)| {
            fault.map(|fault| (self.senders.item(row), fault.reason().to_owned()))
        };
        self.malformed.iter().cloned().chain(self.faults.iter().enumerate().filter_map(named))
    }

    /// The state after the party's step.
    pub fn after(&self, cascade: &Cascade, party: Party, table: &Table<'f>) -> Result<Self> {
        let (rules, columns) = (cascade.rules, &table.columns);
        let mut list = if party.role == Role::Router { columns[..self.list.len()].to_vec() } else { self.list.clone() };
        if rules.kind().is_proven() && rules.decrypts(party) {
            list[rules.width()..].clone_from_slice(&columns[columns.len() - rules.width()..]);
        }
        let (mut faults, mut senders) = (vec![None; table.rows()], Senders::default());
        senders.push(party.to_string(), table.rows());
        // Two onions may hide the same inner one. Only the messages at the end may be equal.
        if rules.kind() == Kind::Universal || rules.kind().is_onion() && party.number < rules.setup.routers {
            mark_repeats(&list[0], &mut faults)?;
        }
        let previous = step_digest(cascade, party, table)?;
        Ok(Self { steps: self.steps + 1, previous, list, faults, senders, ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mix::request::Plan;

    /// A sender can wrap someone else's inner onion again, and look for the message that comes out twice.
    #[test]
    fn an_onion_that_comes_out_twice_goes_no_further_but_a_message_may() {
        let plan = serde_json::json!({"name": "", "kind": "hybrid", "routers": 2, "binary": false});
        let rules = serde_json::from_value::<Plan>(plan).unwrap().rules(vec![0; 16]).unwrap();
        let (cascade, onions) = (Cascade::new(&rules, Vec::new()), Column::new(1, vec![7, 8, 7]));
        let before = State { list: vec![onions.clone()], ..State::default() };
        let faults = |number| {
            let party = Party { role: Role::Router, number };
            before.after(&cascade, party, &Table::new(vec![onions.clone()])).unwrap().faults
        };
        assert_eq!([faults(1), faults(2)], [[None, None, Some(Fault::Repeated)], [None; 3]]);
    }
}
