//! Which items must be left out of a batch. Anyone can work that out, so an auditor confirms each such drop.

use std::ops::Range;

use proofmill_formats::mix::{Column, Hex, Listed, MAX_ROWS, Table, submission_path};
use proofmill_formats::source::File;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cascade::Cascade;
use super::checks::*;
use super::examiner::Examiner;
use super::inputs;
use super::state::State;
use super::transcript::Transcript;
use crate::Result;
use crate::report::{CheckId, Item};

/// Why an item is left out, in the order of the checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Outsider,
    Trivial,
    Unproven,
    Repeated,
    /// Only the router can tell.
    Unopened,
}

impl Fault {
    pub fn reason(self) -> &'static str {
        match self {
            Fault::Outsider => "an element is not the canonical encoding of a member of the group",
            Fault::Trivial => "an element that should hide the message is the identity",
            Fault::Unproven => "the proof of knowledge does not hold for this sender in this cascade",
            Fault::Repeated => "it repeats an item that comes earlier in the list; either may be the copy",
            Fault::Unopened => "the router says that this onion does not open",
        }
    }
}

/// Whose the rows of a list are: each name with the row after its last.
#[derive(Default, Serialize, Deserialize)]
pub struct Senders(Vec<(usize, String)>);

impl Senders {
    pub fn push(&mut self, name: String, rows: usize) {
        self.0.push((self.rows() + rows, name));
    }

    fn rows(&self) -> usize {
        self.0.last().map_or(0, |(end, _)| *end)
    }

    fn index(&self, row: usize) -> usize {
        self.0.partition_point(|(end, _)| *end <= row)
    }

    /// The name, and the row's place among those with that name.
    pub fn of(&self, row: usize) -> (&str, usize) {
        let index = self.index(row);
        (&self.0[index].1, row - index.checked_sub(1).map_or(0, |before| self.0[before].0))
    }

    /// As reports name a row.
    pub fn item(&self, row: usize) -> String {
        let (name, row) = self.of(row);
        format!("{name}#{row}")
    }

    /// The names for some rows, at least one.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let touched = &self.0[self.index(rows.start)..=self.index(rows.end - 1)];
        Self(touched.iter().map(|(end, name)| (end - rows.start, name.clone())).collect())
    }
}

/// Among the rows without a fault, marks all but the first of each value.
pub fn mark_repeats(column: &Column, faults: &mut [Option<Fault>]) -> Result<()> {
    let mut prints: Vec<([u8; 16], u32)> = Vec::with_capacity(column.rows());
    // Under a secret key, no one can look for two values with one fingerprint.
    let key = rand::random();
    column.scan(|start, values| {
        let print = |(row, value)| (*blake3::keyed_hash(&key, value).as_bytes().first_chunk().expect("16 of 32"), row);
        let rows = (start as u32..column.rows() as u32).into_par_iter().zip(values.par_chunks(column.width()));
        prints.par_extend(rows.map(print));
    })?;
    prints.retain(|&(_, row)| faults[row as usize].is_none());
    prints.par_sort_unstable();
    for &[_, (_, row)] in prints.array_windows().filter(|[a, b]| a.0 == b.0) {
        faults[row as usize] = Some(Fault::Repeated);
    }
    Ok(())
}

/// The senders' submissions as one list, with no row judged yet.
pub fn gather<'f>(
    cascade: &Cascade,
    submissions: Vec<(String, std::result::Result<Table<'f>, String>)>,
) -> Result<State<'f>> {
    let (mut state, mut tables) = (State::first(cascade), Vec::new());
    for (sender, table) in submissions {
        let digest = |table: &Table| Transcript::new("submission").with_columns(&table.columns);
        let digest = table.as_ref().ok().map(digest).transpose()?.map(|hash| Hex(hash.digest().to_vec()));
        match table {
            Ok(table) => {
                state.senders.push(sender.clone(), table.rows());
                tables.push(table.columns);
            }
            Err(reason) => state.malformed.push((sender.clone(), reason)),
        }
        if state.senders.rows() > MAX_ROWS {
            let cause = format!("with it, the submissions have more than {MAX_ROWS} items");
            return Err(proofmill_formats::Error::refused(submission_path(&sender), cause).into());
        }
        state.submissions.push(Listed { sender, digest });
    }
    let layout = cascade.rules.submission_layout();
    let join = |index: usize| Column::joined(layout[index].1, tables.iter().map(|columns| columns[index].clone()));
    (state.list, state.faults) = ((0..layout.len()).map(join).collect(), vec![None; state.senders.rows()]);
    Ok(state)
}

/// Opens submissions. One that is malformed is no reason to stop. But if it is marked as having been whole for the
/// first router, a cut or damaged file is a bad copy.
pub fn open<'f>(cascade: &Cascade, submissions: Vec<(&str, File<'f>, bool)>) -> Result<State<'f>> {
    use proofmill_formats::Error::*;
    let layout = cascade.rules.submission_layout();
    let open = |(sender, file, was_whole): (&str, File<'f>, bool)| match Table::open(file, &layout) {
        Ok(table) => Ok((sender.to_owned(), Ok(table))),
        Err(error @ (IncompleteCopy { .. } | DamagedCopy { .. })) if was_whole => Err(error.into()),
        Err(
            Malformed { cause, .. } | IncompleteCopy { cause, .. } | DamagedCopy { cause, .. } | Refused { cause, .. },
        ) => Ok((sender.to_owned(), Err(cause))),
        Err(error) => Err(error.into()),
    };
    gather(cascade, submissions.into_iter().map(open).collect::<Result<_>>()?)
}

/// Judges every input. A sender's fault fails the audit, but is no obstacle to the routers.
pub fn screen(cascade: &Cascade, state: &mut State, examiner: &mut Examiner) -> Result<()> {
    let mut checks: Vec<(Fault, CheckId)> = vec![(Fault::Repeated, INPUT_UNIQUE)];
    if !cascade.rules.kind().is_onion() {
        inputs::check(cascade, (&state.senders, &state.list), &mut state.faults, examiner.session)?;
        checks.splice(
            ..0,
            [(Fault::Outsider, INPUT_MEMBERS), (Fault::Trivial, INPUT_TRIVIAL), (Fault::Unproven, INPUT_PROOF)],
        );
    }
    state.list.truncate(cascade.rules.list_layout(0).len());
    mark_repeats(&state.list[0], &mut state.faults)?;

    let audit = &mut examiner.audit;
    audit.with(|findings| findings.pass(INPUT_FORMAT, state.submissions.len() - state.malformed.len()))?;
    for (sender, reason) in &state.malformed {
        audit.with(|findings| findings.flaw(INPUT_FORMAT, Some(reason.clone()), || Item::subject(sender)))?;
    }
    let mut left = state.faults.len();
    for (fault, check) in checks {
        for row in (0..state.faults.len()).filter(|&row| state.faults[row] == Some(fault)) {
            let item = || Item::subject(&state.senders.item(row));
            audit.with(|findings| findings.flaw(check, Some(fault.reason().to_owned()), item))?;
            left -= 1;
        }
        audit.with(|findings| findings.pass(check, left))?;
    }
    if audit.wants_enrolment() {
        (0..state.faults.len()).try_for_each(|row| audit.enrol(&state.senders.item(row), "submitted", ""))?;
    }
    audit.counts.extend([("senders", state.submissions.len() as u64), ("inputs", state.faults.len() as u64)]);
    audit.finish(INPUT_FORMAT..=INPUT_UNIQUE);
    Ok(())
}
