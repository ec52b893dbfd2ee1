//! Finding a record in a source, and sorting its files as they stream past.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::{
    Chain, Coefficients, Device, EncryptedTally, Generation, Header, HeaderFiles, MAX_BALLOT_BYTES, Opening, Part,
    classify,
};
use crate::json::Flaw;
use crate::source::{Member, Source, is_litter, second_record};
use crate::{Error, Result};

/// The most bytes of files that are not about one ballot. They are held in memory.
pub const MAX_METADATA_BYTES: u64 = 384 << 20;

/// A record whose header has been read.
pub struct Record<'s> {
    source: &'s Source,
    root: String,
    files: HeaderFiles,
    pub header: Header,
}

/// What a pass over the record finds besides the ballots and their openings.
#[derive(Debug, Default)]
pub struct Trailer {
    pub encrypted_tally: Option<EncryptedTally>,
    pub tally: Option<Opening>,
    pub coefficients: Option<Coefficients>,
    pub devices: Vec<Device>,
    pub chains: Vec<Chain>,
    /// How many files look as if they belonged to a record but were not read, and the first by name.
    pub ignored: Option<(u64, String)>,
    /// The same for files among the ballots that hold a JSON object, but were not taken for ballots.
    pub misplaced: Option<(u64, String)>,
    /// A file of the header came after the header had seemed complete. The pass stopped there, and the record must be
    /// found again with [`Search::Thorough`].
    pub late_header: bool,
    held: Budget,
}

/// How far to look for the header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Search {
    /// In a tar or a table, only until the header seems complete, so that it is read once if the header comes first.
    Quick,
    Thorough,
}

#[derive(Debug, Default)]
struct Budget(u64);

impl Budget {
    /// Reads a file that is to stay in memory.
    fn read(&mut self, source: &Source, member: &Member) -> Result<Vec<u8>> {
        self.0 += member.size.max(1024);
        if self.0 > MAX_METADATA_BYTES {
            let limit = MAX_METADATA_BYTES >> 20;
            return Err(Error::refused(&member.path, format_args!("the files beside the ballots exceed {limit} MiB")));
        }
        let bytes = member.read()?.into_owned();
        source.note(&member.path, Sha256::digest(&bytes).into())?;
        Ok(bytes)
    }
}

/// Adds to a count of files, keeping the first by name.
fn tell(files: &mut Option<(u64, String)>, more: u64, name: &str) {
    let (count, first) = files.get_or_insert_with(|| (0, name.to_owned()));
    *count += more;
    if name < first.as_str() {
        *first = name.to_owned();
    }
}

impl<'s> Record<'s> {
    /// The record in `source`, or nothing if it holds none.
    pub fn find(source: &'s Source, search: Search) -> Result<Option<Self>> {
        let (mut folders, mut held) = (BTreeMap::<String, HeaderFiles>::new(), Budget::default());
        let mut root: Option<String> = None;
        for member in source.scan(|path| classify(path).is_some_and(|(_, part)| part.is_header())) {
            let member = member?;
            let Some((folder, part)) = classify(&member.path) else { continue };
            if part == Part::Constants && root.replace(folder.to_owned()).is_some() {
                return Err(second_record(&member.path));
            }
            let bytes = if let Part::Foreign(_) = part { Vec::new() } else { held.read(source, &member)? };
            let files = folders.entry(folder.to_owned()).or_default();
            files.insert(part, member.path.clone(), bytes);
            if search == Search::Quick && !matches!(source.kind(), "folder" | "zip") && files.look_complete() {
                break;
            }
        }
        let Some((root, files)) = root.and_then(|root| folders.remove_entry(&root)) else {
            if let Some(name) = folders.values().find_map(HeaderFiles::foreign) {
                return Err(super::unsupported(name));
            }
            return match folders.iter().find(|(_, files)| files.has(Part::Context) || files.has(Part::Config)) {
                Some((root, _)) => {
                    Err(Flaw::new("the record has no such file").in_file(&format!("{root}constants.json")))
                }
                None => Ok(None),
            };
        };
        Ok(Some(Self { source, header: files.read()?, root, files }))
    }

    /// The folder that holds the record: empty, or ending in `/`.
    pub fn root(&self) -> &str {
        &self.root
    }

