//! Bytes as members of a group, and back.
//!
//! | group | the member for a payload |
//! |---|---|
//! | modulo a safe prime | whichever of M and p − M is a square, for M = 01 ‖ payload |
//! | a NIST curve | x = counter ‖ payload, with y even |
//! | ed25519, ristretto255 | the encoding 2·(counter mod 128) ‖ payload ‖ ⌊counter/128⌋ |
//!
//! The counter is the first from 1 that gives a member. The time that [`Embedding::embed`] takes therefore depends on
//! the payload.

use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_kernels::expansion::{xor, xor_if};
use proofmill_kernels::secret::{Randomness, Ring, SecretBytes, Secrets};
use proofmill_kernels::{Encoding, Group, Kernels, rows_of};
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
            None if group.has_safe_modulus() && bits > 10 => (group.element_bytes(), (bits - 3) / 8),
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
        let (members, width) = match self.encoding {
            None => {
                return Ok(Vec::from_par_iter(payloads.par_chunks(self.capacity).map(|it| self.square(it))).concat());
            }
            Some(_) => (self.search(payloads, 1, &|group| worker.kernels(group))?, self.group.element_bytes()),
        };
        let found = members.chunks(width).map(|member| &member[self.start..][..self.capacity]);
        if found.eq(payloads.chunks(self.capacity)) { Ok(members) } else { Err(wrong_answer()) }
    }

    /// The same members, in a time that does not depend on the payloads. `worker` is a processor.
    ///
    /// # Panics
    /// On a curve with a cofactor.
    pub fn embed_secret(&self, payloads: &[u8], worker: &Worker) -> Result<SecretBytes> {
        // So many counters are tried, whichever succeeds. All fail less often than 2^−64.
        let tries: u16 = match self.encoding {
            None => return Ok(self.secret_squares(payloads)),
            Some(Encoding::Sec1 | Encoding::Xy) => 65,
            Some(Encoding::Rfc9496) => 155,
            Some(_) => panic!("a point that decodes need not be a member"),
        };
        let compressed = Group::curve(self.group.as_curve().expect("only a curve has an encoding"));
        let (search, width) = (worker.kernels(&compressed)?, compressed.element_bytes());
        let mut chosen = SecretBytes::zeros(payloads.len() / self.capacity * width);
        let choose = |(chosen, payload): (&mut [u8], &[u8])| {
            let (mut candidates, mut found) = (SecretBytes::zeros(usize::from(tries) * width), 0);
            let numbered = candidates.expose_mut().chunks_mut(width).zip(1..);
            numbered.for_each(|(candidate, counter)| self.propose(counter, payload, candidate));
            for (candidate, is_point) in candidates.expose().chunks(width).zip(search.decode(candidates.expose())?.1) {
                xor_if(u8::from(is_point) & !found, chosen, candidate);
                found |= u8::from(is_point);
            }
            if found == 1 { Ok(()) } else { Err(wrong_answer()) }
        };
        chosen.expose_mut().par_chunks_mut(width).zip(payloads.par_chunks(self.capacity)).try_for_each(choose)?;
        Ok(worker.kernels(&self.group)?.encode(&search.decode(chosen.expose())?.0)?.into())
    }

    /// Jacobi's symbol is taken of ±M·r² for a random sign and r, which is uniform whatever M is.
    fn secret_squares(&self, payloads: &[u8]) -> SecretBytes {
        let (ring, width) = (Ring::new(self.group.modulus()), self.group.element_bytes());
        let (rows, randomness) = (payloads.len() / self.capacity, &mut Randomness::system());
        let mut m = SecretBytes::zeros(rows * width);
        let places = m.expose_mut().chunks_mut(width).zip(payloads.chunks(self.capacity));
        places.for_each(|(m, payload)| self.propose(1, payload, m));
        let negated_if = |x: &Secrets, bits: &SecretBytes| {
            let (mut chosen, mut change) = (x.to_be_bytes(width), x.neg().to_be_bytes(width));
            xor(change.expose_mut(), chosen.expose());
            let rows = chosen.expose_mut().chunks_mut(width).zip(change.expose().chunks(width));
            rows.zip(bits.expose()).for_each(|((row, change), &bit)| xor_if(bit, row, change));
            chosen
        };
        let (m, r) =
            (Secrets::from_be_bytes(&ring, m.expose(), width), Secrets::random_nonzero(&ring, rows, randomness));
        let mut signs = randomness.bytes(rows);
        let blinded = negated_if(&m.mul(&r).mul(&r), &signs);
        let symbols = blinded.expose().chunks(width).map(|x| u8::from(!self.group.is_square(x)));
        signs.expose_mut().iter_mut().zip(symbols).for_each(|(sign, symbol)| *sign ^= symbol);
        negated_if(&m, &signs)
    }

    /// For each payload's worth of hash output, a member whose logarithm no one knows. It need not hold the payload,
    /// which makes this faster: where not all elements are members, it is the first element raised to the cofactor.
    pub fn derive(&self, uniform: &[u8], worker: &Worker) -> Result<Vec<u8>> {
        let cofactor = match self.encoding {
            None => 2,
            Some(Encoding::Rfc8032) => 8,
            Some(_) => 1,
        };
        let (members, width) =
            (self.search(uniform, cofactor, &|group| worker.kernels(group))?, self.group.element_bytes());
        if worker.is_gpu() && !members.is_empty() {
            let row = rand::random_range(0..members.len() / width);
            let again =
                self.search(&uniform[row * self.capacity..][..self.capacity], cofactor, &|it| worker.cpu_kernels(it));
            if again? != members[row * width..][..width] {
                return Err(wrong_answer());
            }
        }
        Ok(members)
    }

    /// For each payload the first candidate that decodes, to the power `cofactor`. For 1 it must be a member.
    fn search(
        &self,
        payloads: &[u8],
        cofactor: usize,
        open: &dyn Fn(&Group) -> Result<Arc<Kernels>>,
    ) -> Result<Vec<u8>> {
        let (rows, width) = (payloads.len() / self.capacity, self.group.element_bytes());
        // Only the compressed form has the kernels look for y.
        let compressed = self.group.as_curve().map_or_else(|| self.group.clone(), Group::curve);
        let (search, kernels) = (open(&compressed)?, open(&self.group)?);
        let (mut members, mut waiting) = (vec![0; rows * width], Vec::from_iter(0..rows));
        // One try in 2 succeeds on a NIST curve, and at least one in 16 on the others: all fail less often than 2^−250.
        for counter in 1..if matches!(self.encoding, Some(Encoding::Sec1 | Encoding::Xy)) { 255 } else { 1 << 12 } {
            if waiting.is_empty() {
                return Ok(members);
            }
            let mut candidates = Zeroizing::new(vec![0; waiting.len() * compressed.element_bytes()]);
            for (candidate, row) in candidates.chunks_mut(compressed.element_bytes()).zip(&waiting) {
                self.propose(counter, &payloads[row * self.capacity..][..self.capacity], candidate);
            }
            let (mut column, mut found) = search.decode(&candidates)?;
            if cofactor == 1 {
                search.non_members_exactly(&column)?.into_iter().for_each(|outsider| found[outsider] = false);
            } else {
                column = search.products(&[&column], &rows_of(0, &column).map(|row| vec![row; cofactor]).collect())?;
            }
            let encoded = Zeroizing::new(kernels.encode(&column)?);
            let mut results = found.into_iter().zip(encoded.chunks(width));
            waiting.retain(|row| {
                let member = results.next().filter(|(found, _)| *found);
                member.map(|(_, member)| members[row * width..][..width].copy_from_slice(member)).is_none()
            });
        }
        Err(wrong_answer())
    }

    /// −1 is no square modulo a safe prime, so exactly one of M and −M is.
    fn square(&self, payload: &[u8]) -> Vec<u8> {
        let mut m = vec![0; self.group.element_bytes()];
        self.propose(1, payload, &mut m);
        match self.group.is_square(&m) {
            true => m,
            false => self.group.encode(&(self.group.modulus() - BigUint::from_bytes_be(&m))),
        }
    }

    /// Fills in a compressed encoding that was all zeros.
    fn propose(&self, counter: u16, payload: &[u8], candidate: &mut [u8]) {
        let start = match self.encoding {
            Some(Encoding::Rfc8032 | Encoding::Rfc9496) => {
                (candidate[0], candidate[31]) = ((counter << 1) as u8, (counter >> 7) as u8);
                1
            }
            // Modulo p the first counter always serves.
            encoding => {
                let start = candidate.len() - payload.len();
                candidate[0] = if encoding.is_some() { 2 } else { 0 };
                candidate[start - 1] = counter as u8;
                start
            }
        };
        candidate[start..][..payload.len()].copy_from_slice(payload);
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

fn wrong_answer() -> Error {
    proofmill_kernels::Error::WrongAnswer("the search for a member gave a wrong one, or none".to_owned()).into()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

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

                // Every payload takes the same number of decodings.
                let secretly = |payload: &[u8], worker: &Worker| {
                    let kernels = worker.kernels(&named(name).unwrap()).unwrap();
                    let before = kernels.spent();
                    (embedding.embed_secret(payload, worker).unwrap().reveal(), kernels.spent() - before)
                };
                let each =
                    |_, worker: &Worker| Ok(Vec::from_iter(payloads.chunks(capacity).map(|it| secretly(it, worker))));
                if name != "ed25519" {
                    let found = machine.divide(1, 0, Method::Exact, each).unwrap().remove(0).value;
                    let (found, spent): (Vec<Vec<u8>>, HashSet<u64>) = found.into_iter().unzip();
                    assert_eq!((found.concat(), spent.len()), (members, 1), "{name}");
                }

                let parts = machine.divide(1, 0, Method::Exact, |_, worker| embedding.derive(&payloads, worker));
                let derived = parts.unwrap().remove(0).value;
                assert!(derived.chunks(group.element_bytes()).all(|member| group.contains(member)), "{name}");
                assert_eq!(HashSet::<&[u8]>::from_iter(derived.chunks(group.element_bytes())).len(), 9);
            }
        }
    }

    #[test]
    fn sparse_groups_are_refused() {
        for name in ["bls12-381-g1", "electionguard-1.0", "electionguard-2.0"] {
            assert!(Embedding::new(&named(name).unwrap()).is_err());
        }
    }
}
