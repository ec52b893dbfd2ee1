//! The ciphertexts of the pairing construction, which are in GT.
//!
//! No invertible embedding of bytes into GT is known. So the number v becomes Z^(v + 1) for Z = e(G_1, G_2), and is
//! read back by baby steps and giant steps.

use std::collections::HashMap;
use std::iter::successors;
use std::sync::LazyLock;

use proofmill_kernels::pairing::{G1, G2, Gt};
use proofmill_kernels::secret::{SecretBase, SecretBytes, Secrets};
use rayon::prelude::*;

use super::Hash;

pub const CAPACITY: usize = 3;
const BABY_STEPS: usize = 1 << 14;
const TAG: &[u8] = b"proofmill verdict 1";

static BASE: LazyLock<Gt> = LazyLock::new(|| Gt::pairings(&[(G1::generator(), G2::generator())]));

/// v for the first Z^(v + 1), and the inverse of the last of them.
static STEPS: LazyLock<(HashMap<[u8; 16], u32>, Gt)> = LazyLock::new(|| {
    let powers = successors(Some(*BASE), |&power| Some(power * *BASE)).take(BABY_STEPS);
    (powers.map(fingerprint).zip(0..).collect(), BASE.power(&BABY_STEPS.into()).inverse())
});

fn fingerprint(element: Gt) -> [u8; 16] {
    *element.encode().last_chunk().expect("an encoding is longer")
}

fn member(column: &[u8], row: usize) -> Gt {
    Gt::decode_member(&column.as_chunks().0[row])
}

fn column(rows: usize, element: impl Fn(usize) -> Gt + Sync + Send) -> SecretBytes {
    let mut column = SecretBytes::zeros(rows * Gt::BYTES);
    let places = column.expose_mut().par_chunks_mut(Gt::BYTES).enumerate();
    places.for_each(|(row, place)| place.copy_from_slice(&element(row).encode()));
    column
}

pub fn embed(payloads: &[u8]) -> SecretBytes {
    let base = *BASE;
    let power = |row: usize| base * Gt::secret_multi_power(&[(base, &payloads[row * CAPACITY..][..CAPACITY])]);
    column(payloads.len() / CAPACITY, power)
}

pub fn extract(element: &[u8]) -> Option<Vec<u8>> {
    let (babies, giant) = &*STEPS;
    let walk = successors(Some(member(element, 0)), |&x| Some(x * *giant)).zip((0..1 << 24).step_by(BABY_STEPS));
    let v: u32 = walk.into_iter().find_map(|(x, passed)| Some(passed + babies.get(&fingerprint(x))?))?;
    Some(v.to_be_bytes()[1..].to_vec())
}

fn numbered(seed: &Hash, index: usize) -> Vec<u8> {
    [&seed[..], &(index as u32).to_be_bytes()].concat()
}

/// Members of G1 whose logarithms no one knows.
pub fn derive(seed: &Hash, count: usize) -> Vec<u8> {
    (0..count).into_par_iter().flat_map_iter(|index| G1::hash(&numbered(seed, index), TAG).encode()).collect()
}

/// e(key, τ_l) for so many τ_l that come from each seed. The key is a member of G1.
pub fn pairings(key: &[u8], seeds: &[Hash], length: usize) -> Vec<u8> {
    let key = G1::decode(key).expect("the key is a member");
    let tau = |row: usize| G2::hash(&numbered(&seeds[row / length], row % length), TAG);
    column(seeds.len() * length, |row| Gt::pairings(&[(key, tau(row))])).reveal()
}

/// [`proofmill_kernels::Kernels::secret_powers`].
pub fn powers(factors: Option<&[u8]>, terms: &[(SecretBase, &Secrets)]) -> SecretBytes {
    let rows_of = |(base, exponents): &(SecretBase, &Secrets)| match base {
        SecretBase::Fixed(_) => exponents.rows(),
        SecretBase::Rows(bases) => bases.len() / Gt::BYTES,
    };
    let exponents = Vec::from_iter(terms.iter().map(|(_, exponents)| exponents.to_be_bytes(32)));
    column(terms.iter().map(rows_of).max().unwrap_or(0), |row| {
        let terms = Vec::from_iter(terms.iter().zip(&exponents).map(|((base, _), exponents)| {
            let base = match *base {
                SecretBase::Fixed(base) => member(base, 0),
                SecretBase::Rows(bases) => member(bases, row),
            };
            (base, &exponents.expose()[32 * row % exponents.expose().len()..][..32])
        }));
        // Each term has a table of 9 KiB.
        let parts = terms.chunks(16).map(Gt::secret_multi_power);
        parts.fold(factors.map_or_else(Gt::identity, |factors| member(factors, row)), |product, part| product * part)
    })
}

/// The product, place by place, of vectors of members.
pub fn multiply(vectors: &[&[u8]]) -> Vec<u8> {
    let product = |row| vectors.iter().fold(Gt::identity(), |product, vector| product * member(vector, row));
    column(vectors[0].len() / Gt::BYTES, product).reveal()
}
