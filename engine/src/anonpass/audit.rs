//! Audits recorded epochs: one stage checks the proofs, and its merge spends the tokens again, in order.

use std::collections::{BTreeMap, HashSet};

use proofmill_formats::Error as FileError;
use proofmill_formats::anonpass::{MANIFEST, Manifest, Place, Record, Requests};
use proofmill_formats::source::Source;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::judge::{SHARD_BYTES, on_worker};
use super::message::{Claim, Header, Kind, Point};
use super::tokens::{Spent, spend};
use super::{Policy, PublicKey, Refusal, Request};
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};
use crate::report::{Audit, CheckId, Findings, Item, checks};

checks! {
    FORMAT "format" "Each message is well formed, covers an allowed number of epochs, and has no forbidden identity"
    EPOCH "epoch" "Each message is for the epoch in which it came"
    MEMBERSHIP "membership" "Every point is in G1"
    PROOF "proof" "Each message's tokens come from one secret, which its sender knows"
    SIGNATURE "signature" "The service signed each login's secret"
    TOKEN "token" "No token is spent twice, and each re-up extends one that is logged in"
}

const LIMITS: [&str; 3] = [
    "That the record has every request that the server accepted, in the order of arrival.",
    "That this is the service's key, and that all clients saw the same one. Anonymity rests on that.",
    "That credentials went only to subscribers: whoever holds the secret key can make any number.",
];

fn item(sender: &str, place: Place, row: usize) -> Item {
    Item::subject(sender).part(format_args!("{}, row {row}", place.name()))
}

#[derive(Serialize, Deserialize)]
pub struct Recorded {
    key: PublicKey,
    max_epochs: u8,
}

/// A file whose proofs have been checked.
#[derive(Serialize, Deserialize)]
pub struct Judged {
    place: Place,
    rows: usize,
    /// The rows that passed, with their senders.
    valid: Vec<(usize, String, Header)>,
    #[serde(with = "serde_bytes")]
    tokens: Vec<u8>,
}

impl Stage for Recorded {
    const NAME: &'static str = "checking recorded Anon-Pass requests";
    const UNIT: &'static str = "requests";

    type Partial = (Findings, Vec<Judged>);

    fn shard_bytes(&self) -> u64 {
        SHARD_BYTES
    }

    fn items((_, files): &Self::Partial) -> Option<usize> {
        Some(files.iter().map(|file| file.rows).sum())
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let read = |path: &str, bytes: &[u8]| {
            let place = Place::of(path).expect("the plan has only files of requests");
            Requests::decode(bytes).map(|requests| (place, requests)).map_err(|flaw| flaw.in_file(path))
        };
        let files: Vec<_> = shard.parse(read)?.into_iter().collect::<proofmill_formats::Result<_>>()?;
        let rows = files.iter().flat_map(|(place, requests)| requests.iter().map(|request| (place.epoch, request)));
        let claim = |(epoch, Request { message, bind, .. })| {
            Claim::new(&self.key, Some(Policy { epoch, max_epochs: self.max_epochs }), bind, message)
        };
        let claims: Vec<_> = Vec::from_iter(rows).into_par_iter().map(claim).collect();
        let mut verdicts = claims.iter().zip(on_worker(worker, &self.key, &claims)?);

        let (mut findings, mut judged) = (Findings::default(), Vec::new());
        for (place, requests) in &files {
            let mut file = Judged { place: *place, rows: 0, valid: Vec::new(), tokens: Vec::new() };
            for (row, (Request { sender, .. }, verdict)) in requests.iter().zip(&mut verdicts).enumerate() {
                file.rows += 1;
                if let Some(refusal) = verdict.1 {
                    refuse(&mut findings, refusal, &item(sender, *place, row));
                } else if let Ok(Claim { message, .. }) = verdict.0 {
                    file.valid.push((row, sender.to_owned(), message.header));
                    file.tokens.extend(message.tokens().as_flattened());
                }
            }
            CheckId::all(FORMAT..=SIGNATURE).for_each(|check| findings.pass(check, file.valid.len()));
            judged.push(file);
        }
        Ok((findings, judged))
    }
}

/// The checks before the one that failed have passed, and those after it did not run.
fn refuse(findings: &mut Findings, refusal: Refusal, item: &Item) {
    let failed = match refusal {
        Refusal::Epoch => EPOCH,
        Refusal::Group => MEMBERSHIP,
        Refusal::Proof => PROOF,
        Refusal::Signature => SIGNATURE,
        _ => FORMAT,
    };
    for check in CheckId::all(FORMAT..=TOKEN) {
        findings.judge(check, (check <= failed).then_some(check < failed), || (item, refusal.reason()));
    }
}

impl Spent for BTreeMap<u64, HashSet<Point>> {
    fn has(&mut self, epoch: u64, token: &Point) -> Result<bool> {
        Ok(self.get(&epoch).is_some_and(|tokens| tokens.contains(token)))
    }

