//! The submissions that a server has accepted.

use rusqlite::{Connection, OptionalExtension, params};

use super::Hash;
use super::agreement::{Agreement, Entry};
use super::message::{HEADER_BYTES, Header, Round};
use super::screening::{Refusal, Ruling};
use super::setup::Setup;
use super::state::{self, KEPT_ROUNDS};
use crate::Result;
use crate::job::Session;

/// The rounds that are open are the next so many after the latest that was closed.
const OPEN_ROUNDS: u32 = KEPT_ROUNDS;

/// A submission that was accepted is accepted again, also once its round is closed.
pub fn accept(database: &Connection, session: &Session, setup: &Setup, submissions: &[&[u8]]) -> Result<Vec<Ruling>> {
    let closed = state::latest(database)?;
    let is_open = |header: &Header| (1..=OPEN_ROUNDS).contains(&header.round.number.saturating_sub(closed));
    let late = |message: &[u8]| Header::parse(message).filter(|header| !is_open(header));
    let timely = Vec::from_iter(submissions.iter().copied().filter(|message| late(message).is_none()));
    let mut judged = setup.screen(session, &timely, !setup.roster.rules.policy.lazy)?.into_iter();

    let (transaction, mut rulings) = (database.unchecked_transaction()?, Vec::with_capacity(submissions.len()));
    let mut insert = database.prepare_cached("INSERT OR IGNORE INTO submissions VALUES (?, ?, ?, ?)")?;
    let mut find =
        database.prepare_cached("SELECT digest, message = ? FROM submissions WHERE round = ? AND client = ?")?;
    let mut kept = |message: &[u8], Ruling { round, client, .. }: &Ruling| {
        find.query_row(params![message, round.number, client], |row| <(Hash, bool)>::try_from(row)).optional()
    };
    for &message in submissions {
        let mut ruling = match late(message) {
            Some(header) => Ruling::unjudged(Some(header), Some(Refusal::NotOpen)),
            None => judged.next().expect("each submission has its ruling"),
        };
        match ruling.refusal {
            Some(Refusal::NotOpen) if kept(message, &ruling)?.is_some_and(|(_, is_same)| is_same) => {
                ruling.refusal = None
            }
            None if insert.execute(params![ruling.round.number, ruling.client, ruling.signed, message])? == 0 => {
                let is_same = kept(message, &ruling)?.is_some_and(|(digest, _)| Some(digest) == ruling.signed);
                ruling.refusal = (!is_same).then_some(Refusal::Second);
            }
            _ => {}
        }
        rulings.push(ruling);
    }
    transaction.commit()?;
    Ok(rulings)
}

/// Those that are for this round's mode and slots, in the order of their clients.
pub fn entries(database: &Connection, round: Round) -> Result<Vec<Entry>> {
    let query = "SELECT client, digest, substr(message, 1, ?) FROM submissions WHERE round = ? ORDER BY client";
    let (mut query, mut entries) = (database.prepare(query)?, Vec::new());
    for row in query.query_map([HEADER_BYTES as u32, round.number], |row| <(u32, Hash, Vec<u8>)>::try_from(row))? {
        let (client, digest, header) = row?;
        entries.extend(Header::parse(&header).filter(|header| header.round == round).map(|_| (client, digest)));
    }
    Ok(entries)
}

pub fn submissions(database: &Connection, round: u32, agreement: &Agreement) -> Result<Vec<Vec<u8>>> {
    let mut query = database.prepare("SELECT message FROM submissions WHERE round = ? AND client = ?")?;
    agreement.clients().map(|client| Ok(query.query_row([round, client], |row| row.get(0))?)).collect()
}
