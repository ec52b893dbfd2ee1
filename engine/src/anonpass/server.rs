//! The authentication server: it signs credentials, spends tokens and gives tickets.

use std::fs::{self, DirBuilder, File};
use std::num::NonZeroU32;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proofmill_formats::Error as FileError;
use proofmill_formats::json::to_file;
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::cpu::Isa;
use proofmill_kernels::secret::Randomness;
use rayon::prelude::*;
use serde::Deserialize;

use super::keys::SecretKey;
use super::ledger::{Ledger, SERVER};
use super::message::{Kind, Message};
use super::ticket::Ticket;
use super::tokens::spend;
use super::{Policy, PublicKey, Refusal, group, hash, judge};
use crate::job::{Device, Session};
use crate::key_file::KeyFile;
use crate::{Error, Result};

const SECRET_KEY: &str = "secret.key";
const KEY_FILE: KeyFile = KeyFile { name: "an Anon-Pass key of version 1", heading: b"anonpass key 1\n" };
const PUBLIC_KEY: &str = "public.json";
const STATE: &str = "state.sqlite";
pub(super) const MAX_EPOCHS: u8 = 8;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// What [`create`] wrote.
    pub folder: PathBuf,
    /// The most that one message may cover.
    #[serde(default = "max_epochs")]
    pub max_epochs: u8,
    /// With it, the epoch is Unix time divided by this. Without it, epochs end when the operator says so.
    #[serde(default)]
    pub epoch_seconds: Option<NonZeroU32>,
}

fn max_epochs() -> u8 {
    MAX_EPOCHS
}

/// A login or a re-up.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    pub message: &'a [u8],
    pub bind: &'a [u8],
    /// Unless this is empty, the same three get the same ticket until it expires.
    pub request: &'a [u8],
}

pub struct Reply {
    /// A signature or a ticket.
    pub bytes: Vec<u8>,
    /// It was given before, and this is a retry.
    pub repeated: bool,
}

pub type Answer = std::result::Result<Reply, Refusal>;

/// Writes a new service's keys and its empty state into a new or empty folder.
pub fn create(folder: &Path, service: &str) -> Result<PublicKey> {
    let (secret, failed) = (SecretKey::draw(&mut Randomness::system()), |error| FileError::io(folder.display(), error));
    let key = SecretKey::new(service, &secret)?.public;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
    if fs::read_dir(folder).map_err(failed)?.next().is_some() {
        return Err(FileError::refused(folder.display(), "it is not empty; choose a new folder").into());
    }
    KEY_FILE.write(DraftFile::private(&folder.join(SECRET_KEY))?, &[secret.expose()])?;
    Ledger::open((&folder.join(STATE), true), &SERVER, &key, None)?;
    // It comes last, so a folder that has it is whole.
    DraftFile::new(&folder.join(PUBLIC_KEY))?.save(&to_file(&key))?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
    Ok(key)
}

pub(super) fn read_key(folder: &Path) -> Result<SecretKey> {
    let (public, path) = (PublicKey::read(&folder.join(PUBLIC_KEY))?, folder.join(SECRET_KEY));
    let key = SecretKey::new(public.service(), &KEY_FILE.read(&path)?)?;
    if key.public.digest() != public.digest() {
        return Err(FileError::refused(path.display(), format_args!("it is not the key of {PUBLIC_KEY}")).into());
    }
    Ok(key)
}

pub struct Server {
    key: SecretKey,
    ledger: Ledger,
    max_epochs: u8,
    /// The secret key meets no other device.
    processor: Device,
}

impl Server {
    pub fn open(Settings { folder, max_epochs, epoch_seconds }: &Settings) -> Result<Self> {
        if *max_epochs == 0 {
            return Err(Error::Usage("max_epochs must be from 1 to 255".to_owned()));
        }
        let key = read_key(folder)?;
        let ledger = Ledger::open((&folder.join(STATE), false), &SERVER, &key.public, *epoch_seconds)?;
        Ok(Self { key, ledger, max_epochs: *max_epochs, processor: Device::cpu(Isa::best(), Arc::default()) })
    }

    pub fn key(&self) -> &PublicKey {
        &self.key.public
    }

    pub fn policy(&mut self) -> Result<Policy> {
        Ok(Policy { epoch: self.ledger.epoch()?, max_epochs: self.max_epochs })
    }

    /// Ends every epoch up to this one.
    pub fn end_epoch(&mut self, epoch: u64) -> Result<()> {
        self.ledger.end(epoch)
    }

    /// Each row is a message and its account. An account gets one credential, and may ask for that again.
    pub fn register(&mut self, session: &Session, rows: &[(&[u8], &[u8])]) -> Result<Vec<Answer>> {
        let refusals = judge::check(session, self.key(), None, rows)?;
        let valid = rows.iter().zip(&refusals).filter(|(_, refusal)| refusal.is_none());
        let commitments = Vec::from_iter(valid.filter_map(|(row, _)| Some(Message::parse(row.0)?.points[0])));
        let (key, processor) = (&self.key, &self.processor);
        let signatures = session.install(|| key.sign(&*processor.kernels(&group())?, commitments.as_flattened()))?;
        let mut signed = commitments.iter().zip(signatures);
        self.ledger.change(|entries| {
            let answer = |(&(_, account), refusal): (&(_, &[u8]), Option<Refusal>)| match refusal {
                Some(refusal) => Ok(Err(refusal)),
                None => {
                    let (commitment, signature) = signed.next().expect("each valid row is signed");
                    let kept = entries.enrol(account, commitment, &signature)?.ok_or(Refusal::Registered);
                    Ok(kept.map(|bytes| Reply { repeated: bytes != signature, bytes }))
                }
            };
            rows.iter().zip(refusals).map(answer).collect()
        })
    }

    /// Tokens are spent in the order of the rows, and only by rows whose proofs hold.
    pub fn login(&mut self, session: &Session, rows: &[Login]) -> Result<Vec<Answer>> {
        let (policy, proofs) = (self.policy()?, Vec::from_iter(rows.iter().map(|row| (row.message, row.bind))));
        let refusals = judge::check(session, self.key(), Some(policy), &proofs)?;
        let tag =
            |row: &Login| (!row.request.is_empty()).then(|| hash("request", &[row.request, row.bind, row.message]));
        let tags: Vec<_> = session.install(|| rows.par_iter().map(tag).collect());
        let tickets: Vec<_> = self.ledger.change(|entries| {
            let settle = |((row, refusal), tag): ((&Login, Option<Refusal>), _)| {
                let message = Message::parse(row.message).filter(|message| message.header.kind != Kind::Registration);
                let Some(message) = message else { return Ok(Err(Refusal::Malformed)) };
                entries.tag = tag;
                let ticket = Ticket::of(&message);
                let refusal =
                    if refusal.is_some() { refusal } else { spend(entries, message.header, message.tokens())? };
                // Only a retry has the tag of a request that was accepted.
                Ok(match refusal {
                    Some(refusal) if !entries.has_tagged(message.header.last_epoch(), &ticket.last)? => Err(refusal),
                    _ => Ok((ticket, refusal.is_some())),
                })
            };
            rows.iter().zip(refusals).zip(tags).map(settle).collect()
        })?;
        let key = &self.key;
        let sign = |(ticket, row): (std::result::Result<(Ticket, bool), Refusal>, &Login)| {
            ticket.map(|(ticket, repeated)| Reply { bytes: ticket.sign(key, row.bind), repeated })
        };
        Ok(session.install(|| tickets.into_par_iter().zip(rows).map(sign).collect()))
    }
}
