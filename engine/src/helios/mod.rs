//! Helios elections in the "v3" format. `docs/helios.md` gives the checks.
//!
//! An audit checks the keys, then the audited and the cast ballots, and then the decryption of the tally that it has
//! made of them: a record states none.

mod ballots;
mod casting;
mod checks;
mod election;
mod generate;
mod reception;
mod trustees;

use std::path::Path;

use checks::*;
use election::Election;
use itertools::Itertools;
use proofmill_formats::helios::{self, Description, Part, Record, Trustee};
use proofmill_formats::json::{Flaw, Read};
use proofmill_formats::record_table::write_files;
use proofmill_formats::source::Source;
pub(crate) use reception::scrutineer;

use crate::job::{Machine, Monitor, Session, Task};
use crate::protocol::Protocol;
use crate::report::{Audit, CheckId, Question};
use crate::{Converted, Result};

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "Helios's has an election.json, or is a bundle of pyrios",
    is_landmark: |path| Part::of(path).is_some_and(|(_, part)| part == Part::Trustees),
    is_familiar: |path| Part::of(path.trim_end_matches(".part0")).is_some_and(|(_, part)| part.is_telling()),
    audit,
    convert,
    kinds: &["helios"],
    generate: generate::generate,
    stages: &[Task::decoder::<ballots::BallotStage>],
};

const FORMAT_NAME: &str = "helios-v3";

const LIMITS: [&str; 5] = [
    "That this is the official record: compare its fingerprint with the published one.",
    "That a ballot came from its voter, or when: ballots are not signed, so that rests on the server's word.",
    "That every ballot that was cast is in the record: voters must look up their trackers.",
    "That no voter or trustee chose a ciphertext, key or factor after its challenge: this format's challenges cover \
     only the commitments, and so allow proofs of false statements.",
    "That the trustees kept their keys secret, or that voters' devices encrypted what they chose.",
];

fn describe(record: &Record) -> Result<Option<Description>> {
    Ok(record.document(Part::Election)?.map(|bytes| Description::read(&bytes)).transpose()?.flatten())
}

/// Every file is kept byte for byte.
fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let files = Record::list(source)?;
    let Some(record) = Record::find(&files)? else { return Ok(None) };
    let Some(_) = describe(&record)? else { return Ok(None) };
    monitor.begin("converting", "");
    let files = write_files(out, record.files.iter().map(|&(part, file)| (part.name().to_owned(), file)))?;
    Ok(Some(Converted { format: FORMAT_NAME, ballots: 0, files }))
}

fn begin(about: &Description, session: &Session) -> Result<Audit> {
    let identity = format!("{} ({}), fingerprint {}", about.name, about.uuid, about.fingerprint);
    Audit::new(FORMAT_NAME, identity, CATALOGUE.to_vec(), session)
}

fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    session.monitor().begin("reading the election", "");
    let files = session.reading(|| Record::list(source))?;
    let Some(record) = Record::find(&files)? else { return Ok(None) };
    let Some(about) = describe(&record)? else { return Ok(None) };
    let mut audit = begin(&about, session)?;
    audit.limits = LIMITS.to_vec();
    audit.premises = CheckId::all(GROUP..=JOINT_KEY).collect();
    audit.counts.insert("questions", about.questions.len() as u64);
    let result = run(about, &record, session, &mut audit);
    audit.survive(result)?;
    audit.rests_on_sums = [SHARE_FACTOR, RESULT].iter().any(|&check| audit.count(check).failed > 0);
    Ok(Some(audit))
}

/// The election and its trustees, unless its group is unsound.
fn set_up(
    description: Description,
    record: &Record,
    session: &Session,
    audit: &mut Audit,
) -> Result<Option<(Election, Vec<Read<Trustee>>)>> {
    let missing = || proofmill_formats::Error::incomplete(Part::Trustees.name(), "the file is missing");
    let trustees = record.document(Part::Trustees)?.ok_or_else(missing)?;
    let [p, q, _] = &description.group;
    let is_strong = session.options().allow_weak_group || p.bits() >= 2048 && q.bits() >= 256;
    let election = session.install(|| Election::new(description));
    audit.with(|findings| {
        findings.flaw(GROUP, election.as_ref().err().cloned(), || "election");
        findings.pass_if(STRENGTH, is_strong, || "election");
    })?;
    audit.finish(GROUP..=STRENGTH);
    let Ok(election) = election else { return Ok(None) };
    let trustees = Trustee::read_all(&trustees, &election.description)?;
    Ok(Some((election, trustees)))
}

fn run(description: Description, record: &Record, session: &Session, audit: &mut Audit) -> Result<()> {
    let Some((election, trustees)) = set_up(description, record, session, audit)? else { return Ok(()) };
    let result = read_result(&election.description, record, audit)?;
    trustees::check_keys(&election, &trustees, session, audit)?;
    let tally = casting::audit(&election, record, session, audit)?;
    let Description { fingerprint, usual_fingerprint, .. } = &election.description;
    if audit.count(ELECTION).failed > 0 && fingerprint != usual_fingerprint {
        audit.warnings.push(format!(
            "election.json seems to have been reformatted, which changes its fingerprint: as a server writes it, that is \
             {usual_fingerprint}. Save it again as it is served."
        ));
    }
    trustees::check_decryption(&election, &trustees, (tally, result.as_deref()), session, audit)
}

/// Returns the count of each choice, and puts it in the report.
fn read_result(description: &Description, record: &Record, audit: &mut Audit) -> Result<Option<Vec<u64>>> {
    let read = record.document(Part::Result)?.map(|bytes| helios::result(&bytes, description)).transpose()?;
    let reason = || read.as_ref().and_then(|it| it.as_ref().err()).map_or_default(Flaw::to_string);
    audit
        .with(|findings| findings.judge(RESULT_FORMAT, read.as_ref().map(|it| it.is_ok()), || ("result", reason())))?;
    audit.warnings.extend(read.is_none().then(|| "The record has no result.".to_owned()));
    let Some(Ok(counts)) = read else { return Ok(None) };
    let mut rest = counts.iter().copied();
    let question =
        |it: &helios::Question| Question::counted(it.text.clone(), it.answers.iter().cloned().zip(&mut rest));
    audit.tally = description.questions.iter().map(question).collect();
    audit.result = audit.tally.iter().map(|it| it.counts.iter().map(|&(_, count)| count).collect_vec()).collect();
    Ok(Some(counts))
}