    fn add(&mut self, epoch: u64, token: &Point) -> Result<()> {
        self.entry(epoch).or_default().insert(*token);
        Ok(())
    }
}

/// The server's state, as the files rebuild it.
#[derive(Default)]
struct Replay {
    spent: BTreeMap<u64, HashSet<Point>>,
    /// The files that came before their turn.
    early: BTreeMap<u64, Judged>,
    files: u64,
    requests: u64,
    /// The first and the latest.
    epochs: Option<(u64, u64)>,
}

impl Replay {
    fn add(&mut self, file: Judged, manifest: &Manifest, audit: &mut Audit) -> Result<()> {
        let place = file.place;
        if !(self.files..manifest.files).contains(&place.number) || self.early.insert(place.number, file).is_some() {
            let cause = format!("another file has its number, or {MANIFEST} counts fewer files");
            return Err(FileError::refused(place.name(), cause).into());
        }
        while let Some(file) = self.early.remove(&self.files) {
            self.spend(file, manifest, audit)?;
        }
        Ok(())
    }

    fn spend(
        &mut self,
        Judged { place, rows, valid, tokens }: Judged,
        manifest: &Manifest,
        audit: &mut Audit,
    ) -> Result<()> {
        let (first, latest) = self.epochs.unwrap_or((place.epoch, place.epoch));
        if place.epoch < latest {
            return Err(
                FileError::refused(place.name(), format_args!("the file before it is of epoch {latest}")).into()
            );
        }
        (self.epochs, self.spent) = (Some((first, place.epoch)), self.spent.split_off(&place.epoch));
        (self.files, self.requests) = (self.files + 1, self.requests + rows as u64);
        // A login from before the record may still hold a seat.
        let is_blind = manifest.resumed && place.epoch - first < u64::from(manifest.max_epochs);
        let (mut findings, mut rest, mut reups) = (Findings::default(), tokens.as_chunks().0, 0);
        for (row, sender, header) in &valid {
            let tokens = rest.split_off(..usize::from(header.span)).expect("each row has its tokens");
            let mut refusal = spend(&mut self.spent, *header, tokens)?;
            let is_unknown = is_blind && refusal == Some(Refusal::Absent);
            if is_unknown {
                self.spent.add(header.epoch, &tokens[0])?;
                refusal = spend(&mut self.spent, *header, tokens)?;
            }
            let passed = if refusal.is_some() { Some(false) } else { (!is_unknown).then_some(true) };
            findings.judge(TOKEN, passed, || (item(sender, place, *row), refusal.map_or("", Refusal::reason)));
            if audit.wants_enrolment() {
                let state = if header.kind == Kind::Reup { "re-up" } else { "login" };
                audit.enrol(sender, state, &const_hex::encode_upper(tokens[0]))?;
            }
            reups += u64::from(header.kind == Kind::Reup);
        }
        for (name, count) in [("logins", valid.len() as u64 - reups), ("reups", reups)] {
            *audit.counts.entry(name).or_default() += count;
        }
        audit.add(findings)
    }
}

pub fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    let Some(record) = session.reading(|| Record::find(source))? else { return Ok(None) };
    let manifest = &record.manifest;
    let key = PublicKey::new(manifest.service.clone(), manifest.key.0.clone());
    let key = key.map_err(|flaw| FileError::malformed(MANIFEST, flaw))?;
    let identity = format!("{} ({})", key.service(), const_hex::encode(key.digest()));
    let mut audit = Audit::new(super::FORMAT, identity, CATALOGUE.to_vec(), session)?;
    audit.limits = LIMITS.to_vec();
    audit.counts.insert("max_epochs", manifest.max_epochs.into());
    if manifest.resumed {
        audit.limits.push("That no token was spent before the record begins, which is after the server's start.");
    }

    let (stage, mut replay) = (Recorded { key, max_epochs: manifest.max_epochs }, Replay::default());
    let checked = session.run_on_files(stage, (source, &record.root), record.files(source), |(findings, files)| {
        audit.add(findings)?;
        files.into_iter().try_for_each(|file| replay.add(file, manifest, &mut audit))
    });
    if audit.survive(checked)?.is_none() {
        return Ok(Some(audit));
    }
    if replay.files < manifest.files {
        return Err(FileError::incomplete(format_args!("requests-{:06}-*", replay.files), "the file is missing").into());
    } else if replay.requests != manifest.requests {
        let cause = format!("it counts {} requests, and the files have {}", manifest.requests, replay.requests);
        return Err(FileError::incomplete(MANIFEST, cause).into());
    }
    audit.counts.insert("requests", replay.requests);
    audit.expect_rows(&Vec::from_iter(CheckId::all(FORMAT..=TOKEN)), replay.requests)?;
    audit.finish(FORMAT..=TOKEN);
    if audit.count(TOKEN).unchecked > 0 && audit.failures() == 0 {
        audit
            .warnings
            .push("Some re-ups extend tokens from before the record begins, and cannot be judged.".to_owned());
    }
    Ok(Some(audit))
}
