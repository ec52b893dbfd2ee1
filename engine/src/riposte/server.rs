//! A server: it applies a batch, commits the verdicts on it, saves, and at the end publishes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use proofmill_formats::json::MAX_LABEL_BYTES;
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::secret::SecretBytes;
use rayon::prelude::*;
use serde::Serialize;

use super::ledger::{Ledger, REPLAY};
use super::share::Share;
use super::store::{self, Home, State};
use super::work::{Batch, Piece, parts};
use super::write::{Desk, Nonce, Testimony, Write, nonce_of};
use super::{Epoch, Hash, Row, Scheme, curve, hash, square_root, tree};
use crate::job::{Backend, Session};
use crate::{Error, Result};

/// Writes whose proofs are checked together.
const PROOF_BYTES: usize = 4 << 20;

/// The only owner of one share. Every call must be given the session that it was opened with.
///
/// A write may be acknowledged once [`Server::save`] has returned after its commit. After a crash, applying the same
/// batch and committing the same verdicts is always right: what was saved is not applied again.
pub struct Server {
    /// Nothing, for a server that replays a record.
    home: Option<Home>,
    /// The writes that await their verdicts, with their tickets.
    pending: Option<(Vec<Write>, Vec<Hash>)>,
    unsaved: bool,
    /// A change to the table was cut short.
    broken: bool,
    warnings: Vec<String>,
    /// It is dropped last. While its secret lives, all that is freed is wiped.
    pub(super) state: State,
}

#[derive(Debug, Default, Serialize)]
pub struct Committed {
    pub accepted: u64,
    pub rejected: u64,
    /// Accepted writes that the table had already.
    pub repeated: u64,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub server: usize,
    pub writes: u64,
    pub closed: bool,
    /// The server's number and a hash of its writes, which the others need before they publish.
    pub receipt: String,
    /// What expands keys into a table that stays on its device.
    pub kernel: Option<&'static str>,
    pub warnings: Vec<String>,
}

impl Server {
    /// Opens a folder that [`super::create_server`] made, unless another process has it open.
    pub fn open(session: &Session, folder: &Path) -> Result<Self> {
        let home = Home::lock(folder)?;
        let mut server = Self::new(home.load()?);
        server.home = Some(home);
        if let (Some(machine), false) = (session.machine(), server.state.epoch.scheme == Scheme::Curve)
            && let Share::Staged(cells) = std::mem::replace(&mut server.state.share, Share::Unkept)
        {
            match Share::resident(&server.state.epoch, cells, machine) {
                Ok(share) => server.state.share = share,
                Err(error) => server.fall_back(session, error)?,
            }
        }
        Ok(server)
    }

    pub(super) fn new(state: State) -> Self {
        Self { state, home: None, pending: None, unsaved: false, broken: false, warnings: Vec::new() }
    }

    pub fn epoch(&self) -> &Epoch {
        &self.state.epoch
    }

    pub fn status(&self, session: &Session) -> Status {
        let State { server, ledger, closed, share, .. } = &self.state;
        let kernel = if let Share::Resident(tables) = share { Some(tables[0].0.name()) } else { None };
        let warnings = self.warnings.iter().cloned().chain(session.work().warnings).collect();
        Status {
            server: *server,
            writes: ledger.writes(),
            closed: *closed,
            receipt: self.receipt(*server),
            kernel,
            warnings,
        }
    }

    /// The receipt of a server that has the same writes as this one.
    fn receipt(&self, server: usize) -> String {
        let State { epoch, ledger, .. } = &self.state;
        format!("{server}-{}", const_hex::encode(hash::<8>("receipt", &[&epoch.digest(), &ledger.state()])))
    }

    /// After a GPU's failure, goes on from the saved table if that is allowed and loses nothing.
    fn fall_back(&mut self, session: &Session, error: Error) -> Result<()> {
        let has_gpu = session.machine().is_some_and(|machine| machine.devices().count() > 1);
        let is_fault = matches!(&error, Error::Kernel(cause) if *cause != proofmill_kernels::Error::Interrupted);
        let allowed = has_gpu && is_fault && session.options().backend == Backend::Auto && !self.unsaved;
        let Some(home) = self.home.as_ref().filter(|_| allowed) else { return Err(error) };
        self.state.share = home.load()?.share;
        self.warnings
            .push(format!("A GPU failed: {error}. The saved table was taken up again, and is kept on the host."));
        Ok(())
    }

    fn check_idle(&self) -> Result<()> {
        Err(Error::Usage(match () {
            () if self.broken => "a batch was cut short, so the server must be opened again".to_owned(),
            () if self.pending.is_some() => "a batch awaits its verdicts: commit or abort it first".to_owned(),
            () => return Ok(()),
        }))
    }

