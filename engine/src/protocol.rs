//! What every protocol provides, and the commands that choose among them.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use proofmill_formats::source::Source;
use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::job::{Backend, Decoder, Machine, Monitor, Options, Session};
use crate::report::{Audit, Report};
use crate::{Error, PROTOCOLS, Result};

/// Writes a test record, and returns the names of the items that were given a fault.
type Generate = fn(&Recipe, &Path, &Options, &Arc<Monitor>) -> Result<Vec<String>>;

pub(crate) struct Protocol {
    /// The protocol's name, and the file that each of its records has.
    pub landmark: &'static str,
    /// Whether a path is that file's.
    pub is_landmark: fn(&str) -> bool,
    /// Whether a path looks like any file of such a record. It only decides which protocol looks first.
    pub is_familiar: fn(&str) -> bool,
    /// Both return nothing if the source holds no record of this protocol. Otherwise they scan it to its end.
    pub audit: fn(&Source, &Session) -> Result<Option<Audit>>,
    pub convert: fn(&Source, &Path, &Machine, &Monitor) -> Result<Option<Converted>>,
    pub kinds: &'static [&'static str],
    pub generate: Generate,
    pub stages: &'static [Decoder],
}

#[derive(Debug, Default, Serialize)]
pub struct Converted {
    pub format: &'static str,
    /// Ballots, or other items, that became rows.
    pub ballots: u64,
    /// Files that were kept as they are.
    pub files: u64,
}

/// What `generate` is to write.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub kind: String,
    pub group: Option<String>,
    pub count: u64,
    /// How many items get one broken proof.
    pub faults: u64,
    pub seed: Option<u64>,
    /// The options of this kind.
    pub shape: Map<String, Value>,
}

impl Recipe {
    /// The options of this kind, as a type that denies unknown fields.
    pub(crate) fn shape<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.shape.clone().into())
            .map_err(|error| Error::Usage(format!("bad option for {}: {error}", self.kind)))
    }

    /// The place of the chosen group among those of this kind. The first is the default.
    pub(crate) fn group_among(&self, names: &[&str]) -> Result<usize> {
        let Some(chosen) = &self.group else { return Ok(0) };
        let unknown = || format!("{} has no group \"{chosen}\": choose among {}", self.kind, names.join(", "));
        names.iter().position(|name| name == chosen).ok_or_else(|| Error::Usage(unknown()))
    }

    pub(crate) fn rng(&self) -> ChaCha20Rng {
        self.seed.map_or_else(|| ChaCha20Rng::from_rng(&mut rand::rng()), ChaCha20Rng::seed_from_u64)
    }
}

/// Audits the record at `path`.
pub fn verify(path: &Path, session: &Session) -> Result<Report> {
    let expected = session.options().expect_digest.as_deref().map(read_digest).transpose()?;
    let source = open(path, session.monitor())?;
    let run = || recognise(path, &source, |protocol| (protocol.audit)(&source, session));
    let mut audit = run()?;
    if let (true, on_gpu @ 1..) = (audit.rests_on_sums && session.work().used_gpu(), audit.failures()) {
        drop(audit);
        session.leave_gpus();
        audit = run()?;
        if audit.failures() != on_gpu {
            let fault = "a GPU's sums were not the CPU's";
            if session.options().backend == Backend::Cuda {
                return Err(proofmill_kernels::Error::WrongAnswer(fault.to_owned()).into());
            }
            audit.warnings.push(format!("The audit was redone on the CPU, and {fault}."));
        }
    }
    session.monitor().begin("hashing the record", "");
    let digest = source.digest()?;
    if let Some(expected) = expected.filter(|expected| *expected != digest) {
        let cause = format_args!("this is not the expected record: its digest is {digest}, and not {expected}");
        return Err(proofmill_formats::Error::refused(path.display(), cause).into());
    }
    audit.into_report(digest, session)
}

fn read_digest(typed: &str) -> Result<String> {
    let wrong = |_| Error::Usage(format!("\"{typed:.100}\" is not a digest, which has 64 hexadecimal digits"));
    const_hex::decode_to_array::<_, 32>(typed.trim()).map(const_hex::encode).map_err(wrong)
}

/// Writes the record at `path` as one Arrow or Parquet table.
pub fn convert(path: &Path, out: &Path, machine: &Machine, monitor: &Monitor) -> Result<Converted> {
    let source = open(path, monitor)?;
    recognise(path, &source, |protocol| (protocol.convert)(&source, out, machine, monitor))
}

/// Writes a test record to `out`, and returns the names of the items that were given a fault.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let Some(protocol) = PROTOCOLS.iter().find(|protocol| protocol.kinds.contains(&recipe.kind.as_str())) else {
        let kinds = PROTOCOLS.iter().flat_map(|protocol| protocol.kinds).join(", ");
        return Err(Error::Usage(format!("{} is not a kind of record: choose among {kinds}", recipe.kind)));
    };
    if recipe.count == 0 || recipe.faults > recipe.count {
        return Err(Error::Usage("the count must be at least 1, and cover the faults".to_owned()));
    }
    // So few items take the processor about as long as starting a GPU does.
    let is_small = options.leaves_devices_open() && recipe.count <= 1000;
    let options = &Options { backend: if is_small { Backend::Cpu } else { options.backend }, ..options.clone() };
    options.on_own_threads(|| (protocol.generate)(recipe, out, options, monitor))
}

fn open(path: &Path, monitor: &Monitor) -> Result<Source> {
    monitor.begin("finding the record", "");
    let kind = |path: &str| PROTOCOLS.iter().position(|protocol| (protocol.is_landmark)(path));
    Ok(Source::open(path, monitor.stop_flag())?.of_one_kind(kind))
}

/// What the first protocol that finds a record makes of the source.
fn recognise<T>(path: &Path, source: &Source, attempt: impl Fn(&Protocol) -> Result<Option<T>>) -> Result<T> {
    let familiar = |path: &str| PROTOCOLS.iter().position(|protocol| (protocol.is_familiar)(path));
    let found = source.first(familiar).map_err(Error::from).and_then(|first| {
        let order = (0..PROTOCOLS.len()).sorted_by_key(|&index| Some(index) != first);
        // A file that is a record by itself may have any name.
        order
            .take_while(|_| first.is_some() || source.kind() == "file")
            .find_map(|index| attempt(&PROTOCOLS[index]).transpose())
            .transpose()
    });
    match found {
        Ok(Some(found)) => Ok(found),
        Ok(None) => {
            let landmarks = PROTOCOLS.iter().map(|protocol| protocol.landmark).join("; ");
            let unknown = format!("{}: no record of a known kind ({landmarks})", path.display());
            Err(proofmill_formats::Error::Unsupported(unknown).into())
        }
        // A compressed tar's checksum comes last, and damage must not be reported as a malformed file.
        Err(error @ Error::Input(proofmill_formats::Error::Malformed { .. })) if source.kind().starts_with("tar.") => {
            Err(source.digest().err().map_or(error, Error::from))
        }
        Err(error) => Err(error),
    }
}
