//! The checks across ballots: who voted, which ballots count, and which are copies.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use proofmill_formats::helios::{Part, Record, Voters};
use proofmill_formats::spelling::base64;
use proofmill_formats::table::Word;
use serde_bytes::{ByteBuf, Bytes};

use super::ballots::{BallotStage, Cast};
use super::checks::*;
use super::election::Election;
use crate::Result;
use crate::elgamal::urn::{Lot, Urn};
use crate::job::Session;
use crate::report::{Audit, Findings, Item};
use crate::spool::Sorter;

/// Lines travel in pieces of about this size.
const PIECE_BYTES: u64 = 512 << 10;
/// A warning names at most this many ballots.
const LISTED_COPIES: usize = 100;

/// The tally's halves if they are known, and the number of ballots that count if that is.
pub type Tally = (Option<Vec<u8>>, Option<u64>);

/// The end of an α, whether its ballot is audited, and its line.
type Sighting = ([u8; 16], bool, u64);

pub fn audit(election: &Election, record: &Record, session: &Session, audit: &mut Audit) -> Result<Tally> {
    let roll = check_voters(election, record, audit)?;
    let mut sightings = Sorter::new(1 << 20);
    let mut run = |audited| check_lines(election, (record, audited), &mut sightings, session, audit);
    let (audited, cast) = (run(true)?, run(false)?);
    let audited = audited.map_or_else(Vec::new, |urn| urn.casts);
    let all = || audited.iter().chain(cast.iter().flat_map(|urn| &urn.casts));
    let (readable, questions) = (all().filter(|cast| cast.is_readable).count() as u64, &election.description.questions);
    audit.expect_rows(&[FORMAT], all().count() as u64)?;
    audit.expect_rows(&[ELECTION, MEMBERS, TRACKER], readable)?;
    audit.expect_rows(&[CHOICE_CHALLENGE, CHOICE_EQUATIONS], readable * election.description.choices() as u64)?;
    let limited = questions.iter().filter(|question| question.limits.is_some()).count() as u64;
    audit.expect_rows(&[OVERALL_CHALLENGE, OVERALL_EQUATIONS], readable * limited)?;
    audit.finish(FORMAT..=OPENING);
    audit.counts.insert("audited", audited.len() as u64);
    for cast in &audited {
        audit.enrol(&cast.name(true), "audited", &cast.envelope.tracker.iter().map(base64).join(""))?;
    }
    warn_of_copies(sightings, cast.as_ref().map_or(&[], |urn| &urn.casts), audit)?;

    audit.counts.insert("ballots", cast.as_ref().map_or(0, |urn| urn.casts.len() as u64));
    let Some(mut urn) = cast.filter(|urn| !urn.casts.is_empty()) else {
        audit.warnings.push("The record has no cast ballots, so no result is proven.".to_owned());
        return Ok((None, None));
    };
    audit.finish(TRACKER..=LATEST);
    for cast in &urn.casts {
        audit.with(|findings| judge_voter(cast, roll.as_ref(), &|| Item::subject(&cast.name(false)), findings))?;
    }
    let (weights, is_clear) = choose_latest(&urn.casts, audit)?;
    let counted = weights.iter().sum();
    audit.counts.insert("counted", counted);
    let tally = if is_clear { urn.tally(session, &election.group, &weights)? } else { None };
    Ok((tally, urn.casts.iter().all(|cast| cast.is_readable).then_some(counted)))
}

/// Returns each voter's hash, by the hash of its uuid.
pub fn check_voters(election: &Election, record: &Record, audit: &mut Audit) -> Result<Option<HashMap<Word, Word>>> {
    let Some(bytes) = record.document(Part::Voters)? else {
        audit.warnings.push("The record has no list of voters, so no ballot is known to be a voter's.".to_owned());
        return Ok(None);
    };
    let (Voters { voters, hash, namesakes }, mut roll) = (Voters::read(&bytes, &election.description)?, HashMap::new());
    audit.counts.insert("voters", voters.len() as u64);
    for (index, (uuid, hash, is_ours)) in voters.into_iter().enumerate() {
        let is_new = roll.insert(uuid, hash).is_none();
        let reason = if is_new { "it belongs to another election" } else { "an earlier voter has its uuid" };
        audit
            .with(|findings| findings.judge(VOTERS, is_new && is_ours, || (format!("voter {}", index + 1), reason)))?;
    }
    let is_listed = election.description.voters_hash.is_none_or(|stated| stated == hash);
    audit.with(|it| {
        it.judge(VOTERS_HASH, is_listed, || (Part::Voters.name(), "the election has another list's hash"))
    })?;
    if let Some(first) = namesakes.first() {
        let (count, first) = (namesakes.len(), first + 1);
        audit.warnings.push(format!("Voters with an earlier one's alias or id: {count}, such as voter {first}."));
    }
    audit.finish(VOTERS..=VOTERS_HASH);
    Ok(Some(roll))
}

