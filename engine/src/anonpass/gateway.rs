//! The gateway, which admits each ticket once. It has only the public key.

use std::num::NonZeroU32;
use std::path::Path;

use rayon::prelude::*;

use super::ledger::{Entries, GATEWAY, Ledger};
use super::message::{Kind, Point};
use super::ticket::Ticket;
use super::tokens::Spent;
use super::{PublicKey, Refusal, hash};
use crate::Result;

/// Access from now until the end of an epoch.
pub struct Admission {
    pub last_epoch: u64,
    /// The token of the last epoch, which names the session.
    pub token: Point,
    /// The token of a running session, if this only prolongs that. It then lets nobody in.
    pub extends: Option<Point>,
}

pub struct Gateway {
    key: PublicKey,
    ledger: Ledger,
}

impl Gateway {
    /// The database at `state` must exist, or with `create` must not.
    pub fn open(key: PublicKey, state: &Path, create: bool, epoch_seconds: Option<NonZeroU32>) -> Result<Self> {
        Ok(Self { ledger: Ledger::open((state, create), &GATEWAY, &key, epoch_seconds)?, key })
    }

    pub fn epoch(&mut self) -> Result<u64> {
        self.ledger.epoch()
    }

    /// Ends every epoch up to this one.
    pub fn end_epoch(&mut self, epoch: u64) -> Result<()> {
        self.ledger.end(epoch)
    }

    /// Each row is a ticket, and the binding of whatever presents it.
    pub fn admit(&mut self, rows: &[(&[u8], &[u8])]) -> Result<Vec<std::result::Result<Admission, Refusal>>> {
        let now = self.ledger.epoch()?;
        let tickets: Vec<_> = rows.par_iter().map(|(ticket, bind)| Ticket::open(&self.key, ticket, bind)).collect();
        self.ledger.change(|entries| {
            let answer = |(ticket, (_, bind)): (std::result::Result<Ticket, Refusal>, &(_, &[u8]))| {
                entries.tag = (!bind.is_empty()).then(|| hash("binding", &[bind]));
                ticket.map_or_else(|refusal| Ok(Err(refusal)), |ticket| admit(entries, now, ticket))
            };
            tickets.into_iter().zip(rows).map(answer).collect()
        })
    }
}

/// A server gives out a last token once, so that names the ticket.
fn admit(entries: &mut Entries, now: u64, ticket: Ticket) -> Result<std::result::Result<Admission, Refusal>> {
    let Ticket { header, first, last } = ticket;
    let (last_epoch, extends) =
        (header.last_epoch(), (header.kind == Kind::Reup && header.epoch == now).then_some(first));
    if last_epoch < now {
        return Ok(Err(Refusal::Expired));
    } else if entries.has(last_epoch, &last)? {
        return Ok(Err(Refusal::Reused));
    }
    // The seat of a re-up's first epoch is taken, so in that epoch it only extends the session that has the seat.
    if header.epoch > now || extends.is_some() && !entries.has_tagged(now, &first)? {
        return Ok(Err(Refusal::Early));
    }
    entries.add(last_epoch, &last)?;
    Ok(Ok(Admission { last_epoch, token: last, extends }))
}
