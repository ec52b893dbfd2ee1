//! The work with which the service is timed.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use proofmill_kernels::{Curve, Group};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::anonpass::{self, Forgery, Samples};
use crate::job::{Machine, Session};
use crate::service::Desk;
use crate::service::config::open_desk;
use crate::service::rows::binary_schema;
use crate::statement::scalar;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    /// Schnorr's proofs on P-256, as a caller's own equation. A row may be sent any number of times.
    Equations,
    /// Logins, with their tokens stored and their tickets signed.
    Anonpass,
}

impl Load {
    /// The desk, with its state in `folder`, and the operation.
    pub fn open(self, folder: &Path, session: &Session) -> Result<(Box<dyn Desk>, &'static str)> {
        match self {
            Load::Anonpass => {
                anonpass::create(folder, "benchmark")?;
                Ok((open_desk(&json!({"kind": "anonpass", "folder": "."}), folder, session)?, "login"))
            }
            Load::Equations => {
                let mut desk = open_desk(&json!({"kind": "kernels", "group": "p256"}), folder, session)?;
                // t = g^z·y^c, with c = SHA-256(y ‖ t).
                let relation = json!({
                    "elements": [0, 1],
                    "constants": [const_hex::encode(Group::curve(Curve::P256).generator())],
                    "scalars": [{"column": 2}, {"digest": ["sha256", [{"column": [0, null]}, {"column": [1, null]}]]}],
                    "equations": [{"product": [1, [[2, [["01", [0]]]], [0, [["01", [1]]]]]]}],
                });
                desk.act(
                    session,
                    "define",
                    json!({"name": "schnorr", "columns": ["y", "t", "z"], "relation": relation}),
                )?;
                Ok((desk, "schnorr"))
            }
        }
    }

    /// Rows that the desk has not seen, of which `faults` are bad.
    pub fn rows(
        self,
        (desk, folder): (&mut dyn Desk, &Path),
        session: &Session,
        count: usize,
        faults: usize,
    ) -> Result<RecordBatch> {
        match self {
            Load::Anonpass => logins(desk, folder, session, Samples { count, epoch: 0, faults, forge: Forgery::Proof }),
            Load::Equations => proofs(desk, session, count, faults),
        }
    }
}

fn logins(desk: &dyn Desk, folder: &Path, session: &Session, samples: Samples) -> Result<RecordBatch> {
    let machine = Machine::new(session.options(), session.monitor().stop_flag())?;
    let (logins, _) = anonpass::sample_logins(folder, &samples, &machine, session.monitor())?;
    let columns = [
        BinaryArray::from_iter_values(logins.iter().map(|(message, _)| message)),
        BinaryArray::from_iter_values(logins.iter().map(|(_, bind)| bind)),
        BinaryArray::from_iter_values(logins.iter().map(|_| rand::random::<[u8; 16]>())),
    ];
    let (schema, columns) = (desk.schema("login").expect("it takes logins"), columns.map(|x| Arc::new(x) as ArrayRef));
    Ok(RecordBatch::try_new(schema, columns.into()).expect("these are a login's columns"))
}

fn proofs(desk: &mut dyn Desk, session: &Session, count: usize, faults: usize) -> Result<RecordBatch> {
    let batch =
        |names: &[&str], columns| RecordBatch::try_new(binary_schema(names), columns).expect("no value is null");
    let (group, draw) = (Group::curve(Curve::P256), || Vec::from_iter((0..count).map(|_| rand::random::<[u8; 31]>())));
    let mut powers = |logs: &[[u8; 31]]| -> Result<ArrayRef> {
        let logs = batch(&["scalar"], vec![Arc::new(BinaryArray::from_iter_values(logs))]);
        Ok(Arc::clone(&desk.answer(session, "fixed-power", &logs)?["result"]))
    };
    let (x, k, q) = (draw(), draw(), group.order());
    let (y, t) = (powers(&x)?, powers(&k)?);
    let mut errors = vec![0u8; count];
    rand::seq::index::sample(&mut rand::rng(), count, faults).into_iter().for_each(|row| errors[row] = 1);
    let response = |row: usize| {
        let c = scalar(&Sha256::digest([&y, &t].map(|column| column.as_binary::<i32>().value(row)).concat()));
        ((scalar(&k[row]) + group.negate(&(c * scalar(&x[row]) % q)) + errors[row]) % q).to_bytes_be()
    };
    let z = BinaryArray::from_iter_values((0..count).into_par_iter().map(response).collect::<Vec<_>>());
    Ok(batch(&["y", "t", "z"], vec![y, t, Arc::new(z)]))
}