    /// A table's rows count wherever its files say that the record is.
    fn holds(&self, folder: &str, part: Part) -> bool {
        part == Part::Rows || folder == self.root
    }

    pub fn header_files(&self) -> impl Iterator<Item = Member> + Send {
        self.files.iter().map(|(path, bytes)| Member::from_bytes(path.to_owned(), bytes.to_vec()))
    }

    /// One pass over the record's other files.
    pub fn other_files(&self) -> impl Iterator<Item = Result<Member>> + Send {
        self.source
            .scan(|path| classify(path).is_some_and(|(folder, part)| self.holds(folder, part) && !part.is_header()))
    }

    /// One pass that yields the files of the ballots and their openings, and reads the rest into `trailer`.
    pub fn ballot_files<'a>(&'a self, trailer: &'a mut Trailer) -> impl Iterator<Item = Result<Member>> + Send + 'a {
        let ignored = std::sync::Arc::new(std::sync::Mutex::new(None));
        let seen = std::sync::Arc::clone(&ignored);
        let mut members = self.source.scan(move |path| {
            let Some((folder, part)) = classify(path) else { return false };
            let wanted = part == Part::Constants || self.holds(folder, part);
            if !wanted && !is_litter(path) {
                tell(&mut seen.lock().expect("nothing panics under the lock"), 1, self.relative(path));
            }
            wanted && !matches!(part, Part::Foreign(_))
        });
        std::iter::from_fn(move || {
            while !trailer.late_header {
                let Some(member) = members.next() else { break };
                if let Some(found) = member.and_then(|member| self.sort(member, trailer)).transpose() {
                    return Some(found);
                }
            }
            if let Some((count, first)) = ignored.lock().expect("nothing panics under the lock").take() {
                tell(&mut trailer.ignored, count, &first);
            }
            None
        })
    }

    fn relative<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// Returns the member if it is about one ballot.
    fn sort(&self, member: Member, trailer: &mut Trailer) -> Result<Option<Member>> {
        let (syntax, path) = (self.header.syntax, member.path.as_str());
        let Some((_, part)) = classify(path) else { return Ok(None) };
        let generation = syntax.dialect.generation();
        let mut read = || trailer.held.read(self.source, &member);
        let in_file = |flaw: Flaw| flaw.in_file(path);
        let repeated = match part {
            Part::Ballot | Part::Opened if member.size > MAX_BALLOT_BYTES => {
                let limit = MAX_BALLOT_BYTES >> 20;
                return Err(Error::refused(path, format_args!("a ballot's file may have at most {limit} MiB")));
            }
            Part::Ballot | Part::Opened | Part::Rows => return Ok(Some(member)),
            Part::EncryptedTally => {
                trailer.encrypted_tally.replace(syntax.encrypted_tally(&read()?).map_err(in_file)?).is_some()
            }
            Part::Tally => trailer.tally.replace(syntax.tally(&read()?).map_err(in_file)?).is_some(),
            Part::Coefficients if generation == Generation::V1 => {
                trailer.coefficients.replace(syntax.coefficients(&read()?).map_err(in_file)?).is_some()
            }
            Part::Device if generation == Generation::V1 => {
                trailer.devices.push(syntax.device(&read()?).map_err(in_file)?);
                false
            }
            Part::Chain if self.header.context.chained => {
                trailer.chains.push(syntax.chain(&read()?).map_err(in_file)?);
                false
            }
            Part::Stray | Part::Chain => {
                let bytes = member.read()?;
                self.source.note(path, Sha256::digest(&bytes).into())?;
                // In any encoding, only a byte-order mark, zeros and white space can come before the brace.
                match bytes.iter().find(|byte| byte.is_ascii_graphic()) {
                    Some(b'{') => tell(&mut trailer.misplaced, 1, self.relative(path)),
                    _ if is_litter(path) => {}
                    _ => tell(&mut trailer.ignored, 1, self.relative(path)),
                }
                false
            }
            // Reading it again shows that it has not changed since the header was read.
            _ if self.files.contains(part, path) => read().map(|_| false)?,
            Part::Constants => return Err(second_record(path)),
            _ => {
                trailer.late_header = part.is_header();
                false
            }
        };
        match repeated {
            true => Err(Error::refused(path, "the record has two files of this name, in different case")),
            false => Ok(None),
        }
    }
}
