//! A recorded session: its roster, and files of messages.

use std::path::Path;

use proofmill_formats::record_table::{RecordSink, RecordWriter, no_items};
use proofmill_formats::source::{Member, Source, second_record};
use proofmill_formats::{Error as FileError, json};
use sha2::{Digest, Sha256};

use super::message::{self, Header, Kind};
use super::policy::Rules;
use super::roster::{self, Document};
use super::screening::PIECE_BYTES;
use crate::job::{Machine, Monitor};
use crate::{Converted, Error, Result};

pub const FORMAT: &str = "verdict";
pub const ROSTER: &str = "verdict.json";
/// Of all files but the submissions, which are held in memory.
const MAX_HELD_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Roster,
    SetUp,
    Clients,
    Servers,
}

impl Part {
    const OF_MESSAGES: [(Part, &str); 3] =
        [(Part::SetUp, "setup-"), (Part::Clients, "clients-"), (Part::Servers, "servers-")];

    /// With the folder that it is in.
    pub fn of(path: &str) -> Option<(&str, Part)> {
        let (root, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let is_part = |(_, start): &&(Part, &str)| name.starts_with(start) && name.ends_with(".verdict");
        let part = Self::OF_MESSAGES.iter().find(is_part).map(|&(part, _)| part);
        Some((root, part.or((name == ROSTER).then_some(Part::Roster))?))
    }
}

/// All but the submissions.
pub struct Record {
    pub root: String,
    pub document: Document,
    /// By path.
    pub files: Vec<(String, Part, Vec<u8>)>,
}

impl Record {
    pub fn read(source: &Source) -> Result<Option<Self>> {
        let (mut files, mut room) = (Vec::new(), MAX_HELD_BYTES);
        for member in source.scan(|path| Part::of(path).is_some_and(|(_, part)| part != Part::Clients)) {
            let member = member?;
            let too_large = || FileError::refused(&member.path, "the files other than the submissions have over 1 GiB");
            room = room.checked_sub(member.size.max(1 << 10)).ok_or_else(too_large)?;
            let bytes = member.read()?.into_owned();
            source.note(&member.path, Sha256::digest(&bytes).into())?;
            files.push((member.path.clone(), Part::of(&member.path).expect("it was wanted").1, bytes));
        }
        files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut rosters = files.iter().filter(|(_, part, _)| *part == Part::Roster);
        let Some((path, _, bytes)) = rosters.next() else { return Ok(None) };
        rosters.next().map_or(Ok(()), |(second, ..)| Err(second_record(second)))?;
        let document: Document = json::typed(bytes, roster::MAX_VALUES).map_err(|flaw| flaw.in_file(path))?;
        let usable = Rules::try_from(document.policy.clone())
            .and_then(|rules| roster::check_size(&rules, document.servers.len(), document.clients.len()));
        usable.map_err(|error| FileError::malformed(path, error))?;
        let record = Self { root: path[..path.len() - ROSTER.len()].to_owned(), document, files };
        record.files.iter().try_for_each(|(path, ..)| record.check_place(path))?;
        Ok(Some(record))
    }

    fn check_place(&self, path: &str) -> proofmill_formats::Result<()> {
        match Part::of(path).is_some_and(|(root, _)| root == self.root) {
            true => Ok(()),
            false => Err(FileError::refused(path, format!("it is not beside the record's {ROSTER}"))),
        }
    }

