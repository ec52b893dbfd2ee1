//! The DPF for any number of servers, on P-256, with a zero-knowledge proof that the keys are well formed.
//!
//! The servers' b sum to e_row and their s to s*·e_row; v[k] = [k = column]·m − s*·P_k. A key expands to
//! cell(i, k) = s[i]·P_k + b[i]·v[k]. The table is stored by columns, so cell(i, k) has the number k·x + i.

mod prove;
mod verify;

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::secret::{Ring, SecretBase, SecretBytes, Secrets};
use proofmill_kernels::{Curve, Group, Layout, Row};
pub(super) use prove::Prover;
pub(super) use verify::objections;

use super::write::Write;
use super::{Epoch, Hash, equal, hash, hasher};
use crate::Result;
use crate::embedding::Embedding;
use crate::job::Worker;

pub(super) const PAYLOAD_BYTES: usize = 31;
pub(super) const POINT_BYTES: usize = 64;
const SCALAR_BYTES: usize = 32;

pub(super) fn group() -> Group {
    Group::curve(Curve::P256).uncompressed()
}

/// A key's fields, in their order. Those before `openings` are the same for all servers.
struct Key<'k> {
    v: &'k [u8],
    /// B_n[i] for each server n and row i, then S_n[i].
    commitments: &'k [u8],
    /// T, U, V and W.
    announcements: &'k [u8],
    /// λ, μ, z, and the z_i, f and g.
    responses: &'k [u8],
    /// This server's b, s, β and γ.
    openings: &'k [u8],
}

fn sizes(epoch: &Epoch) -> [usize; 5] {
    let (x, y) = (epoch.rows(), epoch.columns());
    let points = [y, 2 * epoch.servers * x, 1 + x + 2 * y].map(|count| count * POINT_BYTES);
    [points[0], points[1], points[2], (3 + x + 2 * y) * SCALAR_BYTES, 4 * x * SCALAR_BYTES]
}

pub(super) fn key_bytes(epoch: &Epoch) -> usize {
    sizes(epoch).iter().sum()
}

impl<'k> Key<'k> {
    fn new(epoch: &Epoch, mut bytes: &'k [u8]) -> Self {
        let fields = sizes(epoch).map(|size| bytes.split_off(..size).expect("the key has its size"));
        let [v, commitments, announcements, responses, openings] = fields;
        Self { v, commitments, announcements, responses, openings }
    }
}

fn scalars(ring: &Ring, bytes: &[u8]) -> Secrets {
    Secrets::from_be_bytes(ring, bytes, SCALAR_BYTES)
}

/// Whether every scalar is below the order. The points are tested with the proof.
pub(super) fn is_canonical(epoch: &Epoch, key: &[u8]) -> bool {
    let stated = &key[sizes(epoch)[..3].iter().sum()..];
    equal(scalars(&Ring::new(group().order()), stated).to_be_bytes(SCALAR_BYTES).expose(), stated)
}

/// The servers' values are equal if they have one public part.
pub(super) fn evidence(epoch: &Epoch, write: &Write) -> Vec<u8> {
    hash::<32>("public part", &[&write.context, &write.key()[..sizes(epoch)[..4].iter().sum()]]).to_vec()
}

/// Payloads that embed as P, Q and the P_k. They come from a hash, so nobody knows a relation among those.
pub(super) fn generator_payloads(epoch: &Epoch) -> Vec<u8> {
    let mut payloads = vec![0; (2 + epoch.columns()) * PAYLOAD_BYTES];
    hasher("generators", &[]).finalize_xof().fill(&mut payloads);
    payloads
}

pub(super) fn embed(payloads: &[u8], worker: &Worker) -> Result<Vec<u8>> {
    Embedding::new(&group())?.embed(payloads, worker)
}

/// P, Q, and the P_k side by side.
fn split_generators(generators: &[u8]) -> (&[u8], &[u8], &[u8]) {
    (&generators[..POINT_BYTES], &generators[POINT_BYTES..2 * POINT_BYTES], &generators[2 * POINT_BYTES..])
}

/// d, which binds the statement, and ζ.
fn statement_hashes(context: &Hash, v: &[u8], commitments: &[u8], q: &BigUint) -> (Hash, BigUint) {
    let d = hash("statement", &[context, v, commitments]);
    (d, BigUint::from_bytes_be(&hash::<64>("zeta", &[&d])) % q)
}

fn challenge(d: &Hash, announcements: &[u8], q: &BigUint) -> BigUint {
    BigUint::from_bytes_be(&hash::<64>("challenge", &[d, announcements])) % q
}

/// These columns after the writes: cell(i, k) + (Σ s[i])·P_k + Σ b[i]·v[k]. A column's points serve all its rows.
pub(super) fn expand(
    epoch: &Epoch,
    writes: &[Write],
    columns: Range<usize>,
    cells: &[u8],
    worker: &Worker,
) -> Result<SecretBytes> {
    let (group, x) = (group(), epoch.rows());
    let (ring, kernels) = (Ring::new(group.order()), worker.kernels(&group)?);
    let keys = Vec::from_iter(writes.iter().map(|write| Key::new(epoch, write.key())));
    let seeds = keys.iter().map(|key| scalars(&ring, &key.openings[x * SCALAR_BYTES..2 * x * SCALAR_BYTES]));
    let seeds = seeds.reduce(|sum, more| sum.add(&more)).expect("there is a write").to_be_bytes(SCALAR_BYTES);
    let lists = Vec::from_iter([seeds.expose()].into_iter().chain(keys.iter().map(|key| key.openings)));
    let by_rows = (0..x).flat_map(|row| lists.iter().map(move |list| &list[row * SCALAR_BYTES..][..SCALAR_BYTES]));
    let exponents = scalars(&ring, &Vec::from_iter(by_rows).concat());

    let payloads = generator_payloads(epoch);
    let generators = embed(&payloads[(2 + columns.start) * PAYLOAD_BYTES..(2 + columns.end) * PAYLOAD_BYTES], worker)?;
    let mut added = Vec::with_capacity(cells.len());
    for (column, generator) in columns.zip(generators.chunks(POINT_BYTES)) {
        let words = keys.iter().map(|key| &key.v[column * POINT_BYTES..][..POINT_BYTES]);
        let bases = Vec::from_iter([generator].into_iter().chain(words)).concat();
        added.extend(kernels.secret_multi_powers(&bases, &exponents)?.expose());
    }
    let one = Secrets::from_public(&ring, &1u8.into());
    Ok(kernels.secret_powers(Some(cells), &[(SecretBase::Rows(&added), &one)])?)
}

/// The sum of the servers' published cells, which stand one server after another.
pub(super) fn combine(epoch: &Epoch, cells: &[u8], worker: &Worker) -> Result<Vec<u8>> {
    let (kernels, count) = (worker.kernels(&group())?, cells.len() / POINT_BYTES / epoch.servers);
    let parts = |cell: usize| Vec::from_iter((0..epoch.servers).map(|server| Row::new(0, server * count + cell)));
    Ok(kernels.encode(&kernels.products(&[&kernels.decode(cells)?.0], &(0..count).map(parts).collect::<Layout>())?)?)
}
