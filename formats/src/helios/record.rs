//! Finding a record: a folder of the server's replies, or a bundle of pyrios.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::MANY_VALUES;
use crate::json::{self, Flaw};
use crate::source::{File, Files, MAX_MEMBER_BYTES, Source, second_record};
use crate::{Error, Result};

/// A bundle is held in memory.
const MAX_BUNDLE_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: usize = 32 << 20;
const ONE_A_LINE: &str = "each ballot must be one object, whole on a line of its own";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Election,
    Trustees,
    Voters,
    Ballots,
    Audited,
    Result,
    /// A download keeps this file until it has all the others.
    Unfinished,
    /// By itself a bundle may have any name.
    Bundle,
}

const NAMES: [(Part, &str); 8] = [
    (Part::Election, "election.json"),
    (Part::Trustees, "trustees.json"),
    (Part::Voters, "voters.json"),
    (Part::Ballots, "ballots.jsonl"),
    (Part::Audited, "audited.jsonl"),
    (Part::Result, "result.json"),
    (Part::Unfinished, "download.unfinished"),
    (Part::Bundle, "bundle.json"),
];

impl Part {
    /// The folder of a path, and what its name makes it.
    pub fn of(path: &str) -> Option<(&str, Self)> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        NAMES.iter().find(|(_, known)| name.eq_ignore_ascii_case(known)).map(|&(part, _)| (folder, part))
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Whether it shows that a record is there.
    pub fn is_telling(self) -> bool {
        matches!(self, Self::Election | Self::Unfinished | Self::Bundle)
    }
}

enum Content<'f> {
    File(File<'f>),
    Unbundled(Vec<u8>),
}

impl Content<'_> {
    fn size(&self) -> u64 {
        match self {
            Self::File(file) => file.size(),
            Self::Unbundled(bytes) => bytes.len() as u64,
        }
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::File(file) => file.read(range).map(Cow::Owned),
            Self::Unbundled(bytes) => {
                Ok(Cow::Borrowed(&bytes[range.start as usize..bytes.len().min(range.end as usize)]))
            }
        }
    }
}

pub struct Record<'f> {
    parts: BTreeMap<Part, Content<'f>>,
    /// The files that it was read from.
    pub files: Vec<(Part, File<'f>)>,
}

/// Each reply is in Base64.
#[derive(Deserialize)]
struct Bundle<'a> {
    #[serde(borrow)]
    election: Cow<'a, str>,
    trustees: Option<String>,
    results: Option<String>,
    voters: Option<Vec<String>>,
    #[serde(borrow)]
    votes: Option<Vec<Cow<'a, str>>>,
}

/// Whether a file starts as a bundle does.
fn is_bundle(file: &File) -> Result<bool> {
    let start: Vec<u8> = file.read(0..256)?.into_iter().filter(u8::is_ascii_graphic).collect();
    let fields = [r#"election":""#, r#"voters":["#, r#"votes":["#, r#"results":""#, r#"trustees":""#];
    Ok(fields.iter().any(|field| start.starts_with(format!("{{\"{field}").as_bytes())))
}

/// A document that stops early, or ends in room that a download reserved, is a copy's fault and not the election's.
fn check_whole(bytes: &[u8], name: &str) -> Result<()> {
    let text = json::text(bytes).map_err(|flaw| flaw.in_file(name))?;
    match serde_json::from_str::<serde::de::IgnoredAny>(text.trim_end_matches('\0')) {
        Err(error) if error.is_eof() => Err(Error::incomplete(name, "the file ends inside its JSON")),
        _ => Ok(()),
    }
}

impl<'f> Record<'f> {
    pub fn list(source: &Source) -> Result<Files<'_>> {
        Files::list(source, if source.kind() == "file" { |_| true } else { |path| Part::of(path).is_some() })
    }

    /// The record among the files, or nothing if they hold none.
    pub fn find(files: &'f Files) -> Result<Option<Self>> {
        let mut found = Vec::new();
        for file in files.iter() {
            match Part::of(file.path()) {
                Some((folder, Part::Bundle)) if is_bundle(&file)? => found.push((folder, Part::Bundle, file)),
                _ if files.iter().count() == 1 && is_bundle(&file)? => found.push(("", Part::Bundle, file)),
                None | Some((_, Part::Bundle)) => {}
                Some((folder, part)) => found.push((folder, part, file)),
            }
        }
        if let Some((.., file)) = found.iter().find(|(_, part, _)| *part == Part::Unfinished) {
            let cause = "the download has not finished, and `proofmill download` will resume it";
            return Err(Error::incomplete(file.path(), cause));
        }
        let mut telling = found.iter().filter(|(_, part, _)| part.is_telling());
        let Some(&(root, part, file)) = telling.next() else { return Ok(None) };
        if let Some((.., second)) = telling.next() {
            return Err(second_record(second.path()));
        }
        if part == Part::Bundle {
            return Ok(Some(Self { parts: unbundle(&file)?, files: vec![(part, file)] }));
        }
        let mut record = Self { parts: BTreeMap::new(), files: Vec::new() };
        for (_, part, file) in found.into_iter().filter(|(folder, ..)| *folder == root) {
            record.files.push((part, file));
            if record.parts.insert(part, Content::File(file)).is_some() {
                return Err(Error::refused(file.path(), "the record has two files of this name, in different case"));
            }
        }
        Ok(Some(record))
    }

    /// A file that is one JSON document, unless it is absent or null.
    pub fn document(&self, part: Part) -> Result<Option<Cow<'_, [u8]>>> {
        let bytes = match self.parts.get(&part) {
            None => return Ok(None),
            Some(Content::File(file)) => Cow::Owned(file.read_all(MAX_MEMBER_BYTES)?),
            Some(Content::Unbundled(bytes)) => Cow::Borrowed(&bytes[..]),
        };
        check_whole(&bytes, part.name())?;
        Ok(Some(bytes).filter(|bytes| json::text(bytes).map(str::trim) != Ok("null")))
    }

    /// A file with a document on each line, in pieces of about `bytes`.
    pub fn lines(&self, part: Part, bytes: u64) -> Result<Option<Lines<'_>>> {
        let Some(content) = self.parts.get(&part) else { return Ok(None) };
        if matches!(content.read(0..2)?[..], [0xff, 0xfe] | [0xfe, 0xff] | [0, _] | [_, 0]) {
            return Err(Error::malformed(part.name(), "the file is not UTF-8 text"));
        }
        let start = String::from_utf8_lossy(&content.read(0..64)?).replace(['\u{feff}', ' ', '\r'], "");
        if start.starts_with('[') || start.starts_with("{\n") {
            return Err(Error::malformed(part.name(), ONE_A_LINE));
        }
        let pieces = 0..content.size().div_ceil(bytes) as usize;
        Ok(Some(Lines { content, name: part.name(), bytes, pieces, line: 1, rest: Vec::new() }))
    }
}

