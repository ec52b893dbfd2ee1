//! ElectionGuard: dialects 0.95, 1.0, 1.91 and 2.0, in their prime-field groups and on P-256.
//!
//! An audit has three stages: the guardians' keys; the ballots, in one pass over the record; and the decryptions, of
//! the tally and of the challenged ballots, which need ciphertexts that the second stage found.

mod ballot_proofs;
mod ballot_shape;
mod ballots;
mod casting;
mod chains;
mod checks;
mod convert;
mod decryption;
mod election;
mod generate;
mod groups;
mod hash;
mod keys;
mod ledger;
mod manifest_hash;
mod openings;
mod parameters;
mod range_proof;
mod tally;
mod transcript;

use std::borrow::Cow;

use ballots::BallotStage;
pub(crate) use casting::scrutineer;
use checks::*;
use election::{Election, Rules};
pub(crate) use groups::{is_standard_modulus, prime_field_group};
use itertools::Itertools;
use keys::Keys;
use ledger::Ledger;
use openings::{Case, OpeningStage, Subject};
use proofmill_formats::electionguard::{Generation, Header, Part, Record, Search, State, Trailer, classify};
use proofmill_formats::source::Source;

use crate::job::{Session, Task};
use crate::protocol::Protocol;
use crate::report::{Audit, CheckId, Findings};
use crate::spool::Sorter;
use crate::statement::Member;
use crate::{Error, Result};

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "ElectionGuard's has a constants.json",
    is_landmark: |path| classify(path).is_some_and(|(_, part)| part == Part::Constants),
    is_familiar: |path| classify(path).is_some_and(|(_, part)| part != Part::Rows),
    audit,
    convert: convert::convert,
    kinds: &["electionguard-1.0", "electionguard-2.0"],
    generate: generate::generate,
    stages: &[
        Task::decoder::<Keys>,
        Task::decoder::<BallotStage>,
        Task::decoder::<OpeningStage>,
        Task::decoder::<casting::Casting>,
    ],
};

/// Audits the record in `source`, if it holds one.
fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    for search in [Search::Quick, Search::Thorough] {
        session.monitor().begin("finding the record", "");
        let Some(record) = session.reading(|| Record::find(source, search))? else { return Ok(None) };
        let mut audit = begin(&record.header, session)?;
        let late_header = run_stages(&record, source, session, &mut audit);
        if audit.survive(late_header)? != Some(true) {
            return Ok(Some(audit));
        }
    }
    Err(Error::Input(proofmill_formats::Error::changed("the record")))
}

fn begin(header: &Header, session: &Session) -> Result<Audit> {
    let generation = header.syntax.dialect.generation();
    let identity = const_hex::encode_upper(header.context.extended_hash);
    let election = format!("{} ({identity})", header.manifest.election_scope_id);
    let mut audit = Audit::new(header.syntax.dialect.name(), election, catalogue(generation), session)?;
    audit.limits = limits(generation);
    audit.premises = CheckId::all(VERSION..=EXTENDED_HASH).collect();
    audit.counts.insert("guardians", header.guardians.len() as u64);
    Ok(audit)
}

