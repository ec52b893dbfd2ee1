//! Bytes as members of a group, and back.
//!
//! | group | the member for a payload |
//! |---|---|
//! | modulo a safe prime | whichever of M and p − M is a square, for M = 01 ‖ payload |
//! | a NIST curve | x = counter ‖ payload, with y even |
//! | ed25519, ristretto255 | the encoding 2·(counter mod 128) ‖ payload ‖ ⌊counter/128⌋ |
//!
//! The counter is the first from 1 that gives a member. The time taken therefore depends on the payload.

use num_bigint::BigUint;
use num_traits::One;
use proofmill_kernels::{Encoding, Group};
use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::job::Worker;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Embedding {
    group: Group,
    encoding: Option<Encoding>,
    /// Where the payload is in an element, or modulo p in M.
    start: usize,
    capacity: usize,
}

impl Embedding {
    /// Refuses a group whose members are too few among the encodings.
    pub fn new(group: &Group) -> Result<Self> {
        let (encoding, bits) = (group.parameters().map(|curve| curve.encoding), group.modulus().bits() as usize);
        // A top byte that p does not fill stays zero, as on P-521.
        let (end, capacity) = match encoding {
            None if *group.order() == group.modulus() >> 1 && bits > 10 => (group.element_bytes(), (bits - 3) / 8),
            Some(Encoding::Sec1) => (group.element_bytes(), bits / 8 - 1),
            Some(Encoding::Xy) => (group.element_bytes() / 2, bits / 8 - 1),
            Some(Encoding::Rfc8032 | Encoding::Rfc9496) => (31, 30),
            None | Some(Encoding::Zcash) => {
                return Err(Error::Usage(
                    "this group cannot hold a message, because almost no string of bytes encodes one of its members: \
                     choose a NIST curve, ristretto255, ed25519 or a group modulo a safe prime"
                        .to_owned(),
                ));
            }
        };
        Ok(Self { group: group.clone(), encoding, start: end - capacity, capacity })
    }

    /// The bytes of one payload.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The member for each payload. None is the identity.
    ///
    /// # Panics
    /// If the last payload is cut short.
    pub fn embed(&self, payloads: &[u8], worker: &Worker) -> Result<Vec<u8>> {
        assert!(payloads.len().is_multiple_of(self.capacity), "the bytes are not whole payloads");
        let (rows, width) = (payloads.len() / self.capacity, self.group.element_bytes());
        let mut members = vec![0; rows * width];
        let Some(curve) = self.group.as_curve() else {
            let pairs = members.par_chunks_mut(width).zip(payloads.par_chunks(self.capacity));
            pairs.for_each(|(member, payload)| member.copy_from_slice(&self.square(payload)));
            return Ok(members);
        };
        // Only the compressed form has the kernels look for y.
        let (search, kernels) = (worker.kernels(&Group::curve(curve))?, worker.kernels(&self.group)?);
        let mut waiting: Vec<usize> = (0..rows).collect();
        // One try in 2 succeeds on a NIST curve, and at least one in 16 on the others: all fail less often than 2^−250.
        for counter in 1..if matches!(self.encoding, Some(Encoding::Sec1 | Encoding::Xy)) { 255 } else { 1 << 12 } {
            if waiting.is_empty() {
                return Ok(members);
            }
            let mut candidates = Zeroizing::new(vec![0; waiting.len() * search.group().element_bytes()]);
            for (candidate, row) in candidates.chunks_mut(search.group().element_bytes()).zip(&waiting) {
                self.propose(counter, &payloads[row * self.capacity..][..self.capacity], candidate);
            }
            let (column, mut found) = search.decode(&candidates)?;
            search.non_members_exactly(&column)?.into_iter().for_each(|outsider| found[outsider] = false);
            let encoded = Zeroizing::new(kernels.encode(&column)?);
            let mut results = found.into_iter().zip(encoded.chunks(width));
            waiting.retain(|row| {
                let member = results.next().filter(|(found, _)| *found);
                member.map(|(_, member)| members[row * width..][..width].copy_from_slice(member)).is_none()
            });
        }
        Err(proofmill_kernels::Error::WrongAnswer("no candidate for a message was a point".to_owned()).into())
    }

    /// −1 is no square modulo a safe prime, so exactly one of M and −M is.
    fn square(&self, payload: &[u8]) -> Vec<u8> {
        let (m, p) = (BigUint::from_bytes_be(payload) | BigUint::one() << (8 * self.capacity), self.group.modulus());
        self.group.encode(&if jacobi(&m, p) == 1 { m } else { p - m })
    }

