//! From every server's evidence to the verdicts that all of them commit.

use std::collections::{HashMap, VecDeque};

use rayon::prelude::*;

use super::ledger::Ledger;
use super::write::{Nonce, Testimony};
use super::{Epoch, Row, Scheme, square_root};
use crate::job::Session;
use crate::{Error, Result};

type Name<'a> = (&'a str, Nonce);
type Witnessed<'a> = (&'a Row, Testimony<'a>);

/// A verdict for each write, and for each further copy of it that any server got, in the order of server 0 and then of
/// the others. Rows are matched by client and nonce. An accepted write has no refusal, and its data is the nonce and each
/// server's ticket.
///
/// In the square-root scheme only the auditor may call this, with the clients' `notes`: a server that sees the other's
/// evidence learns the writer's cell. In the others each server calls it.
pub fn judge(session: &Session, epoch: &Epoch, evidence: &[&[Row]], notes: Option<&[Row]>) -> Result<Vec<Row>> {
    if evidence.len() != epoch.servers {
        return Err(Error::Usage(format!(
            "the epoch has {} servers, and each one's evidence is needed",
            epoch.servers
        )));
    } else if notes.is_some() != (epoch.scheme == Scheme::SquareRoot) {
        return Err(Error::Usage(
            "the square-root scheme needs the clients' notes, and the others have none".to_owned(),
        ));
    }
    let lists: Vec<Vec<Witnessed>> =
        evidence.iter().enumerate().map(|(server, rows)| parse(server, rows)).collect::<Result<_>>()?;
    check_alike(epoch, &lists)?;

    // Each server's rows for a write. It refuses all but one, and that one goes first.
    let mut writes: HashMap<Name, Vec<VecDeque<&Witnessed>>> = HashMap::new();
    let mut order: Vec<(Name, usize)> = Vec::new();
    for (server, list) in lists.iter().enumerate() {
        for witnessed @ (row, testimony) in list {
            let name = (&*row.client, testimony.nonce);
            let known = writes.entry(name).or_insert_with(|| vec![VecDeque::new(); epoch.servers]);
            let copy = known[server].len();
            order.extend(known.iter().all(|rows| rows.len() <= copy).then_some((name, copy)));
            if row.refusal.is_none() { known[server].push_front(witnessed) } else { known[server].push_back(witnessed) }
        }
    }
    let notes = notes.into_iter().flatten().rev().filter_map(|note| Some((note, note.data.split_first_chunk()?)));
    let notes: HashMap<Name, &[u8]> = notes.map(|(note, (&nonce, rest))| ((&*note.client, nonce), rest)).collect();

    let verdict = |(name, copy): &(Name, usize)| {
        let witnesses = Vec::from_iter(writes[name].iter().filter_map(|rows| rows.get(*copy).copied()));
        let refusal = witnesses.iter().find_map(|(row, _)| row.refusal.clone());
        let refusal = refusal.or_else(|| objection(epoch, &witnesses, notes.get(name).copied()).map(str::to_owned));
        let tickets = witnesses.iter().flat_map(|(_, testimony)| testimony.ticket);
        Row { refusal, ..Row::new(name.0, name.1.into_iter().chain(tickets).collect()) }
    };
    let mut verdicts: Vec<Row> = session.install(|| order.par_iter().map(verdict).collect());
    let mut accepted = Ledger::default();
    for (verdict, ((client, nonce), _)) in verdicts.iter_mut().zip(order) {
        verdict.refusal = verdict.refusal.take().or_else(|| accepted.objection(client, &nonce).map(str::to_owned));
        match verdict.refusal {
            None => accepted.enter(client, nonce),
            Some(_) => verdict.data.truncate(size_of::<Nonce>()),
        }
    }
    Ok(verdicts)
}

fn parse(server: usize, rows: &[Row]) -> Result<Vec<Witnessed<'_>>> {
    let wrong = || Error::Usage(format!("this is not the evidence of server {server}: give each server's, in order"));
    let testimonies = rows.iter().map(|row| Testimony::parse(&row.data).filter(|it| usize::from(it.server) == server));
    rows.iter().zip(testimonies).map(|(row, testimony)| Ok((row, testimony.ok_or_else(wrong)?))).collect()
}

/// Verdicts are only given to servers that are in step, so that they stay so.
fn check_alike(epoch: &Epoch, lists: &[Vec<Witnessed>]) -> Result<()> {
    let all = || lists.iter().flatten().map(|(_, testimony)| testimony);
    let Some(first) = all().next() else { return Ok(()) };
    let cause = if all().any(|testimony| testimony.setup != first.setup) || first.setup[..8] != epoch.digest()[..8] {
        "the servers were not set up with this epoch and one secret"
    } else if all().any(|testimony| testimony.state != first.state) {
        "the servers have not committed the same writes: each must commit the earlier verdicts, and then check again"
    } else {
        return Ok(());
    };
    Err(Error::Usage(cause.to_owned()))
}

fn objection(epoch: &Epoch, witnesses: &[&Witnessed], note: Option<&[u8]>) -> Option<&'static str> {
    let evidence = Vec::from_iter(witnesses.iter().map(|(_, testimony)| testimony.evidence));
    Some(match epoch.scheme {
        _ if evidence.len() < epoch.servers => "not every server has the write",
        _ if evidence.iter().any(|evidence| evidence.len() != epoch.evidence_bytes()) => {
            "a server's evidence has the wrong size"
        }
        Scheme::SquareRoot => square_root::objection(epoch, [evidence[0], evidence[1]], note)?,
        _ if evidence.iter().all(|other| *other == evidence[0]) => return None,
        Scheme::Tree => "the trees differ in their public part, or in more than one leaf",
        Scheme::Curve => "the servers have different public parts",
    })
}