    fn add(&mut self, session: &Session, writes: &[Write], checked: bool) -> Result<Vec<u8>> {
        let State { epoch, server, share, .. } = &mut self.state;
        self.broken = true;
        let sums = share.add(session, &Batch::new(epoch, *server, writes, self.home.is_some()), checked)?;
        self.broken = false;
        Ok(sums)
    }

    /// Checks a batch, and returns the evidence on each row for [`super::judge`]. A bad row is refused alone.
    ///
    /// In the AES schemes the evidence comes from the expansion, so the writes are in the table until their verdicts.
    pub fn apply(&mut self, session: &Session, rows: Vec<Row>) -> Result<Vec<Row>> {
        self.check_idle()?;
        self.state.epoch.check_batch(rows.len())?;
        if self.state.closed {
            return Err(Error::Usage("the epoch is over: this server has published its table".to_owned()));
        }
        let (mut out, writes) = self.admit(session, rows);
        let findings = self.examine(session, &writes)?;

        let (State { epoch, server, secret, ledger, .. }, mut setup) = (&self.state, [0; 16]);
        setup[..8].copy_from_slice(&epoch.digest()[..8]);
        setup[8..].copy_from_slice(&hash::<8>("secret", &[&epoch.digest(), secret.expose()]));
        let (mut examined, mut pending) = (writes.into_iter().zip(findings), (Vec::new(), Vec::new()));
        for row in &mut out {
            let nonce = row.data[..].try_into().expect("admitting leaves the nonce");
            let blank = Testimony {
                nonce,
                server: *server as u8,
                setup,
                state: ledger.state(),
                ticket: [0; 32],
                evidence: &[],
            };
            row.data = match row.refusal.is_none().then(|| examined.next()).flatten() {
                Some((write, Ok((ticket, evidence)))) => {
                    pending.extend([(write, ticket)]);
                    Testimony { ticket, evidence: &evidence, ..blank }.to_bytes()
                }
                Some((_, Err(objection))) => {
                    row.refusal = Some(objection);
                    blank.to_bytes()
                }
                None => blank.to_bytes(),
            };
        }
        self.pending = Some(pending);
        Ok(out)
    }

    /// Each row with only its nonce as data, and the writes of those that are not refused.
    fn admit(&self, session: &Session, rows: Vec<Row>) -> (Vec<Row>, Vec<Write>) {
        let State { epoch, server, secret, ledger, .. } = &self.state;
        let desk = Desk::new(epoch, *server, secret.expose());
        let admit = |row: Row| {
            let end = (0..=MAX_LABEL_BYTES.min(row.client.len())).rfind(|&end| row.client.is_char_boundary(end));
            (Row::new(&row.client[..end.unwrap_or(0)], nonce_of(&row.data).to_vec()), desk.admit(row))
        };
        let admitted: Vec<_> = session.install(|| rows.into_par_iter().map(admit).collect());
        let (mut seen, mut writes) = (HashSet::new(), Vec::new());
        let sift = |(row, write): (Row, std::result::Result<Write, String>)| {
            let entered = write.and_then(|write| {
                let objection = ledger.objection(&write.client, &write.nonce());
                objection.or((!seen.insert(write.context)).then_some(REPLAY)).map_or(Ok(write), |it| Err(it.to_owned()))
            });
            Row { refusal: entered.map(|write| writes.push(write)).err(), ..row }
        };
        (admitted.into_iter().map(sift).collect(), writes)
    }

    /// Each write's ticket and evidence, or this server's objection to it.
    fn examine(&mut self, session: &Session, writes: &[Write]) -> Result<Vec<Finding>> {
        let (mut objections, mut sums) = (vec![None; writes.len()], Vec::new());
        if self.state.epoch.scheme == Scheme::Curve {
            let batch = Batch::new(&self.state.epoch, self.state.server, writes, self.home.is_some());
            let mut pieces = parts(writes.len(), PROOF_BYTES / batch.epoch.write_bytes()).map(Piece::Proofs);
            batch.run(session, &mut pieces, &mut |answer| {
                objections[answer.start..][..answer.objections.len()].clone_from_slice(&answer.objections);
            })?;
        } else {
            let was_resident = matches!(self.state.share, Share::Resident(_));
            sums = match self.add(session, writes, true) {
                Err(error) if was_resident => {
                    self.fall_back(session, error).and_then(|()| self.add(session, writes, true))?
                }
                sums => sums?,
            };
        }
        let (epoch, each) = (&self.state.epoch, sums.len() / writes.len().max(1));
        let finding = |(index, (write, objection)): (usize, (&Write, Option<String>))| {
            objection.map_or(Ok(()), Err)?;
            let evidence = match epoch.scheme {
                Scheme::SquareRoot => square_root::evidence(epoch, write, &sums[index * each..][..each]),
                Scheme::Tree => tree::evidence(write, &sums[index * each..][..each]),
                Scheme::Curve => curve::evidence(epoch, write),
            };
            Ok((write.ticket(), evidence))
        };
        Ok(session.install(|| writes.par_iter().zip(objections).enumerate().map(finding).collect()))
    }

