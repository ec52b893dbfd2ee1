//! What a party computes for itself. That is on the processor, so no secret leaves the process.

use std::sync::{Arc, LazyLock};

use proofmill_kernels::cpu::Isa;
use proofmill_kernels::secret::{Randomness, SecretBase, SecretBytes, Secrets};
use proofmill_kernels::{Kernels, Layout, Row};
use rayon::prelude::*;

use super::batch::{self, Flaw};
use super::claim::{CHALLENGE_BYTES, Claim, Known, challenge};
use super::policy::{Construction, Rules, Space};
use super::{Hash, message, target};
use crate::Result;
use crate::embedding::Embedding;
use crate::job::{Device, Session, Worker};
use crate::statement::Method;
use crate::transcript::expand;

/// For a session whose shards go elsewhere.
static DRIVER: LazyLock<Device> = LazyLock::new(|| Device::cpu(Isa::best(), Arc::default()));

pub struct Tools<'a> {
    pub rules: &'a Rules,
    pub worker: Worker<'a>,
    kernels: Arc<Kernels>,
}

impl<'a> Tools<'a> {
    pub fn new(session: &'a Session, rules: &'a Rules) -> Result<Self> {
        let cpu = session.machine().and_then(|machine| machine.devices().next()).unwrap_or(&DRIVER);
        Self::on(cpu, if session.options().exact { Method::Exact } else { Method::Batched }, rules)
    }

    pub fn on(cpu: &'a Device, method: Method, rules: &'a Rules) -> Result<Self> {
        Ok(Self { rules, worker: cpu.worker(method), kernels: cpu.kernels(&rules.group)? })
    }

    pub fn judge(&self, known: &Known, claims: &[Claim]) -> Result<Vec<Option<Flaw>>> {
        Ok(batch::judge(&self.worker, self.rules, known, &Vec::from_iter(claims))?.flaws)
    }

    /// So many members of the keys' group for each seed, whose logarithms no one knows.
    pub fn derive(&self, seeds: &[Hash], count: usize) -> Result<Vec<u8>> {
        if self.rules.is(Construction::Pairing) {
            return Ok(seeds.iter().flat_map(|seed| target::derive(seed, count)).collect());
        }
        let mut uniform = vec![0; seeds.len() * count * self.rules.capacity];
        uniform.par_chunks_mut(count * self.rules.capacity).zip(seeds).for_each(|(bytes, seed)| expand(seed, bytes));
        Embedding::new(&self.rules.group)?.derive(&uniform, &self.worker)
    }

    /// Sums of members of the keys' group. Each list has the rows of one sum.
    pub fn sums<L: Iterator<Item = usize>>(&self, column: &[u8], lists: impl Iterator<Item = L>) -> Result<Vec<u8>> {
        let layout = Layout::from_iter(lists.map(|rows| rows.map(|row| Row::new(0, row))));
        Ok(self.kernels.encode(&self.kernels.products(&[&self.kernels.decode(column)?.0], &layout)?)?)
    }

    /// The sum, place by place, of at least one vector of members.
    pub fn add_vectors(&self, space: Space, vectors: &[&[u8]]) -> Result<Vec<u8>> {
        let length = vectors[0].len() / self.rules.width(space);
        match space {
            Space::Target => Ok(target::multiply(vectors)),
            Space::Keys => self
                .sums(&vectors.concat(), (0..length).map(|place| (0..vectors.len()).map(move |k| k * length + place))),
        }
    }

    /// [`Kernels::secret_powers`], in either space.
    pub fn powers(
        &self,
        space: Space,
        factors: Option<&[u8]>,
        terms: &[(SecretBase, &Secrets)],
    ) -> Result<SecretBytes> {
        match space {
            Space::Keys => Ok(self.kernels.secret_powers(factors, terms)?),
            Space::Target => Ok(target::powers(factors, terms)),
        }
    }

