//! A service's folder: its configuration, its token, and its desks' keys and state.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use proofmill_flight::{Limits, Settings, Tls};
use proofmill_formats::riposte::read_file;
use proofmill_formats::sink::DraftFile;
use proofmill_formats::{Error as FileError, json};
use proofmill_kernels::secret::Randomness;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ballots::BallotBox;
use super::reencryption::Reencryption;
use super::{Desk, check_name};
use crate::columns::{self, KernelDesk};
use crate::groups::GroupChoice;
use crate::job::Session;
use crate::mix::Hex;
use crate::riposte::{AuditorDesk, ServerDesk};
use crate::{Error, Result, anonpass, verdict};

const CONFIG_FILE: &str = "service.json";
const TOKEN_FILE: &str = "token";
const VERSION: u64 = 1;
const LISTEN: &str = "127.0.0.1:8815";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_VALUES: usize = 1 << 16;

pub type Desks = BTreeMap<String, Box<dyn Desk>>;

/// Paths are relative to the folder.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "version")]
    _version: u64,
    pub listen: String,
    tls: Option<TlsFiles>,
    #[serde(default)]
    limits: Limits,
    desks: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TlsFiles {
    certificate: PathBuf,
    key: PathBuf,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
enum Kind {
    Verdict { state: PathBuf },
    Anonpass(anonpass::Settings),
    Kernels(columns::Settings),
    Reencryption { group: GroupChoice, key: Hex },
    Ballots { election: PathBuf, state: PathBuf },
    Dpf { folder: PathBuf },
    DpfAuditor { epoch: PathBuf },
}

pub fn open_desk(settings: &Value, home: &Path, session: &Session) -> Result<Box<dyn Desk>> {
    Ok(match Kind::deserialize(settings).map_err(|error| Error::Usage(error.to_string()))? {
        Kind::Verdict { state } => Box::new(verdict::Server::open(Some(&home.join(state)))?),
        Kind::Anonpass(settings) => {
            Box::new(anonpass::Server::open(&anonpass::Settings { folder: home.join(&settings.folder), ..settings })?)
        }
        Kind::Kernels(settings) => Box::new(KernelDesk::new(&settings, session)?),
        Kind::Reencryption { group, key } => Box::new(Reencryption::new(&group, key.0, session)?),
        Kind::Ballots { election, state } => {
            Box::new(BallotBox::open(&home.join(election), &home.join(state), session)?)
        }
        Kind::Dpf { folder } => Box::new(ServerDesk::open(home.join(folder), session)?),
        Kind::DpfAuditor { epoch } => Box::new(AuditorDesk::open(&home.join(epoch))?),
    })
}

impl Config {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG_FILE);
        let name = path.display().to_string();
        if !path.exists() {
            return Err(Error::Usage(format!("there is no {name}: 'proofmill serve --init' writes one")));
        }
        let bytes = read_file(&path, MAX_FILE_BYTES)?;
        let config: Value = json::typed(&bytes, MAX_VALUES).map_err(|flaw| flaw.in_file(&name))?;
        if let Some(version) = config.get("version").filter(|&version| version != VERSION) {
            let cause = format!("{name}: it has version {version}, and this Proofmill reads version {VERSION}");
            return Err(FileError::Unsupported(cause).into());
        }
        // From the text, so that an error gives its line.
        Ok(json::typed(&bytes, MAX_VALUES).map_err(|flaw| flaw.in_file(&name))?)
    }

    /// Nothing has been opened or bound when this refuses.
    pub fn settings(&self, folder: &Path) -> Result<Settings> {
        let read = |file: &Path| {
            let (path, bytes) = (folder.join(file), read_file(&folder.join(file), MAX_FILE_BYTES)?);
            Ok::<_, Error>(
                json::text(&bytes).map_err(|flaw| flaw.in_file(&path.display().to_string()))?.trim().to_owned(),
            )
        };
        let read_secret = |file: &Path| match folder.join(file).metadata() {
            Ok(found) if found.mode() & 0o007 != 0 => {
                Err(FileError::refused(folder.join(file).display(), "it is open to all users: give it mode 600").into())
            }
            _ => read(file),
        };
        let address = self.listen.parse().map_err(|_| {
            Error::Usage(format!("cannot listen on {:?}: give an IP address and a port, as in {LISTEN}", self.listen))
        })?;
        let tls = match &self.tls {
            Some(TlsFiles { certificate, key }) => {
                Some(Tls { certificate: read(certificate)?.into(), key: read_secret(key)?.into() })
            }
            None => None,
        };
        Settings::new(address, &read_secret(TOKEN_FILE.as_ref())?, tls, self.limits).map_err(Error::Usage)
    }

    pub fn open_desks(&self, folder: &Path, session: &Session) -> Result<Desks> {
        let open = |(name, settings): (&String, &Value)| {
            let desk = check_name(name).and_then(|()| open_desk(settings, folder, session));
            let named =
                |error: Error| Error::Remote { kind: error.kind(), message: format!("desk {name:.80?}: {error}") };
            Ok((name.clone(), desk.map_err(named)?))
        };
        self.desks.iter().map(open).collect()
    }
}

pub fn write_private(path: &Path, text: &str) -> Result<()> {
    Ok(DraftFile::private(path)?.save(format!("{text}\n").as_bytes())?)
}

pub fn new_token() -> String {
    const_hex::encode(Randomness::system().bytes(32).expose())
}

/// Fills a new or empty folder with a token and keys, and last with a configuration.
pub fn init(folder: &Path, listen: Option<&str>) -> Result<()> {
    let failed = |error| FileError::io(folder.display(), error);
    if folder.read_dir().map_or(folder.exists(), |mut entries| entries.next().is_some()) {
        return Err(FileError::refused(folder.display(), "it already exists; choose another folder").into());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
    write_private(&folder.join(TOKEN_FILE), &new_token())?;
    anonpass::create(&folder.join("anonpass"), "proofmill")?;
    // A Verdict server's key is for one session, and is made when that opens.
    let desks = json!({
        "verdict": {"kind": "verdict", "state": "verdict.sqlite"},
        "anonpass": {"kind": "anonpass", "folder": "anonpass"},
        "p256": {"kind": "kernels", "group": "p256"},
    });
    let config = json!({"version": VERSION, "listen": listen.unwrap_or(LISTEN), "tls": null, "limits": Limits::default(), "desks": desks});
    write_private(&folder.join(CONFIG_FILE), &format!("{config:#}"))
}