    /// Keeps the accepted writes of the batch, and undoes the others. Verdicts that do not fit the batch change nothing.
    pub fn commit(&mut self, session: &Session, verdicts: &[Row]) -> Result<Committed> {
        let (writes, tickets) =
            self.pending.as_ref().ok_or_else(|| Error::Usage("no batch awaits its verdicts".to_owned()))?;
        let misfit = |client: &str, cause: &str| {
            Error::Usage(format!("the verdicts are not for this batch: the write of {client:.80?} {cause}"))
        };
        let places: HashMap<(&str, Nonce), usize> =
            writes.iter().zip(0..).map(|(it, place)| ((&*it.client, it.nonce()), place)).collect();
        let (mut rulings, mut accepted, mut done) = (vec![None; writes.len()], Ledger::default(), Committed::default());
        for Row { client, data, refusal } in verdicts {
            let (nonce, stated) = data.split_first_chunk().ok_or_else(|| misfit(client, "has no nonce"))?;
            match (places.get(&(client, *nonce)), refusal) {
                (place, Some(_)) => {
                    done.rejected += 1;
                    place.into_iter().for_each(|&place| rulings[place] = rulings[place].or(Some(false)));
                }
                (None, None) if self.state.ledger.has(client, nonce) => done.repeated += 1,
                (Some(&place), None) if stated.as_chunks().0.get(self.state.server) == Some(&tickets[place]) => {
                    accepted.objection(client, nonce).map_or(Ok(()), |_| Err(misfit(client, "is accepted twice")))?;
                    accepted.enter(client, *nonce);
                    rulings[place] = Some(true);
                }
                (_, None) => return Err(misfit(client, "is accepted, and this server does not have it")),
            }
        }
        if let Some(place) = rulings.iter().position(Option::is_none) {
            return Err(misfit(&writes[place].client, "has no verdict"));
        }
        self.settle(session, &|place| rulings[place] == Some(true))?;
        accepted.entries().for_each(|entry| self.state.ledger.restore(entry));
        self.unsaved |= accepted.writes() > 0;
        Ok(Committed { accepted: accepted.writes(), ..done })
    }

    /// Undoes the batch that awaits its verdicts, if there is one.
    pub fn abort(&mut self, session: &Session) -> Result<()> {
        self.settle(session, &|_| false)
    }

    /// An XOR table has all the pending writes, and a table of points has none.
    fn settle(&mut self, session: &Session, is_accepted: &dyn Fn(usize) -> bool) -> Result<()> {
        let (on_curve, (writes, _)) =
            (self.state.epoch.scheme == Scheme::Curve, self.pending.take().unwrap_or_default());
        let changed = writes.into_iter().enumerate().filter(|(place, _)| is_accepted(*place) == on_curve);
        let changed = Vec::from_iter(changed.map(|(_, write)| write));
        if changed.is_empty() { Ok(()) } else { self.add(session, &changed, false).map(drop) }
    }

    /// Replaces the saved table and ledger in one step, and waits until the disk has them.
    pub fn save(&mut self) -> Result<()> {
        self.check_idle()?;
        if let Some(home) = self.home.as_ref().filter(|_| self.unsaved) {
            home.save(&self.state)?;
        }
        self.unsaved = false;
        Ok(())
    }

    /// Ends the epoch for good, and writes the share to a new file: two versions of it would expose the writes between.
    ///
    /// It takes each other server's [`Status::receipt`], because a table that lacks a batch could not be mended.
    pub fn publish(&mut self, out: &Path, receipts: &[String]) -> Result<()> {
        self.check_idle()?;
        let (writes, minimum) = (self.state.ledger.writes(), self.state.epoch.min_writes);
        if writes < minimum {
            return Err(Error::Usage(format!(
                "the table has {writes} writes, and no table is published with fewer than {minimum}"
            )));
        }
        let mut others = (0..self.state.epoch.servers).filter(|&server| server != self.state.server);
        if let Some(server) = others.find(|&server| !receipts.iter().any(|given| given.trim() == self.receipt(server)))
        {
            return Err(Error::Usage(format!(
                "no receipt shows that server {server} has committed the same writes: both must commit all verdicts first"
            )));
        }
        let draft = DraftFile::new(out)?;
        self.unsaved |= !std::mem::replace(&mut self.state.closed, true);
        self.save()?;
        store::write_draft(&self.state, store::Kind::Published, draft, out)
    }

    /// For a replay, in which each batch has a secret of its own.
    pub(super) fn set_secret(&mut self, secret: Hash) {
        self.state.secret = SecretBytes::from(secret.to_vec());
    }
}

type Finding = std::result::Result<(Hash, Vec<u8>), String>;