fn unbundle(file: &File) -> Result<BTreeMap<Part, Content<'static>>> {
    let (bytes, in_file) = (file.read_all(MAX_BUNDLE_BYTES)?, |flaw: Flaw| flaw.in_file(file.path()));
    check_whole(&bytes, file.path())?;
    let bundle: Bundle = json::lists(&bytes, MANY_VALUES).map_err(in_file)?;
    let decode = |text: &str| BASE64_STANDARD.decode(text).map_err(|error| in_file(Flaw::new(error)));
    let mut parts = BTreeMap::from([(Part::Election, decode(&bundle.election)?)]);
    for (part, text) in [(Part::Trustees, bundle.trustees), (Part::Result, bundle.results)] {
        parts.extend(text.as_deref().map(decode).transpose()?.map(|bytes| (part, bytes)));
    }
    if let Some(pages) = bundle.voters {
        let mut voters = vec![b'['];
        for page in pages {
            let page = decode(&page)?;
            let page: Vec<&RawValue> = json::lists(&page, MANY_VALUES)
                .map_err(|flaw| in_file(Flaw::new(format_args!("a page of voters: {:.200}", flaw.to_string()))))?;
            for voter in page {
                voters.extend((voters.len() > 1).then_some(b',').into_iter().chain(voter.get().bytes()));
            }
        }
        voters.push(b']');
        parts.insert(Part::Voters, voters);
    }
    for vote in bundle.votes.iter().flatten() {
        // JSON allows a tab wherever it allows a line break, and nowhere else.
        let line = decode(vote)?.into_iter().map(|byte| if byte == b'\n' { b'\t' } else { byte });
        parts.entry(Part::Ballots).or_default().extend(line.chain(*b"\n"));
    }
    Ok(parts.into_iter().map(|(part, bytes)| (part, Content::Unbundled(bytes))).collect())
}

/// Yields whole lines, with the number of the first. A file that has grown keeps its earlier pieces.
pub struct Lines<'a> {
    content: &'a Content<'a>,
    name: &'static str,
    bytes: u64,
    pieces: Range<usize>,
    line: u64,
    /// The start of a line that has not ended.
    rest: Vec<u8>,
}

impl Lines<'_> {
    fn piece(&mut self, index: u64) -> Result<(u64, Vec<u8>)> {
        let read = self.content.read(index * self.bytes..(index + 1) * self.bytes)?;
        let end = read.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
        let mut lines = end.map_or_else(Vec::new, |end| [&std::mem::take(&mut self.rest), &read[..end]].concat());
        self.rest.extend(&read[end.unwrap_or(0)..]);
        if self.rest.len() > MAX_LINE_BYTES {
            return Err(Error::refused(
                self.name,
                format_args!("a line may have at most {} MiB", MAX_LINE_BYTES >> 20),
            ));
        }
        if self.pieces.is_empty() && json::text(&self.rest).is_ok_and(|rest| !rest.trim().is_empty()) {
            check_whole(&self.rest, self.name)?;
        }
        lines.extend(if self.pieces.is_empty() { &self.rest[..] } else { &[] });
        let next = self.line + json::count(&lines, b'\n') as u64;
        // Each line costs memory, and a real one has several thousand bytes.
        if next > 1000 + self.content.size() / 512 {
            return Err(Error::malformed(self.name, ONE_A_LINE));
        }
        Ok((std::mem::replace(&mut self.line, next), lines))
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<(u64, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.pieces.next().map(|index| self.piece(index as u64))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.pieces.size_hint()
    }
}

impl ExactSizeIterator for Lines<'_> {}