    /// x·base for each row, which is public from now on.
    pub fn multiples(&self, base: &[u8], x: &Secrets) -> Result<Vec<u8>> {
        Ok(self.kernels.secret_powers(None, &[(SecretBase::Fixed(base), x)])?.reveal())
    }

    /// Σ x_l·base_l, for public bases.
    pub fn combination(&self, space: Space, bases: &[u8], x: &Secrets) -> Result<Vec<u8>> {
        if space == Space::Keys {
            return Ok(self.kernels.secret_multi_powers(bases, x)?.reveal());
        }
        let powers = target::powers(None, &[(SecretBase::Rows(bases), x)]);
        Ok(target::multiply(&Vec::from_iter(powers.expose().chunks(self.rules.width(space)))))
    }

    pub fn draw(&self, rows: usize, randomness: &mut Randomness) -> Secrets {
        Secrets::random(&self.rules.ring, rows, randomness)
    }

    /// The residue that each secret seed stands for. It is drawn with 128 bits to spare.
    pub fn scalars(&self, seeds: &[u8]) -> Secrets {
        let width = self.rules.scalar_bytes + 16;
        let mut wide = SecretBytes::zeros(seeds.len() / size_of::<Hash>() * width);
        wide.expose_mut().chunks_mut(width).zip(seeds.as_chunks().0).for_each(|(bytes, seed)| expand(seed, bytes));
        Secrets::from_be_bytes(&self.rules.ring, wide.expose(), width)
    }

    pub fn challenges(&self, challenges: &[[u8; CHALLENGE_BYTES]]) -> Secrets {
        Secrets::from_be_bytes(&self.rules.ring, challenges.as_flattened(), CHALLENGE_BYTES)
    }

    /// k + c·x, as it is sent.
    pub fn responses(&self, k: &Secrets, c: &Secrets, x: &Secrets) -> Vec<u8> {
        c.mul(x).add(k).to_be_bytes(self.rules.scalar_bytes).reveal()
    }

    /// For each statement, the proof that [`Claim::knowledge`] reads.
    pub fn prove_knowledge(
        &self,
        statements: &[Hash],
        x: &Secrets,
        randomness: &mut Randomness,
    ) -> Result<Vec<Vec<u8>>> {
        let k = self.draw(statements.len(), randomness);
        let commitments = self.multiples(&self.rules.group.generator(), &k)?;
        let commitments = commitments.chunks(self.rules.key_bytes);
        let c =
            Vec::from_iter(statements.iter().zip(commitments.clone()).map(|(statement, t)| challenge(statement, t)));
        let s = self.responses(&k, &self.challenges(&c), x);
        Ok(commitments.zip(s.chunks(self.rules.scalar_bytes)).map(|(t, s)| [t, s].concat()).collect())
    }

    /// The proof that [`Claim::equality`] reads, for P_1 and P_2 = Σ weights_l·bases_l.
    pub fn prove_equality(
        &self,
        statement: &Hash,
        (x, first): (&Secrets, &[u8]),
        (space, bases, weights): (Space, &[u8], &Secrets),
        randomness: &mut Randomness,
    ) -> Result<Vec<u8>> {
        let k = self.draw(1, randomness);
        let commitments = [self.multiples(first, &k)?, self.combination(space, bases, &weights.mul(&k))?].concat();
        let s = self.responses(&k, &self.challenges(&[challenge(statement, &commitments)]), x);
        Ok([commitments, s].concat())
    }

    /// Signs each draft with its row's key.
    pub fn seal(
        &self,
        scope: &Hash,
        drafts: &mut [Vec<u8>],
        keys: &Secrets,
        randomness: &mut Randomness,
    ) -> Result<()> {
        let digests = Vec::from_par_iter(drafts.par_iter().map(|draft| message::digest(scope, draft)));
        let signatures = self.prove_knowledge(&digests, keys, randomness)?;
        drafts.iter_mut().zip(signatures).for_each(|(draft, signature)| draft.extend(signature));
        Ok(())
    }
}
