//! Checking a cascade from its submissions to its last step so far. It stops at the first step that fails, because
//! what follows has no proven input.

use std::collections::HashMap;

use proofmill_formats::mix::{Hex, Kind, Party, Role, StepHeader, Table, sender_of, step_path, submission_path};

use super::board::Board;
use super::cascade::Cascade;
use super::checks::*;
use super::examiner::Examiner;
use super::screening::{self, Fault};
use super::state::State;
use super::{decryption, keys, shuffling, universal};
use crate::Result;

/// A step's table and header, or what is wrong with its file.
type Opened<'f> = std::result::Result<(Table<'f>, StepHeader), String>;

fn open<'f>(cascade: &Cascade, board: &'f Board, party: Party) -> Result<Option<Opened<'f>>> {
    let Some(file) = board.file(&step_path(party)) else { return Ok(None) };
    let opened = Table::open(file, &cascade.rules.step_layout(party))
        .and_then(|table| StepHeader::parse(file.path(), &table.header).map(|header| (table, header)));
    match opened {
        Err(proofmill_formats::Error::Malformed { cause, .. }) => Ok(Some(Err(cause))),
        opened => Ok(Some(Ok(opened?))),
    }
}

/// The state after the last step that passed.
pub fn review<'f>(cascade: &Cascade, board: &'f Board, examiner: &mut Examiner) -> Result<State<'f>> {
    let steps = cascade.rules.steps();
    let mut next = open(cascade, board, steps[0])?;
    let header = next.as_ref().and_then(|opened| opened.as_ref().ok()).map(|(_, header)| header);
    let mut state = take_submissions(cascade, board, header, examiner)?;
    screening::screen(cascade, &mut state, examiner)?;
    while let Some(opened) = next.take() {
        let party = steps[state.steps];
        let after = match opened {
            Ok((table, header)) => check_step(cascade, &mut state, (party, &table, &header), examiner)?,
            Err(flaw) => examiner.judge(FORMAT, party, Some(flaw)).map(|_| None)?,
        };
        let Some(after) = after else { break };
        state = after;
        next = steps.get(state.steps).map(|&party| open(cascade, board, party)).transpose()?.flatten();
    }

    examiner.audit.counts.insert("steps", state.steps as u64);
    examiner.audit.with(|findings| findings.pass(COMPLETE, state.steps))?;
    match steps.get(state.steps) {
        None => {
            examiner.audit.counts.insert("outputs", state.faults.len() as u64);
            examiner.audit.finish(BATCH..=COMPLETE);
        }
        Some(party) => examiner.audit.warnings.push(match examiner.obstacle {
            None => format!("The cascade is waiting for {party}."),
            Some(_) => format!("No step after that of {party} was checked."),
        }),
    }
    let known = Vec::from_iter(steps.into_iter().map(step_path));
    let mut others = board.files().filter(|(path, _)| path.starts_with("steps/") && !known.iter().any(|it| it == path));
    examiner.audit.warnings.extend(others.next().map(|(path, _)| format!("Files ignored, such as {path}.")));
    Ok(state)
}

/// The submissions that the first router lists, or all if it has not yet taken its step.
fn take_submissions<'f>(
    cascade: &Cascade,
    board: &'f Board,
    first: Option<&StepHeader>,
    examiner: &mut Examiner,
) -> Result<State<'f>> {
    let listed = first.iter().flat_map(|header| &header.submissions);
    let mut was_whole: HashMap<&str, bool> = listed.map(|it| (&*it.sender, it.digest.is_some())).collect();
    let strays = board.files().filter(|(path, _)| path.starts_with("inputs/") && sender_of(path).is_none());
    let (mut taken, mut left) = (Vec::new(), Vec::from_iter(strays.map(|(path, _)| path.to_owned())));
    for (sender, file) in board.submissions() {
        match was_whole.remove(sender) {
            None if first.is_some() => left.push(submission_path(sender)),
            was_whole => taken.push((sender, file, was_whole == Some(true))),
        }
    }
    if let Some(sender) = was_whole.keys().min() {
        let cause = "the first router took this submission, and it is not here";
        return Err(proofmill_formats::Error::incomplete(submission_path(sender), cause).into());
    }
    if let Some(path) = left.first() {
        let what = format!("Files among the inputs that are not in the batch: {}, such as {path}.", left.len());
        examiner.audit.warnings.push(what + " They came late, have no sender's name, or were passed over.");
    }
    left.iter().try_for_each(|path| examiner.unknown(BATCH, path))?;
    examiner.session.monitor().begin("reading the submissions", "");
    examiner.session.reading(|| screening::open(cascade, taken))
}