/// Returns whether it had to stop because the header was not all there.
fn run_stages(record: &Record, source: &Source, session: &Session, audit: &mut Audit) -> Result<bool> {
    let election = check_header(&record.header, session, audit)?;
    let (mut trailer, mut ledger) = (Trailer::default(), Ledger::default());
    let mut files = record.ballot_files(&mut trailer);
    match &election {
        Some(election) => {
            session.run_on_files(BallotStage(Cow::Borrowed(election)), (source, record.root()), files, |partial| {
                ledger.merge(partial, &election.setting.group, audit)
            })?
        }
        None => files.try_for_each(|file| file.map(drop)).map(|()| drop(files))?,
    }
    if trailer.late_header {
        return Ok(true);
    }
    if let Some((count, first)) = &trailer.ignored {
        audit.warnings.push(format!("Files ignored: {count}, such as {first}. They are not part of the record."));
    }
    if let Some((count, first)) = &trailer.misplaced {
        let warning = format!("Files among the ballots that hold JSON but were not read: {count}, such as {first}.");
        audit.warnings.push(warning + " One may be a ballot that was not counted.");
        audit.with(|findings| findings.pass_if(FORMAT, false, || first.as_str()))?;
    }
    if let Some(tally) = &trailer.tally {
        audit.tally = tally::questions(tally);
        audit.result = tally::result(&audit.tally);
    }
    if let Some(election) = &election {
        check_across_ballots(election, &mut ledger, &trailer, audit)?;
        check_decryptions(election, ledger, trailer, session, audit)?;
    }
    Ok(false)
}

/// Returns the election, unless no ballot of it can be checked.
fn check_header(header: &Header, session: &Session, audit: &mut Audit) -> Result<Option<Election>> {
    let Some(setting) = parameters::check(header, session.options().allow_weak_group, audit)? else { return Ok(None) };
    session.run(Keys(Cow::Borrowed(&setting)), [Ok(())].into_iter(), |findings| audit.add(findings))?;
    let proofs = setting.guardians.iter().map(|guardian| guardian.proofs.len() as u64).sum();
    audit.expect_rows(&[KEY_MEMBERS, KEY_RANGE, KEY_CHALLENGE, KEY_EQUATION], proofs)?;
    audit.finish(KEY_MEMBERS..=JOINT_KEY);
    let Some(joint_key) = Member::new(&setting.group, &setting.context.joint_key) else {
        audit.warnings.push("The joint key is not in the group, so no ballot was checked.".to_owned());
        return Ok(None);
    };
    Ok(Some(Election { rules: Rules::new(header, setting.transcript()), setting, joint_key }))
}

fn check_across_ballots(election: &Election, ledger: &mut Ledger, trailer: &Trailer, audit: &mut Audit) -> Result<()> {
    let (setting, ballots) = (&election.setting, ledger.ballots.len() as u64);
    audit.counts.extend([
        ("ballots", ballots),
        ("cast", ledger.count(State::Cast)),
        ("challenged", ledger.count(State::Challenged)),
        ("contests", ledger.contests),
        ("selections", ledger.selections),
    ]);
    if setting.generation() == Generation::V1_91 {
        audit.counts.insert("discarded", ledger.count(State::Discarded));
    }
    ledger.check_uniqueness(&election.rules, audit)?;
    if setting.generation() == Generation::V1 {
        audit.warnings.extend(chains::seed_warnings(setting, &ledger.ballots, &trailer.devices));
    }
    if setting.context.chained {
        let tallied = trailer.encrypted_tally.is_some() || trailer.tally.is_some();
        chains::check(setting, ledger, &trailer.chains, tallied, audit)?;
    } else if setting.generation() == Generation::V2 {
        chains::check_unchained(&ledger.ballots, audit)?;
    }
    let checks = |range: std::ops::RangeInclusive<_>| CheckId::all(range).collect_vec();
    audit.expect_rows(&[STYLE, CODE, UNIQUE_CODE, UNIQUE_ID], ballots)?;
    audit.expect_rows(&[checks(LIMIT_BRANCHES..=CONTEST_HASH), vec![PLACEHOLDERS]].concat(), ledger.contests)?;
    audit.expect_rows(
        &[checks(SELECTION_MEMBERS..=SELECTION_B1), vec![UNIQUE_CIPHERTEXT]].concat(),
        ledger.selections,
    )?;
    audit.finish(FORMAT..=UNIQUE_CIPHERTEXT);
    if let (Generation::V1_91, unproven @ 1..) = (setting.generation(), audit.count(LIMIT_CHALLENGE).unchecked) {
        audit.warnings.push(format!("Limits not proven: {unproven} of {} contests.", ledger.contests));
    }

    if let Some(encrypted) = &trailer.encrypted_tally {
        tally::check_encrypted(election, ledger, encrypted, audit)?;
        audit.finish(TOTAL_A..=CAST_IDS);
    }
    Ok(())
}

