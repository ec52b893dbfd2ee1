//! A client: from a message to a write for each server, and in the square-root scheme a note for the auditor.

use proofmill_kernels::expansion::{Expander, xor};
use proofmill_kernels::secret::{Randomness, Secrecy};
use rayon::prelude::*;

use super::board::{self, COVER_CELL};
use super::share::Share;
use super::work::{Batch, Piece};
use super::write::{Desk, Nonce, Write, address, context, name_flaw};
use super::{Epoch, Hash, Row, Scheme, curve, square_root, tree};
use crate::job::Session;
use crate::{Error, Result};

pub struct Message<'a> {
    /// The name by which the servers know the writer.
    pub client: &'a str,
    /// Nothing, for cover traffic.
    pub text: Option<&'a [u8]>,
    /// From 1 on. A random one, if not given.
    pub cell: Option<usize>,
}

/// Whoever sees every server's rows can tell who wrote what.
pub struct Writes {
    pub servers: Vec<Vec<Row>>,
    /// In the square-root scheme. They must reach the auditor by a path that neither server can alter.
    pub notes: Option<Vec<Row>>,
}

/// What a write's keys sum to.
pub(super) struct Point {
    pub client: String,
    pub nonce: Nonce,
    pub context: Hash,
    pub cell: usize,
    pub content: Vec<u8>,
}

pub struct Client {
    pub(super) epoch: Epoch,
    aes: Expander,
    pub(super) prover: Option<curve::Prover>,
    _secrecy: Secrecy,
}

impl Client {
    pub fn new(session: &Session, epoch: &Epoch) -> Result<Self> {
        let aes = session.install(|| Expander::cpu(session.options().backend.isa(), session.monitor().stop_flag()))?;
        let generators =
            (epoch.scheme == Scheme::Curve).then(|| embed(session, epoch, curve::generator_payloads(epoch)));
        let prover = generators.transpose()?.map(|generators| curve::Prover::new(epoch, generators));
        Ok(Self { epoch: epoch.clone(), aes, prover, _secrecy: Secrecy::begin() })
    }

    pub fn write(&self, session: &Session, messages: &[Message]) -> Result<Writes> {
        let mut randomness = Randomness::system();
        let points = self.points(session, messages, &mut randomness)?;
        let servers = self.rows(&points, self.keys(session, &points, &mut randomness)?);
        let notes = (self.epoch.scheme == Scheme::SquareRoot).then(|| self.notes(session, &points, &servers));
        Ok(Writes { notes: notes.transpose()?, servers })
    }

    pub(super) fn points(
        &self,
        session: &Session,
        messages: &[Message],
        randomness: &mut Randomness,
    ) -> Result<Vec<Point>> {
        let (epoch, digest, capacity) = (&self.epoch, self.epoch.digest(), board::capacity(&self.epoch));
        epoch.check_batch(messages.len())?;
        let point = |(row, &Message { client, text, cell }): (usize, &Message)| {
            let flaw = match (text, cell) {
                (Some(text), _) if text.len() > capacity => {
                    Some(format!("it has {} bytes, and a cell holds {capacity}", text.len()))
                }
                (_, Some(cell)) if !(1..epoch.cells).contains(&cell) => {
                    Some(format!("its cell must be from 1 to {}", epoch.cells - 1))
                }
                _ => name_flaw(client),
            };
            flaw.map_or(Ok(()), |flaw| Err(Error::Usage(format!("message {row}: {flaw}"))))?;
            let random = randomness.bytes(32);
            let (nonce, place) =
                (random.expose().as_chunks().0[0], u64::from_le_bytes(random.expose().as_chunks().0[2]));
            let anywhere = 1 + ((u128::from(place) * (epoch.cells as u128 - 1)) >> 64) as usize;
            let cell = if text.is_some() { cell.unwrap_or(anywhere) } else { COVER_CELL };
            let content = board::frame(epoch, cell, text.unwrap_or_default(), randomness);
            Ok(Point { client: client.to_owned(), nonce, context: context(&digest, client, &nonce), cell, content })
        };
        let mut points: Vec<Point> =
            session.install(|| messages.iter().enumerate().map(point).collect::<Result<_>>())?;
        if epoch.scheme == Scheme::Curve {
            let members =
                embed(session, epoch, points.iter().flat_map(|point| point.content.iter().copied()).collect())?;
            points
                .iter_mut()
                .zip(members.chunks(curve::POINT_BYTES))
                .for_each(|(point, member)| point.content = member.to_vec());
        }
        Ok(points)
    }

    /// For each point, each server's key.
    pub(super) fn keys(
        &self,
        session: &Session,
        points: &[Point],
        randomness: &mut Randomness,
    ) -> Result<Vec<Vec<Vec<u8>>>> {
        if let Some(prover) = &self.prover {
            let keys = |point: &Point| {
                prover.keys(session, &point.context, &prover.witness(session, point, randomness)?, randomness)
            };
            return points.iter().map(keys).collect();
        }
        let keys = |(point, mut randomness): (&Point, Randomness)| match self.epoch.scheme {
            Scheme::Tree => Ok(tree::keys(&self.epoch, point, &self.aes, &mut randomness)),
            _ => square_root::keys(&self.epoch, point, &self.aes, &mut randomness),
        };
        session.install(|| {
            points.par_iter().zip(Vec::from_iter(points.iter().map(|_| randomness.fork()))).map(keys).collect()
        })
    }

    /// For each server, its row of each point.
    pub(super) fn rows(&self, points: &[Point], keys: Vec<Vec<Vec<u8>>>) -> Vec<Vec<Row>> {
        let addresses = Vec::from_iter((0..self.epoch.servers).map(|server| address(&self.epoch, server)));
        let mut servers = vec![Vec::new(); addresses.len()];
        for (point, keys) in points.iter().zip(keys) {
            for ((rows, address), key) in servers.iter_mut().zip(&addresses).zip(keys) {
                rows.push(Row::new(&point.client, [&address[..], &point.nonce, &key].concat()));
            }
        }
        servers
    }

    /// The nonce, and the digest of each server's lists. This takes one expansion: u_B is u_A with the message in it.
    pub(super) fn notes(&self, session: &Session, points: &[Point], servers: &[Vec<Row>]) -> Result<Vec<Row>> {
        let epoch = &self.epoch;
        let writes = |server: usize| {
            let desk = Desk::new(epoch, server, &[]);
            servers[server]
                .iter()
                .map(|row| desk.admit(row.clone()).map_err(Error::Internal))
                .collect::<Result<Vec<Write>>>()
        };
        let (first, second) = (writes(0)?, writes(1)?);
        let mut sums = Share::Unkept.add(session, &Batch::new(epoch, 0, &first, true), true)?;
        let note = |(index, u): (usize, &mut [u8])| {
            let (point, a) = (&points[index], square_root::digest(&square_root::evidence(epoch, &first[index], u)));
            xor(u, &square_root::row_of(epoch, point));
            let b = square_root::digest(&square_root::evidence(epoch, &second[index], u));
            Row::new(&point.client, [&point.nonce[..], &a, &b].concat())
        };
        Ok(session.install(|| sums.par_chunks_mut(epoch.row_bytes()).enumerate().map(note).collect()))
    }
}

fn embed(session: &Session, epoch: &Epoch, payloads: Vec<u8>) -> Result<Vec<u8>> {
    Batch::new(epoch, 0, &[], true).ask(session, Piece::Embed(payloads.into()))
}
