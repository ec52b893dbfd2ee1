//! Verificatum's proof directories: shuffling, decryption, and mixing, which is one and then the other.

mod audit;
mod checks;
mod decryption;
mod generate;
mod generators;
mod hashing;
mod oracle;
mod party;
mod plaintexts;
mod setting;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock};

use generators::{Deriving, Generators};
use proofmill_formats::record_table::write_files;
use proofmill_formats::source::{Files, Source};
use proofmill_formats::verificatum::{Directory, INFO_FILE, Shape, Tree, is_key_file, is_part};
use setting::Setting;
pub use write::Order;

use crate::job::{Machine, Monitor, Session, Task};
use crate::protocol::Protocol;
use crate::report::{Audit, Findings, Item};
use crate::{Converted, Result};

const FORMAT_NAME: &str = "verificatum";

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "Verificatum's has a protInfo.xml",
    is_landmark: is_key_file,
    is_familiar: is_part,
    audit: audit::audit,
    convert,
    kinds: &[FORMAT_NAME],
    generate: generate::generate,
    stages: &[Task::decoder::<Deriving>, Task::decoder::<plaintexts::Unmasking>],
};

fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let files = Files::list(source, is_part)?;
    let Some(directory) = Directory::find(&files)? else { return Ok(None) };
    monitor.begin("converting", "");
    let proofs = directory.files().map(|(path, file)| (format!("nizkp/{path}"), file));
    let files = write_files(out, [(INFO_FILE.to_owned(), directory.info_file)].into_iter().chain(proofs))?;
    Ok(Some(Converted { format: FORMAT_NAME, ballots: 0, files }))
}

/// The path of a party's file.
fn numbered(name: &str, party: usize) -> String {
    format!("proofs/{name}{party:02}.bt")
}

fn party_name(party: usize) -> String {
    format!("party {party}")
}

fn party_item(party: usize) -> Item {
    Item::subject(&party_name(party))
}

/// A proof directory while it is being judged.
struct Court<'c, 'f> {
    session: &'c Session,
    directory: &'c Directory<'f>,
    setting: &'c Setting<'c>,
    /// N.
    rows: usize,
    generators: OnceLock<Generators>,
    audit: Mutex<Audit>,
}

impl<'f> Court<'_, 'f> {
    fn audit(&self) -> MutexGuard<'_, Audit> {
        self.audit.lock().expect("a panic ends the job")
    }

    fn add(&self, findings: Findings) -> Result<()> {
        self.audit().add(findings)
    }

    fn find(&self, judge: impl FnOnce(&mut Findings)) -> Result<()> {
        self.audit().with(judge)
    }

    fn scope(&self) -> String {
        const_hex::encode(&self.setting.oracle.prefix)
    }

    /// All parties use the same ones, so every call has the same count.
    fn generators(&self, count: usize) -> Result<&Generators> {
        if let Some(generators) = self.generators.get() {
            return Ok(generators);
        }
        let generators = self.setting.generators(self.session, count)?;
        Ok(self.generators.get_or_init(|| generators))
    }

    /// A file of the directory, unless it has another shape, which is then held against `item`.
    fn open(&self, path: &str, shape: &Shape, item: &Item) -> Result<Option<Tree<'f>>> {
        let tree = Tree::open(self.directory.require(path)?, shape, self.setting.codec)?;
        self.find(|findings| {
            findings.flaw(checks::FORMAT, tree.as_ref().err().map(|why| format!("{path}: {why}")), || item)
        })?;
        Ok(tree.ok())
    }
}
