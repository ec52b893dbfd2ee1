//! Belenios elections, from archives of version 1. `docs/belenios.md` gives the checks.
//!
//! The archive is read once. Its first event gives the keys and the credentials; the ballots go through one stage as
//! they stream past; and what follows them is kept, and checked at the end.

mod ballots;
mod casting;
mod chain;
mod checks;
mod decryption;
mod election;
mod generate;
mod groups;
mod proofs;
mod reception;
mod roll;
mod shuffles;
mod tally;
mod trustees;

use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::sync_channel;

pub use ballots::Checked;
use casting::Poll;
use chain::Chain;
use checks::*;
use decryption::Decryption;
pub use election::Election;
use itertools::Itertools;
use proofmill_formats::belenios::{HEADER, Kind, Question, Setup, check_header};
use proofmill_formats::record_table::RecordWriter;
use proofmill_formats::source::{Member, Source, is_litter};
use proofmill_formats::{self as formats, json::Flaw};
pub(crate) use reception::scrutineer;
pub use roll::Roll;
use trustees::Trustees;

use crate::job::pieces::InPieces;
use crate::job::{Machine, Monitor, Session, Task, shards};
use crate::protocol::Protocol;
use crate::report::{Audit, CheckId};
use crate::{Converted, Error, Result, elgamal};

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "Belenios's is a .bel archive",
    is_landmark: |path| path == HEADER,
    is_familiar: |path| path == HEADER || is_archive(path),
    audit,
    convert,
    kinds: &["belenios"],
    generate: generate::generate,
    stages: &[
        Task::decoder::<casting::BallotStage>,
        Task::decoder::<InPieces<shuffles::Deriving>>,
        elgamal::sheet::STAGE,
    ],
};

const FORMAT_NAME: &str = "belenios-1";

const LIMITS: [&str; 5] = [
    "That this is the official archive, or all of it: compare its fingerprint and last event with the published ones.",
    "That every ballot that was cast is in the archive: voters must look up their trackers.",
    "That each credential and its weight went to one eligible voter, and that no one else knows it.",
    "That many trustees together did not choose their decryption factors after the challenges, which do not cover them.",
    "That the trustees kept their keys secret, or that voters' devices encrypted what they chose.",
];

/// Members pass between threads, and into a table, so many bytes at a time.
const BATCH_BYTES: u64 = 4 << 20;

fn is_archive(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("bel")) && !is_litter(path)
}

/// The members of the archive in `source`, if it is one.
fn members(source: &Source) -> Result<Option<impl Iterator<Item = Result<Member>> + Send>> {
    let refuse = |path: &str, cause| Err(formats::Error::refused(path, cause).into());
    let is_file = |path: &str| !path.starts_with(formats::record_table::ROWS_PREFIX);
    let is_header = |path: &str| is_file(path).then_some(path == HEADER);
    let is_table = matches!(source.kind(), "arrow" | "parquet");
    if !(is_table || source.kind().starts_with("tar")) || source.first(is_header)? != Some(true) {
        return match source.first(|path| (PROTOCOL.is_familiar)(path).then(|| path.to_owned()))? {
            Some(path) if path == HEADER => {
                refuse(&path, "the order of a Belenios archive matters: give the .bel file itself")
            }
            Some(path) if source.kind() != "file" => {
                refuse(&path, "this may be a Belenios archive: take it out, and give that file itself")
            }
            _ => Ok(None),
        };
    }
    let members = source.scan(is_file).map(move |member| {
        let mut member = member?;
        // A table's paths are unique, so there a member's name follows its position.
        if let Some(slash) = member.path.find('/').filter(|_| is_table) {
            member.path.drain(..=slash);
        }
        Ok(member)
    });
    Ok(Some(members))
}

/// Every member becomes a row, byte for byte, since hashes cover them all.
fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let Some(mut members) = members(source)? else { return Ok(None) };
    monitor.begin("converting", "files");
    let (mut writer, mut files) = (RecordWriter::of_files(out)?, 0);
    for batch in shards(&mut members, BATCH_BYTES) {
        let row = |member: Member| {
            let path = if files == 0 { member.path.clone() } else { format!("{files}/{}", member.path) };
            files += 1;
            Ok((path, member.read()?.into_owned()))
        };
        let rows: Vec<_> = batch?.into_iter().map(row).collect::<Result<_>>()?;
        writer.files(&rows)?;
        monitor.advance(rows.len() as u64, source.position());
    }
    writer.finish()?;
    Ok(Some(Converted { format: FORMAT_NAME, ballots: 0, files }))
}

fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    let Some(mut members) = members(source)? else { return Ok(None) };
    session.monitor().begin("reading the election", "");
    members.next().map_or(Ok(()), |header| Ok::<_, Error>(check_header(&header?.read()?)?))?;
    let mut audit = Audit::new(FORMAT_NAME, String::new(), CATALOGUE.to_vec(), session)?;
    audit.limits = LIMITS.to_vec();
    audit.premises = CheckId::all(SETUP_FORMAT..=CREDENTIAL_WEIGHT).collect();
    let audit = Mutex::new(audit);
    // The container is unpacked on a thread of its own, beside the one that follows the chain.
    let result = std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(4);
        scope.spawn(move || shards(&mut members, BATCH_BYTES).try_for_each(|batch| sender.send(batch).ok()));
        let members = batches.into_iter().flatten_ok();
        let mut members = members.map(|member| member.map_err(Error::into_input));
        run(&mut Chain::new(&mut members, &audit), source, session, &audit)
    });
    let mut audit = audit.into_inner().expect("nothing panics under the lock");
    audit.survive(result)?;
    audit.rests_on_sums = CheckId::all(TALLY..=SHUFFLE_CHAIN).any(|check| audit.count(check).failed > 0);
    Ok(Some(audit))
}

fn run(chain: &mut Chain, source: &Source, session: &Session, audit: &Mutex<Audit>) -> Result<()> {
    let lock = || audit.lock().expect("nothing panics under the lock");
    let (election, trustees, roll) = set_up(chain, session, audit)?;
    let poll =
        election.member.as_ref().map(|_| casting::audit((&election, roll.as_ref()), chain, (source, session), audit));
    let (poll, unused) = (poll.transpose()?, chain.finish()?);
    drop(roll);
    let audit = &mut *lock();
    audit.finish(NAMES..=ORDER);
    audit.election += &format!(", last event {}", chain.last.iter().map(|(hash, _)| const_hex::encode(hash)).join(""));
    if unused > 0 {
        audit.warnings.push(format!("Members that no event refers to: {unused}. They are not part of the election."));
    }
    if let Some(phase) = chain.phase.filter(|&phase| phase != Kind::Result) {
        audit
            .warnings
            .push(format!("The election is in progress, or this copy is old: it ends with {phase:?}, not a result."));
    }
    match poll {
        Some(poll) => close((&election, trustees), poll, chain, session, audit),
        None => {
            audit.warnings.push("The election's key is not in the group, so no ballot was checked.".to_owned());
            Ok(())
        }
    }
}

/// Reads and checks what the first event refers to.
fn set_up(
    chain: &mut Chain,
    session: &Session,
    audit: &Mutex<Audit>,
) -> Result<(Election, Option<Trustees>, Option<Roll>)> {
    let Some(payload) = chain.next_event()?.and_then(|event| event.payload) else {
        return Err(match chain.last {
            None => formats::Error::incomplete("the archive", "it ends before its first event"),
            Some(_) => formats::Error::malformed("the archive", "it has no Setup event"),
        }
        .into());
    };
    let in_setup = |flaw: Flaw| flaw.in_file("the Setup event");
    let mut data = |hash| chain.data(hash)?.map_err(in_setup);
    let setup = Setup::read(&data(&payload)?.read()?).map_err(in_setup)?;
    let election = Election::read(&data(&setup.election)?.read()?)?;
    let (trustees, credentials) = (data(&setup.trustees)?, data(&setup.credentials)?);
    let certificate = setup.certificate.as_ref().map(data).transpose()?;
    chain.release(&setup.credentials)?;
    chain.shuffled = election.questions().iter().any(Question::is_shuffled);

    let (audit, about) = (&mut *audit.lock().expect("nothing panics under the lock"), &election.description);
    audit.election = format!("{} ({}), fingerprint {}", about.name, about.uuid, about.fingerprint);
    audit.counts.insert("questions", about.questions.len() as u64);
    audit.warnings.extend(certificate.map(|_| "The credential authority's certificate was not read.".to_owned()));
    let trustees = trustees::audit(&election, &trustees.read()?, session, audit)?;
    let roll = Roll::audit(&election, &credentials.read()?, session, audit)?;
    audit.finish(SETUP_FORMAT..=SETUP_FORMAT);
    Ok((election, trustees, roll))
}

/// Checks what follows the ballots, as far as the archive goes and is well formed.
fn close(
    (election, trustees): (&Election, Option<Trustees>),
    poll: Poll,
    chain: &mut Chain,
    session: &Session,
    audit: &mut Audit,
) -> Result<()> {
    let chain::Closing { tally, shuffles, shares, result } = std::mem::take(&mut chain.closing);
    let tally = tally.map(|published| tally::audit(election, poll, published, session, audit)).transpose()?;
    let Some(((mut tally, total_weight), trustees)) = tally.flatten().zip(trustees) else { return Ok(()) };
    let is_mixed = !chain.shuffled || chain.phase >= Some(Kind::EndShuffles);
    if chain.shuffled {
        audit.counts.insert("shuffles", shuffles.len() as u64);
        if is_mixed && shuffles.is_empty() {
            audit
                .warnings
                .push("No trustee shuffled, so each decrypted answer can be traced to its ballot.".to_owned());
        }
    }
    if shuffles::audit((election, trustees.keys.len()), shuffles, &mut tally, session, audit)? && is_mixed {
        audit.finish(SHUFFLE_FORMAT..=SHUFFLE_CHAIN);
        Decryption { election, trustees: &trustees, tally: &tally, total_weight }
            .audit(shares, result, session, audit)?;
    }
    Ok(())
}