    /// Fills in a compressed encoding that was all zeros.
    fn propose(&self, counter: u16, payload: &[u8], candidate: &mut [u8]) {
        if let Some(Encoding::Sec1 | Encoding::Xy) = self.encoding {
            let start = candidate.len() - payload.len();
            (candidate[0], candidate[start - 1]) = (2, counter as u8);
            candidate[start..].copy_from_slice(payload);
        } else {
            (candidate[0], candidate[31]) = ((counter << 1) as u8, (counter >> 7) as u8);
            candidate[1..31].copy_from_slice(payload);
        }
    }

    /// The payload of a member. The identity has none. A member that [`Embedding::embed`] did not make gives none, or
    /// bytes without meaning.
    pub fn extract(&self, member: &[u8]) -> Option<Vec<u8>> {
        if self.encoding.is_some() {
            return (member != self.group.identity()).then(|| member[self.start..][..self.capacity].to_vec());
        }
        let x = BigUint::from_bytes_be(member);
        let m = if x > *self.group.order() { self.group.modulus() - x } else { x };
        (m.bits() == 8 * self.capacity as u64 + 1).then(|| m.to_bytes_be().split_off(1))
    }
}

/// The Jacobi symbol (x/n) for an odd n, by the binary method, in variable time.
pub fn jacobi(x: &BigUint, n: &BigUint) -> i8 {
    let (mut x, mut n, mut negative) = (x % n, n.clone(), false);
    while let Some(twos) = x.trailing_zeros() {
        // (2/n) = −1 for n = 3 or 5 modulo 8.
        x >>= twos;
        negative ^= twos % 2 == 1 && n.bit(1) != n.bit(2);
        // Reciprocity: the sign changes if both are 3 modulo 4.
        if x < n {
            negative ^= x.bit(1) && n.bit(1);
            std::mem::swap(&mut x, &mut n);
        }
        x -= &n;
    }
    i8::from(n.is_one()) * if negative { -1 } else { 1 }
}

#[cfg(test)]
mod tests {
    use num_traits::Zero;
    use rand::rngs::ChaCha20Rng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::groups::named;
    use crate::job::{Backend, Machine, Options};
    use crate::statement::Method;

    #[test]
    fn payloads_become_members_and_come_back() {
        let machine = Machine::new(&Options { backend: Backend::Cpu, ..Options::default() }, Default::default());
        let (machine, mut rng) = (machine.unwrap(), ChaCha20Rng::seed_from_u64(1));
        let capacities = [("p192", 23), ("p256", 31), ("p384", 47), ("p521", 64), ("ed25519", 30)];
        for (name, capacity) in capacities.into_iter().chain([("ristretto255", 30), ("rfc3526-2048", 255)]) {
            for group in [named(name).unwrap(), named(name).unwrap().uncompressed()] {
                let embedding = Embedding::new(&group).unwrap();
                assert_eq!(embedding.capacity(), capacity);
                let mut payloads = [vec![0; capacity], vec![0xff; 8 * capacity]].concat();
                rng.fill_bytes(&mut payloads[2 * capacity..]);
                let parts = machine.divide(1, 0, Method::Exact, |_, worker| embedding.embed(&payloads, worker));
                let members = parts.unwrap().remove(0).value;
                assert_eq!(members.len(), 9 * group.element_bytes());
                for (member, payload) in members.chunks(group.element_bytes()).zip(payloads.chunks(capacity)) {
                    assert!(group.contains(member), "{name}");
                    assert_eq!(embedding.extract(member).as_deref(), Some(payload), "{name}");
                }
                assert_eq!(embedding.extract(&group.identity()), None);
            }
        }
    }

    #[test]
    fn sparse_groups_are_refused() {
        for name in ["bls12-381-g1", "electionguard-1.0", "electionguard-2.0"] {
            assert!(Embedding::new(&named(name).unwrap()).is_err());
        }
    }

    #[test]
    fn the_jacobi_symbol_agrees_with_eulers_criterion() {
        for p in [3u32, 5, 7, 17, 103, 109].map(BigUint::from) {
            for x in (0u32..250).map(BigUint::from) {
                let power = x.modpow(&(&p >> 1), &p);
                assert_eq!(jacobi(&x, &p), if power.is_one() { 1 } else { -i8::from(!power.is_zero()) });
            }
        }
    }
}