fn check_decryptions(
    election: &Election,
    mut ledger: Ledger,
    trailer: Trailer,
    session: &Session,
    audit: &mut Audit,
) -> Result<()> {
    let mut findings = Findings::default();
    let opened = ledger.pair_openings(trailer.tally.is_some(), &mut findings);
    if let Some(tally) = &trailer.tally {
        tally::check_counts(election, &ledger, tally, &mut findings);
        match &trailer.coefficients {
            Some(published) => tally::check_coefficients(&election.setting, tally, published, &mut findings),
            None if election.setting.generation() == Generation::V1 => {
                findings.pass_if(LAGRANGE, false, || "coefficients.json");
                audit.warnings.push("The record has no coefficients.json.".to_owned());
            }
            None => {}
        }
    }
    audit.add(findings)?;

    let present =
        [("encrypted_tally.json", trailer.encrypted_tally.is_some()), ("tally.json", trailer.tally.is_some())];
    let missing = present.iter().filter(|(_, present)| !present).map(|(file, _)| file).join(" and no ");
    let cases = trailer.tally.zip(trailer.encrypted_tally).map(|(tally, encrypted)| tally::cases(tally, encrypted));
    let cases = cases.unwrap_or_default();
    let counts = cases.iter().flat_map(|case| &case.opening.contests).map(|c| c.selections.len() as u64).sum();
    let mut cases = cases.into_iter();
    let mut opened = opened.into_iter();
    let plan = (0..cases.len() + opened.len()).map(|_| match opened.next() {
        Some(opened) => Ok(Case {
            opening: ledger.spool.get(opened.opening)?,
            sealed: ledger.spool.get(opened.sealed)?,
            subject: Subject::Ballot { code: ledger.ballots[opened.ballot].code },
        }),
        None => Ok(cases.next().expect("the range counts the cases")),
    });
    let mut commitments = Sorter::new(1 << 20);
    session.run(OpeningStage(Cow::Borrowed(election)), plan, |(findings, fingerprints)| {
        audit.add(findings)?;
        commitments.extend(fingerprints)
    })?;
    audit.expect_rows(&[TALLY_VALUE], counts)?;
    audit.finish(OPENED_SET..=RECOVERY_KEY);
    audit.finish(OPENED_RANGE..=OPENED_DATA_CHALLENGE);
    match missing.is_empty() {
        true => audit.finish(TALLY_RANGE..=TALLY_DATA_CHALLENGE),
        false => audit.warnings.push(format!("The record has no {missing}, so the tally is not proven.")),
    }

    let repeats = commitments.drain(|sorted| Ok(sorted.tuple_windows().filter(|(a, b)| a == b).count()))?;
    if repeats > 0 {
        audit.warnings.push(format!(
            "Repeated decryption commitments: {repeats}. Two valid proofs with one commitment disclose the secret key."
        ));
    }
    Ok(())
}

/// What a valid record does not prove.
fn limits(generation: Generation) -> Vec<&'static str> {
    let mut limits = vec![
        "That each ballot came from an eligible voter, and only one from each.",
        "That every ballot that was cast is in the record and marked as cast: voters must look up their codes.",
        "That this is the official record: compare its digest and election hash with the published ones.",
        "That the guardians kept their keys secret, or that devices encrypted what voters chose.",
    ];
    limits.push(match generation {
        Generation::V1 => "Candidates' names and a contest's extended data, which no hash covers.",
        Generation::V1_91 => {
            "Candidates' names, and a ballot's id, time, seed and extended data, which no hash covers."
        }
        Generation::V2 => "The plaintext of contest data, such as write-ins, and a ballot's id and time.",
    });
    limits
}
