//! Locher and Haenni's elections with everlasting privacy (VoteID 2015). `docs/everlasting.md` gives the protocol.
//!
//! An audit has two stages: the roll against its coefficients, and the ballots. Their merge settles repeated votes.

mod ballots;
mod casting;
mod checks;
mod credential;
mod election;
mod fold;
mod generate;
mod in_gp;
mod in_gq;
mod office;
mod parameters;
mod prover;
mod roll;
mod tally;
mod voter;

use std::path::Path;
use std::sync::Arc;

use ballots::BallotStage;
pub(crate) use casting::scrutineer;
use checks::*;
pub use credential::{make_key, register};
use election::Election;
use itertools::Itertools;
use num_bigint::BigUint;
pub use office::{Collector, prepare};
use proofmill_formats::everlasting::{Board, CLOSING, Closing, MANIFEST, Part};
pub use proofmill_formats::everlasting::{Level, Manifest};
use proofmill_formats::source::Source;
use roll::RollStage;
use serde_json::{Map, json};
use tally::Tally;
pub use voter::Booth;

use crate::job::{Monitor, Session, Task};
use crate::protocol::Protocol;
use crate::report::{Audit, CheckId, Findings, Question};
use crate::statement::scalar;
use crate::{Error, Result};

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "an everlasting-privacy board has an everlasting.json",
    is_landmark: |path| Part::of(path).is_some_and(|(_, part)| part == Part::Manifest),
    is_familiar: |path| Part::of(path).is_some_and(|(_, part)| part != Part::Closing),
    audit,
    convert: office::convert,
    kinds: &["everlasting"],
    generate: generate::generate,
    stages: &[Task::decoder::<RollStage>, Task::decoder::<BallotStage>],
};

const LIMITS: [&str; 5] = [
    "That the roll has the eligible voters and no one else: each voter must look for their credential.",
    "That every ballot that was sent is on the board, and in the order of its arrival.",
    "That this is the official board: compare its digest and election hash with the published ones.",
    "That ballots came over an anonymous channel, and that no secret served two elections. Privacy rests on both.",
    "That a private key stayed secret until the close, or that voters were free of coercion.",
];

/// Opens the board at `path` for a voter or an official.
fn open(path: &Path, keep_roll: bool, monitor: &Monitor) -> Result<(Source, Board, Election)> {
    monitor.begin("reading the election", "");
    let source = Source::open(path, monitor.stop_flag())?;
    let none = || Error::Usage(format!("{}: no election: a board has an {MANIFEST}", path.display()));
    let board = Board::read(&source, keep_roll)?.ok_or_else(none)?;
    let election = Election::new(board.manifest.clone(), &board.roll, &board.coefficients);
    Ok((source, board, election))
}

fn begin(board: &Board, session: &Session) -> Result<(Election, Audit)> {
    let election = Election::new(board.manifest.clone(), &board.roll, &board.coefficients);
    let identity = format!("{} ({})", election.manifest.election, const_hex::encode(election.hash));
    let audit = Audit::new(election.manifest.group.name(), identity, CATALOGUE.to_vec(), session)?;
    Ok((election, audit))
}

fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    session.monitor().begin("reading the election", "");
    let Some(board) = session.reading(|| Board::read(source, true))? else { return Ok(None) };
    let (election, mut audit) = begin(&board, session)?;
    audit.limits = LIMITS.to_vec();
    audit.premises = CheckId::all(STRENGTH..=OPENING).chain([BOARD]).collect();
    audit.counts.insert("roll", election.manifest.roll);
    if let Some((count, first)) = &board.ignored {
        audit.warnings.push(format!("Files ignored: {count}, such as {first}. They are not part of the board."));
    }
    let result = run_stages(election, board, source, session, &mut audit);
    audit.survive(result)?;
    Ok(Some(audit))
}

/// Checks the keys and the roll. Returns the stage that judges ballots, unless the roll or its polynomial is wrong.
fn check_election(
    election: &Election,
    board: &mut Board,
    closing: Option<&Closing>,
    session: &Session,
    audit: &mut Audit,
) -> Result<Option<BallotStage>> {
    let mut findings = Findings::default();
    let strong = session.options().allow_weak_group || !election.parameters().gq.is_weak();
    findings.pass_if(STRENGTH, strong, || MANIFEST);
    let key = check_keys(election, closing, &mut findings);
    audit.add(findings)?;
    audit.finish(STRENGTH..=STRENGTH);
    audit.finish(KEY..=OPENING);

    let coefficients = Arc::new(std::mem::take(&mut board.coefficients.bytes));
    let value = roll::check(election, &std::mem::take(&mut board.roll.bytes), &coefficients, session, audit)?;
    Ok(value.map(|value| BallotStage {
        election: election.clone(),
        key,
        value,
        coefficients,
        matrices: Arc::default(),
    }))
}

fn run_stages(
    election: Election,
    mut board: Board,
    source: &Source,
    session: &Session,
    audit: &mut Audit,
) -> Result<()> {
    let closing = board.closing.take();
    let Some(stage) = check_election(&election, &mut board, closing.as_ref(), session, audit)? else {
        audit.warnings.push("The roll or its polynomial is wrong, so no ballot was checked.".to_owned());
        return Ok(());
    };
    let mut tally = Tally::default();
    session.run_on_files(stage, (source, &board.root), board.ballots(source), |(findings, entries)| {
        audit.add(findings)?;
        entries.into_iter().try_for_each(|entry| tally.add(entry))
    })?;
    audit.expect_rows(&CheckId::all(FORMAT..=SAME_SECRET).collect_vec(), tally.ballots())?;
    audit.finish(FORMAT..=SAME_SECRET);

    let totals = tally.finish(&election, closing.as_ref(), audit)?;
    let sound = CheckId::all(ROLL_SIZE..=OPENING).map(|check| audit.count(check)).all(|n| n.failed + n.unchecked == 0);
    if let Some(totals) = totals.filter(|_| sound) {
        let counts = election.manifest.options.iter().cloned().zip(totals).collect_vec();
        audit.result =
            json!({ "votes": Map::from_iter(counts.iter().map(|(name, count)| (name.clone(), json!(count)))) });
        audit.tally = vec![Question::counted("votes".to_owned(), counts)];
    } else if closing.is_none() {
        audit.warnings.push(format!("The board has no {CLOSING}: it is open or cut short, and was not tallied."));
    } else if audit.count(OPENING).unchecked > 0 {
        audit.warnings.push("The private key is not published, so the votes were not tallied.".to_owned());
    }
    Ok(())
}

/// Whether `key` is the election's private key.
fn opens(election: &Election, key: &BigUint) -> bool {
    let parameters = election.parameters();
    key < parameters.q() && election.manifest.key() == Some(parameters.gq.power(parameters.h(0), key))
}

/// Returns the private key, if it is published and right.
fn check_keys(election: &Election, closing: Option<&Closing>, findings: &mut Findings) -> Option<BigUint> {
    findings.flaw(
        KEY,
        election.parameters().key_flaw(&election.manifest).map(|flaw| format!("Unusable: {flaw}.")),
        || MANIFEST,
    );
    let key = closing.and_then(|closing| const_hex::decode(closing.key.as_ref()?).ok()).map(|key| scalar(&key));
    let opened = key.as_ref().map(|key| opens(election, key)).or(election.manifest.key.is_none().then_some(true));
    findings.judge(OPENING, opened, || (CLOSING, "Its key is not the election's private key."));
    key.filter(|_| opened == Some(true))
}