    pub fn messages(&self, part: Part) -> Result<Vec<&[u8]>> {
        let files = self.files.iter().filter(|(_, found, _)| *found == part);
        Ok(files.map(|(path, _, bytes)| message::split(path, bytes)).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn submissions<'a>(
        &'a self,
        source: &'a Source,
    ) -> impl Iterator<Item = proofmill_formats::Result<Member>> + Send {
        let members = source.scan(|path| Part::of(path).is_some_and(|(_, part)| part == Part::Clients));
        members.map(|member| member.and_then(|member| self.check_place(&member.path).map(|()| member)))
    }
}

pub fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let Some(record) = Record::read(source)? else { return Ok(None) };
    monitor.begin("converting", "");
    let (mut writer, mut files) = (RecordWriter::of_files(out)?, 0);
    let mut add = |path: &str, bytes: &[u8]| {
        files += 1;
        writer.files(&[(path[record.root.len()..].to_owned(), bytes.to_vec())])
    };
    record.files.iter().try_for_each(|(path, _, bytes)| add(path, bytes))?;
    record.submissions(source).try_for_each(|member| member.and_then(|member| add(&member.path, &member.read()?)))?;
    writer.finish()?;
    Ok(Some(Converted { format: FORMAT, ballots: 0, files }))
}

/// Puts messages into the files where they belong.
pub struct Writer {
    sink: RecordSink,
    /// For each of [`Part::OF_MESSAGES`], the files so far and the bytes of the next.
    parts: [(usize, Vec<u8>); 3],
}

impl Writer {
    pub fn create(out: &Path, expected_bytes: usize) -> Result<Self> {
        Ok(Self { sink: RecordSink::create(out, no_items(), expected_bytes as u64)?, parts: Default::default() })
    }

    pub fn roster(&mut self, document: &Document) -> Result<()> {
        Ok(self.sink.add(ROSTER.to_owned(), json::to_file(document))?)
    }

    fn flush(&mut self, part: usize) -> Result<()> {
        let (count, bytes) = &mut self.parts[part];
        if !bytes.is_empty() {
            *count += 1;
            self.sink.add(format!("{}{count:06}.verdict", Part::OF_MESSAGES[part].1), std::mem::take(bytes))?;
        }
        Ok(())
    }

    /// A disclosure goes with the set-up if it comes before any opening, and else it is a rebuttal.
    pub fn add(&mut self, messages: &[&[u8]]) -> Result<()> {
        let mut has_started = false;
        for (index, &message) in messages.iter().enumerate() {
            let is_whole = message::split("", message).is_ok_and(|found| found.len() == 1);
            let unreadable = || Error::Column(format!("message {index} is not one of Verdict's, or is not whole"));
            let kind = Header::parse(message).filter(|_| is_whole).ok_or_else(unreadable)?.kind;
            has_started |= kind == Kind::Opening;
            let part = match kind {
                Kind::Submission => 1,
                kind if kind.is_of_a_round() || kind == Kind::Disclosure && has_started => 2,
                _ => 0,
            };
            if self.parts[part].1.len() + message.len() > PIECE_BYTES {
                self.flush(part)?;
            }
            self.parts[part].1.extend_from_slice(message);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        [0, 2, 1].into_iter().try_for_each(|part| self.flush(part))?;
        Ok(self.sink.finish()?)
    }
}

/// Writes a record of any messages, in the order in which they were sent.
pub fn write_record(out: &Path, document: &Document, messages: &[&[u8]]) -> Result<()> {
    let mut writer = Writer::create(out, messages.iter().map(|message| message.len()).sum())?;
    writer.roster(document)?;
    writer.add(messages)?;
    writer.finish()
}

/// A record's roster and, in memory, its messages: those of the set-up, the submissions, and the others.
pub fn read_record(path: &Path) -> Result<(Document, [Vec<Vec<u8>>; 3])> {
    let source = Source::open(path, Default::default())?;
    let none = || Error::Usage(format!("{}: no session: a record has a {ROSTER}", path.display()));
    let (record, mut submissions) = (Record::read(&source)?.ok_or_else(none)?, Vec::new());
    for member in record.submissions(&source) {
        let member = member?;
        submissions.extend(message::split(&member.path, &member.read()?)?.into_iter().map(<[u8]>::to_vec));
    }
    let owned = |part| Result::Ok(record.messages(part)?.into_iter().map(<[u8]>::to_vec).collect());
    let messages = [owned(Part::SetUp)?, submissions, owned(Part::Servers)?];
    Ok((record.document, messages))
}