/// Runs the stage over one of the two files, if the record has it.
fn check_lines(
    election: &Election,
    (record, audited): (&Record, bool),
    sightings: &mut Sorter<Sighting>,
    session: &Session,
    audit: &mut Audit,
) -> Result<Option<Urn<Cast>>> {
    let size = session.options().shard_bytes.map_or(PIECE_BYTES, |bytes| bytes.clamp(16 << 10, PIECE_BYTES));
    let Some(lines) = record.lines(if audited { Part::Audited } else { Part::Ballots }, size)? else { return Ok(None) };
    let (width, choices) = (election.group.element_bytes(), election.description.choices());
    let mut urn = Urn::new(&election.group, 2 * choices);
    let plan = lines.map(|piece| Ok(piece.map(|(first, lines)| (first, ByteBuf::from(lines)))?));
    session.run(
        BallotStage { election: Cow::Borrowed(election), audited, by_line: false },
        plan,
        |lot: Lot<Cast>| {
            let lines =
                lot.casts.iter().filter(|cast| cast.is_readable).flat_map(|it| std::iter::repeat_n(it.line, choices));
            let end = |pair: &[u8]| std::array::from_fn(|index| pair[width.saturating_sub(index + 1)]);
            sightings.extend(lot.halves.chunks(2 * width).zip(lines).map(|(pair, line)| (end(pair), audited, line)))?;
            audit.add(lot.findings)?;
            urn.add(lot.casts, Bytes::new(&lot.halves), lot.product)
        },
    )?;
    Ok(Some(urn))
}

/// A copy keeps valid proofs, and the tally can then expose the vote that was copied. Trackers would not show it.
fn warn_of_copies(sightings: Sorter<Sighting>, casts: &[Cast], audit: &mut Audit) -> Result<()> {
    let copies: BTreeSet<(bool, u64)> = sightings.drain(|sorted| {
        let pairs = sorted.dedup().tuple_windows().filter(|(a, b)| a.0 == b.0);
        Ok(pairs.flat_map(|(a, b)| [(a.1, a.2), (b.1, b.2)]).collect())
    })?;
    if !copies.is_empty() {
        let cast = casts.iter().filter(|cast| copies.contains(&(false, cast.line))).sorted_by_key(|cast| cast.line);
        let audited = copies.range((true, 0)..).map(|(_, line)| format!("{} line {line}", Part::Audited.name()));
        let names = cast.map(|cast| cast.name(false)).chain(audited).take(LISTED_COPIES).join(", ");
        let count = copies.len();
        audit
            .warnings
            .push(format!("Ballots that share a ciphertext with another: {count}. A copy can expose a vote: {names}."));
    }
    Ok(())
}

pub fn judge_voter(cast: &Cast, roll: Option<&HashMap<Word, Word>>, item: &dyn Fn() -> Item, findings: &mut Findings) {
    let listed = roll.zip(cast.envelope.voter).map(|(roll, voter)| roll.get(&voter));
    let has_hash = listed.flatten().zip(cast.envelope.voter_hash).map(|(hash, stated)| *hash == stated);
    findings.judge(ELIGIBLE, listed.map(|it| it.is_some()), || (item(), "its voter is not listed"));
    findings.judge(VOTER_HASH, has_hash, || (item(), "its voter's entry has another hash"));
}

/// Returns 1 for each voter's latest ballot and 0 for the others, and whether the times leave no doubt. A ballot
/// without a voter stands alone.
fn choose_latest(casts: &[Cast], audit: &mut Audit) -> Result<(Vec<u64>, bool)> {
    let key = |&index: &usize| (casts[index].envelope.voter, casts[index].envelope.cast_at, casts[index].line);
    let (order, mut weights, mut doubts) =
        ((0..casts.len()).sorted_unstable_by_key(key).collect_vec(), vec![0; casts.len()], 0);
    for own in order.chunk_by(|a, b| key(a).0.is_some() && key(a).0 == key(b).0) {
        let (&last, earlier) = own.split_last().expect("no chunk is empty");
        let latest = &casts[last].envelope;
        let is_before = |cast: &Cast| cast.envelope.cast_at.is_some_and(|time| Some(time) < latest.cast_at);
        let is_clear =
            earlier.iter().map(|&it| &casts[it]).all(|it| is_before(it) || it.envelope.tracker == latest.tracker);
        (weights[last], doubts) = (1, doubts + usize::from(!is_clear));
        for &index in own {
            let cast = &casts[index];
            audit.with(|findings| findings.pass_if(LATEST, is_clear, || Item::subject(&cast.name(false))))?;
            if audit.wants_enrolment() && cast.is_readable {
                let state = if cast.envelope.tracker == latest.tracker { "counted" } else { "replaced" };
                audit.enrol(&cast.name(false), state, &cast.name(false))?;
            }
        }
    }
    if doubts > 0 {
        audit.warnings.push(format!("Voters whose ballots' times do not show which is the last: {doubts}."));
    }
    Ok((weights, doubts == 0))
}
