//! The two-server square-root DPF, and its audit by a third party.
//!
//! A key is (σ, v, s, b), and row i expands to G(s[i]) ⊕ b[i]·v. The auditor sees blinded lists of t[i] = b[i] ‖ s[i]
//! and of the cells of u, the XOR of a key's expanded rows. Each pair of lists must differ in exactly one place.

use proofmill_kernels::expansion::{self, Block, Expander, xor, xor_if};
use proofmill_kernels::secret::Randomness;

use super::client::Point;
use super::write::Write;
use super::{Epoch, Hash, hash, unit};
use crate::Result;

const SIGMA_BYTES: usize = 32;

pub(super) fn key_bytes(epoch: &Epoch) -> usize {
    SIGMA_BYTES + epoch.row_bytes() + (size_of::<Block>() + 1) * epoch.rows()
}

/// Where v, s and b start.
pub(super) fn offsets(epoch: &Epoch) -> [usize; 3] {
    [SIGMA_BYTES, SIGMA_BYTES + epoch.row_bytes(), key_bytes(epoch) - epoch.rows()]
}

pub(super) fn key<'k>(epoch: &Epoch, bytes: &'k [u8]) -> expansion::Key<'k> {
    let [v, s, b] = offsets(epoch);
    let (word, seeds) = (bytes[v..s].as_chunks().0, bytes[s..b].as_chunks().0);
    expansion::Key { first_row: 0, seeds, bits: &bytes[b..], word, tree: None }
}

pub(super) fn is_canonical(epoch: &Epoch, bytes: &[u8]) -> bool {
    key(epoch, bytes).bits.iter().fold(0, |all, bit| all | bit) <= 1
}

/// A row that has the point's content in its column.
pub(super) fn row_of(epoch: &Epoch, point: &Point) -> Vec<u8> {
    let mut row = vec![0; epoch.row_bytes()];
    let cells = row.chunks_mut(epoch.cell_bytes).zip(unit(epoch.columns(), point.cell % epoch.columns()));
    cells.for_each(|(cell, chosen)| xor_if(chosen, cell, &point.content));
    row
}

/// b_B = b_A ⊕ e; s_B = s_A but for a fresh seed in the point's row; v = row ⊕ G(s_A[row]) ⊕ G(s_B[row]).
pub(super) fn keys(epoch: &Epoch, point: &Point, aes: &Expander, randomness: &mut Randomness) -> Result<Vec<Vec<u8>>> {
    let ([v, s, b], chosen) = (offsets(epoch), unit(epoch.rows(), point.cell / epoch.columns()));
    let (mut first, fresh) = (randomness.bytes(key_bytes(epoch)).reveal(), randomness.bytes(size_of::<Block>()));
    first[b..].iter_mut().for_each(|bit| *bit &= 1);
    let mut second = first.clone();
    xor(&mut second[b..], &chosen);
    let mut pair = [[0; 16]; 2];
    for (seed, &chosen) in second[s..b].chunks_mut(size_of::<Block>()).zip(&chosen) {
        xor_if(chosen, &mut pair[0], seed);
        xor_if(chosen, seed, fresh.expose());
        xor_if(chosen, &mut pair[1], seed);
    }
    let row = row_of(epoch, point);
    let both = expansion::Key { first_row: 0, seeds: &pair, bits: &[0, 1], word: row.as_chunks().0, tree: None };
    let word = aes.table(both.rows(), both.word.len(), None)?.add(&[both])?;
    for key in [&mut first, &mut second] {
        key[v..s].copy_from_slice(word.as_flattened());
    }
    Ok(vec![first, second])
}

/// Appends h_f, …, h_(n−1), h_0, …, h_(f−1), where h_i is the keyed hash of i and entry i, and f is secret.
fn blind<'e>(key: Hash, entries: impl ExactSizeIterator<Item = [&'e [u8]; 2]>, out: &mut Vec<u8>) {
    let (start, count, mut input) = (out.len(), entries.len(), Vec::new());
    for (index, parts) in (0u32..).zip(entries) {
        input.clear();
        input.extend(index.to_le_bytes());
        parts.into_iter().for_each(|part| input.extend_from_slice(part));
        out.extend(blake3::keyed_hash(&key, &input).as_bytes());
    }
    let shift = (u128::from(u64::from_le_bytes(hash("shift", &[&key]))) * count as u128) >> 64;
    let (list, mut change) = (&mut out[start..], vec![0; count * size_of::<Hash>()]);
    for bit in 0..count.next_power_of_two().ilog2() {
        let (head, tail) = list.split_at(size_of::<Hash>() << bit);
        change[..tail.len()].copy_from_slice(tail);
        change[tail.len()..].copy_from_slice(head);
        xor(&mut change, list);
        xor_if((shift >> bit) as u8, list, &change);
    }
}

/// Hash(κ, σ, v), Blind(t) and Blind(u).
pub(super) fn evidence(epoch: &Epoch, write: &Write, u: &[u8]) -> Vec<u8> {
    let (sigma, key) = (&write.key()[..SIGMA_BYTES], key(epoch, write.key()));
    let mut evidence = Vec::with_capacity(epoch.evidence_bytes());
    evidence.extend::<Hash>(hash("same v", &[&write.kappa, sigma, blake3::hash(key.word.as_flattened()).as_bytes()]));
    let t = key.bits.chunks(1).zip(key.seeds).map(|(bit, seed)| [bit, seed]);
    blind(hash("t", &[sigma, &write.context]), t, &mut evidence);
    blind(hash("u", &[sigma, &write.context]), u.chunks(epoch.cell_bytes).map(|cell| [cell, &[]]), &mut evidence);
    evidence
}

/// What the client vouches for: the lists, without the value that only servers can compute.
pub(super) fn digest(evidence: &[u8]) -> Hash {
    blake3::hash(&evidence[size_of::<Hash>()..]).into()
}

/// The auditor's objection. The digests come first: a server that has altered its list must get the same answer
/// whether or not it has guessed the writer's row.
pub(super) fn objection(epoch: &Epoch, [a, b]: [&[u8]; 2], digests: Option<&[u8]>) -> Option<&'static str> {
    let [a_entries, b_entries] = [a, b].map(|evidence| evidence.as_chunks::<32>().0);
    let differences =
        |start: usize, count: usize| (start..start + count).filter(|&i| a_entries[i] != b_entries[i]).count();
    Some(match digests {
        None => "the auditor has no note from the client",
        Some(digests) if digests != [a, b].map(digest).as_flattened() => {
            "a server's lists are not those that the client vouches for"
        }
        _ if differences(0, 1) != 0 => "the servers have different values of v or σ",
        _ if differences(1, epoch.rows()) != 1 => "the keys do not differ in exactly one row",
        _ if differences(1 + epoch.rows(), epoch.columns()) != 1 => {
            "the expansions do not differ in exactly one column"
        }
        _ => return None,
    })
}