/// The state after the step, if it passes. Onions that it says do not open are marked in `state`.
pub fn check_step<'f>(
    cascade: &Cascade,
    state: &mut State<'f>,
    (party, table, header): (Party, &Table<'f>, &StepHeader),
    examiner: &mut Examiner,
) -> Result<Option<State<'f>>> {
    let (rules, is_router) = (cascade.rules, party.role == Role::Router);
    let (shuffles, decrypts) =
        (rules.kind().is_proven() && is_router, rules.kind().is_proven() && rules.decrypts(party));
    let has_widths = |values: &[Hex], widths: Option<Vec<usize>>| {
        values.iter().map(|value| value.0.len()).eq(widths.unwrap_or_default())
    };
    let is_shaped = has_widths(&header.shuffle, shuffles.then(|| shuffling::header_widths(rules)))
        && has_widths(&header.decryption, decrypts.then(|| decryption::header_widths(rules.group())))
        && (state.steps == 0 || header.submissions.is_empty())
        && header.dropped.is_sorted_by(|a, b| a < b);
    if !examiner.judge(FORMAT, party, (!is_shaped).then_some("its header does not have the form for this step"))? {
        return Ok(None);
    }

    examiner.session.monitor().begin("hashing a step", "");
    let after = state.after(cascade, party, table)?;
    let signature = const_hex::decode(&table.signature).unwrap_or_default();
    let unsigned = "the signature does not hold: the file may have been changed by someone else";
    examiner.judge(
        SIGNATURE,
        party,
        (!keys::is_signed(cascade.key(party), &after.previous, &signature)).then_some(unsigned),
    )?;
    let other_past = "it was made after other keys or another step than those here, so those may have been replaced";
    let mut fits = examiner.judge(CHAIN, party, (header.previous.0 != state.previous).then_some(other_past))?;
    if state.steps == 0 {
        let flaw = (header.submissions != state.submissions).then(|| {
            let mut pairs = header.submissions.iter().zip(&state.submissions);
            let sender = pairs.find(|(listed, found)| listed != found).map_or("a sender", |(_, found)| &found.sender);
            format!("the submission of {sender} is not the one that it lists: either may have been changed")
        });
        fits &= examiner.judge(BATCH, party, flaw)?;
    }
    if !(fits && check_drops(rules.kind(), state, (party, &header.dropped), examiner)?) {
        return Ok(None);
    }

    let (input, rows, minimum) = (state.kept(), table.rows(), rules.setup.minimum as usize);
    let (kept, context) = (input[0].rows(), state.context(cascade, party));
    let whole =
        examiner.judge(COUNT, party, (rows != kept).then(|| format!("it kept {kept} items, and gives out {rows}")))?;
    examiner.judge(
        MINIMUM,
        party,
        (rows < minimum).then(|| format!("it gives out {rows} items, of at least {minimum}")),
    )?;
    if !whole || rows == 0 {
        return Ok(None);
    }
    let mut are_members = true;
    if shuffles {
        are_members =
            shuffling::check(cascade, (party, &context), &input, (&table.columns, &header.shuffle), examiner)?;
    } else if is_router {
        examiner.unknown(SHUFFLE, party)?;
    }
    if decrypts && are_members {
        let (list, c) = (if is_router { &table.columns[..input.len()] } else { &input }, &after.list[rules.width()..]);
        decryption::check(cascade, (party, &context), list, (c, &header.decryption), examiner)?;
    }
    if rules.kind() == Kind::Universal {
        universal::check(rules, party, &after, examiner)?;
    }
    examiner.drops.extend(state.drops());
    Ok(examiner.obstacle.is_none().then_some(after))
}

/// Returns whether the step may have left out exactly these rows, which ascend.
fn check_drops(
    kind: Kind,
    state: &mut State,
    (party, dropped): (Party, &[u32]),
    examiner: &mut Examiner,
) -> Result<bool> {
    let mut flaw =
        dropped.last().filter(|&&row| row as usize >= state.faults.len()).map(|row| format!("there is no row {row}"));
    let mut dropped = dropped.iter().peekable();
    for (row, fault) in state.faults.iter_mut().enumerate() {
        match (dropped.next_if_eq(&&(row as u32)).is_some(), *fault) {
            (true, None) if kind.is_onion() => {
                *fault = Some(Fault::Unopened);
                examiner.unknown(DROPS, state.senders.item(row))?;
            }
            (true, None) => {
                _ = flaw.get_or_insert_with(|| format!("it left out {}, which is good", state.senders.item(row)))
            }
            (false, Some(fault)) => {
                flaw.get_or_insert_with(|| format!("it kept {}, although {}", state.senders.item(row), fault.reason()));
            }
            _ => {}
        }
    }
    examiner.judge(DROPS, party, flaw)
}
