//! The work with which the service is timed.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use itertools::Itertools;
use proofmill_kernels::{Curve, Group};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::anonpass::{self, Forgery, Samples};
use crate::job::{Machine, Session};
use crate::service::Desk;
use crate::service::config::open_desk;
use crate::statement::scalar;
use crate::{Recipe, Result, verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    /// Schnorr's proofs on P-256, as a caller's own equation. A row may be sent any number of times.
    Equations,
    /// Logins, with their tokens stored and their tickets signed.
    Anonpass,
    /// Submissions of 140 bytes in the hashing construction, which are stored.
    Verdict,
}

/// A desk, an operation, and batches that it has not seen.
pub struct Work {
    pub desk: Box<dyn Desk>,
    pub operation: &'static str,
    pub batches: Vec<RecordBatch>,
}

impl Load {
    /// Makes a batch of each size. One row in a hundred of the first is bad, and none is larger.
    pub fn prepare(self, folder: &Path, session: &Session, sizes: &[usize]) -> Result<Work> {
        let plans = sizes.iter().enumerate().map(|(index, &count)| (count, if index == 0 { count / 100 } else { 0 }));
        match self {
            Load::Equations => {
                let mut desk = open_desk(&json!({"kind": "kernels", "group": "p256"}), folder, session)?;
                // t = g^z·y^c, with c = SHA-256(y ‖ t).
                let relation = json!({
                    "elements": [0, 1],
                    "constants": [const_hex::encode(Group::curve(Curve::P256).generator())],
                    "scalars": [{"column": 2}, {"digest": ["sha256", [{"column": [0, null]}, {"column": [1, null]}]]}],
                    "equations": [{"product": [1, [[2, [["01", [0]]]], [0, [["01", [1]]]]]]}],
                });
                let definition = json!({"name": "schnorr", "columns": ["y", "t", "z"], "relation": relation});
                desk.act(session, "define", definition)?;
                let batches = plans.map(|(count, faults)| proofs(&mut *desk, session, count, faults)).try_collect()?;
                Ok(Work { desk, operation: "schnorr", batches })
            }
            Load::Anonpass => {
                anonpass::create(folder, "benchmark")?;
                let desk = open_desk(&json!({"kind": "anonpass", "folder": "."}), folder, session)?;
                let samples = plans.map(|(count, faults)| Samples { count, epoch: 0, faults, forge: Forgery::Proof });
                let batches = samples.map(|samples| logins(&*desk, folder, session, samples)).try_collect()?;
                Ok(Work { desk, operation: "login", batches })
            }
            Load::Verdict => rounds(folder, session, sizes),
        }
    }
}

/// Each batch is a round.
fn rounds(folder: &Path, session: &Session, sizes: &[usize]) -> Result<Work> {
    let (clients, record, state) = (sizes[0] as u64, folder.join("record"), folder.join("state").display().to_string());
    let shape = [("state", json!(state)), ("rounds", sizes.len().into()), ("servers", 1.into())];
    let shape = shape.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let recipe =
        Recipe { kind: "verdict".to_owned(), group: None, count: clients, faults: clients / 100, seed: None, shape };
    crate::generate(&recipe, &record, session.options(), &Arc::default())?;
    let (_, [_, submissions, _]) = verdict::read_record(&record)?;
    let desk = open_desk(&json!({"kind": "verdict", "state": "state"}), folder, session)?;
    let batch = |(round, &count): (&[Vec<u8>], &usize)| {
        rows(&*desk, "submit", vec![BinaryArray::from_iter_values(&round[..count])])
    };
    Ok(Work { batches: submissions.chunks(sizes[0]).zip(sizes).map(batch).collect(), desk, operation: "submit" })
}

fn rows(desk: &dyn Desk, operation: &str, columns: Vec<BinaryArray>) -> RecordBatch {
    let columns = columns.into_iter().map(|column| Arc::new(column) as ArrayRef).collect();
    let batch = desk.schema(operation).and_then(|schema| RecordBatch::try_new(schema, columns).ok());
    batch.expect("the desk has this operation, with these columns")
}

fn logins(desk: &dyn Desk, folder: &Path, session: &Session, samples: Samples) -> Result<RecordBatch> {
    let machine = Machine::new(session.options(), session.monitor().stop_flag())?;
    let (logins, _) = anonpass::sample_logins(folder, &samples, &machine, session.monitor())?;
    let columns = vec![
        BinaryArray::from_iter_values(logins.iter().map(|(message, _)| message)),
        BinaryArray::from_iter_values(logins.iter().map(|(_, bind)| bind)),
        BinaryArray::from_iter_values(logins.iter().map(|_| rand::random::<[u8; 16]>())),
    ];
    Ok(rows(desk, "login", columns))
}

fn proofs(desk: &mut dyn Desk, session: &Session, count: usize, faults: usize) -> Result<RecordBatch> {
    let (group, draw) = (Group::curve(Curve::P256), || Vec::from_iter((0..count).map(|_| rand::random::<[u8; 31]>())));
    let mut powers = |logs: &[[u8; 31]]| -> Result<BinaryArray> {
        let logs = rows(desk, "fixed-power", vec![BinaryArray::from_iter_values(logs)]);
        Ok(desk.answer(session, "fixed-power", &logs)?["result"].as_binary().clone())
    };
    let (x, k, q) = (draw(), draw(), group.order());
    let (y, t) = (powers(&x)?, powers(&k)?);
    let mut errors = vec![0u8; count];
    rand::seq::index::sample(&mut rand::rng(), count, faults).into_iter().for_each(|row| errors[row] = 1);
    let response = |row: usize| {
        let c = scalar(&Sha256::digest([&y, &t].map(|column| column.value(row)).concat()));
        ((scalar(&k[row]) + group.negate(&(c * scalar(&x[row]) % q)) + errors[row]) % q).to_bytes_be()
    };
    let z = BinaryArray::from_iter_values((0..count).into_par_iter().map(response).collect::<Vec<_>>());
    Ok(rows(desk, "schnorr", vec![y, t, z]))
}
