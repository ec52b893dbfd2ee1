//! Plays a whole epoch, and records every party's input. Such a record identifies each writer: it is test data.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use proofmill_formats::riposte::encode;
use proofmill_formats::sink::Sink;
use proofmill_kernels::secret::Randomness;
use rand::RngExt;

use super::client::Point;
use super::faults::Fault;
use super::replay::{Cast, EPOCH_FILE, batch_file, table_file};
use super::store::{Kind, published_bytes};
use super::work::parts;
use super::write::Testimony;
use super::{Client, Epoch, Message, Plan, Row, Scheme, square_root};
use crate::job::{Monitor, Options, Session};
use crate::{Error, Recipe, Result};

const MAX_WRITES: u64 = 100_000_000;

fn name(write: usize) -> String {
    format!("client-{}", write + 1)
}

pub(super) fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let plan = Plan { min_writes: 1, ..recipe.shape()? };
    if recipe.count > MAX_WRITES {
        return Err(Error::Usage(format!("the count must be from 1 to {MAX_WRITES}")));
    } else if recipe.group.is_some() && plan.scheme != Scheme::Curve {
        return Err(Error::Usage("only the curve scheme has a group".to_owned()));
    }
    recipe.group_among(&["p256"])?;
    let (mut rng, count) = (recipe.rng(), recipe.count as usize);
    let (epoch, mut randomness) = (Epoch::new(&plan, rng.random())?, Randomness::seeded(&mut rng));
    let mut sink = Sink::create(
        out,
        epoch.servers as u64 * (recipe.count * epoch.write_bytes() as u64 + published_bytes(&epoch)),
    )?;
    let mut chosen = rand::seq::index::sample(&mut rng, count, recipe.faults as usize).into_vec();
    chosen.sort_unstable();
    let faults: BTreeMap<usize, Fault> =
        chosen.iter().zip(0..).map(|(&write, number)| (write, Fault::number(number, epoch.scheme))).collect();

    let session = &Session::local(options.clone(), Arc::clone(monitor))?;
    let (client, mut cast) = (Client::new(session, &epoch)?, Cast::new(&epoch, true)?);
    sink.add(EPOCH_FILE, &proofmill_formats::json::to_file(&epoch))?;
    // A replay takes a row of its own.
    for (batch, writes) in parts(count, epoch.batch_limit() / if faults.is_empty() { 1 } else { 2 }).enumerate() {
        let texts = Vec::from_iter(writes.clone().map(|write| (name(write), format!("post {}", write + 1))));
        let messages = texts.iter().map(|(client, text)| Message { client, text: Some(text.as_bytes()), cell: None });
        let points = client.points(session, &Vec::from_iter(messages), &mut randomness)?;
        let (mut keys, mut vouched) = (client.keys(session, &points, &mut randomness)?, Vec::new());
        let planted = Vec::from_iter(faults.range(writes.clone()).map(|(write, &fault)| (write - writes.start, fault)));
        for &(place, fault) in &planted {
            if fault == Fault::GuessedRow {
                let point = std::slice::from_ref::<Point>(&points[place]);
                vouched.push((
                    place,
                    client.notes(session, point, &client.rows(point, vec![keys[place].clone()]))?.remove(0),
                ));
            }
            fault.plant(session, &client, &points[place], &mut keys[place], &mut randomness)?;
        }
        let mut servers = client.rows(&points, keys);
        for &(place, _) in planted.iter().filter(|(_, fault)| *fault == Fault::Replay) {
            servers.iter_mut().for_each(|rows| rows.push(rows[place].clone()));
        }

        let mut record = |server: Option<usize>, rows: &[Row]| -> Result<()> {
            let mut bytes = Vec::new();
            encode(rows, &mut bytes).map_err(Error::Scratch)?;
            Ok(sink.add(&batch_file(batch, server), &bytes)?)
        };
        servers.iter().enumerate().try_for_each(|(server, rows)| record(Some(server), rows))?;
        let evidence = cast.apply(session, rng.random(), servers)?;
        let mut notes =
            (epoch.scheme == Scheme::SquareRoot).then(|| notes_for(&evidence[0][..points.len()], &evidence[1]));
        if let Some(notes) = &mut notes {
            vouched.into_iter().for_each(|(place, note)| notes[place] = note);
            record(None, notes)?;
        }
        cast.commit(session, &evidence, notes.as_deref())?;
    }
    for server in cast.servers {
        let mut bytes = Vec::with_capacity(published_bytes(&epoch) as usize);
        server.state.export(Kind::Published, &mut |part| {
            bytes.extend(part);
            Ok(())
        })?;
        sink.add(&table_file(server.state.server), &bytes)?;
    }
    sink.finish()?;
    Ok(chosen.into_iter().map(name).collect())
}

/// What a client would compute from its keys, honest or not, is what the servers did.
fn notes_for(first: &[Row], second: &[Row]) -> Vec<Row> {
    let digest = |row: &Row| {
        let evidence =
            Testimony::parse(&row.data).map(|testimony| testimony.evidence).filter(|evidence| !evidence.is_empty());
        evidence.map_or_default(square_root::digest)
    };
    first
        .iter()
        .zip(second)
        .map(|(a, b)| Row::new(&a.client, [&a.data[..16], &digest(a), &digest(b)].concat()))
        .collect()
}
