//! Verdict's six methods, for the slots of one round and in any construction. Cover Create and Owner Create are in
//! [`super::prover`], as one method in constant time; the other four are here.
//!
//! | | C_l − m_l | the client knows x with | a server strips | with the logarithm of |
//! |---|---|---|---|---|
//! | hashing | r_i·g_l | R_i = x·Ĝ, C̄ = x·ḡ | g_l | Σ_(i∈I) R_ij to Ĝ |
//! | ElGamal | r_l·B, beside R_l = r_l·G | R̄ = x·G, C̄ = x·B | Σ_(i∈I) R_il | B_j to G |
//! | pairing | a_i·g_l, for g_l = e(B, τ_l) | A_i = x·G, C̄ = x·ḡ | e(Σ_(i∈I) A_i, τ_l) | B_j to G |
//!
//! Or else the client knows the logarithm of the slot's Y. An ElGamal client proves that it knows the logarithm of R̄ in
//! either case: an owner who copied another's R_l would have the servers decrypt that client's ciphertext.

use proofmill_kernels::expansion::xor;
use proofmill_kernels::secret::{Randomness, SecretBytes, Secrets};
use rayon::prelude::*;

use super::agreement::Agreement;
use super::claim::{Claim, Known, Run, challenge, take};
use super::message::{Round, Signed};
use super::policy::{Construction, Rules, Space};
use super::setup::Setup;
use super::strip::Strip;
use super::tools::Tools;
use super::{Hash, Party, Role, Step, hash, target};
use crate::Result;
use crate::embedding::Embedding;

pub struct Slots<'a> {
    pub setup: &'a Setup,
    pub rules: &'a Rules,
    pub round: Round,
    /// It fixes the policy, the roster, the set-up and the round.
    pub context: Hash,
}

/// Where a batch has what all submissions to a round share.
#[derive(Clone, Copy)]
pub struct Shared {
    base: Run,
    joint: Run,
    generators: Run,
    pseudonyms: Run,
}

impl Rules {
    /// 1, or with the R_l 2.
    pub(super) fn vectors(&self) -> usize {
        1 + usize::from(self.is(Construction::ElGamal))
    }

    /// Of T_1, T_2, T_3, and for ElGamal T_0.
    pub(super) fn commitment_bytes(&self) -> usize {
        (1 + self.vectors()) * self.key_bytes + self.width(self.space())
    }

    /// Of those with c_1, s_1, s_2, and for ElGamal s_0.
    pub(super) fn proof_bytes(&self) -> usize {
        self.commitment_bytes() + (2 + self.vectors()) * self.scalar_bytes
    }

    /// Of the body: all slots' C, for ElGamal all their R, and then each slot's proof.
    pub(super) fn submission_bytes(&self, round: Round) -> usize {
        let verifiable = self.vectors() * self.length() * self.width(self.space()) + self.proof_bytes();
        round.count as usize * if round.xor { self.slot_bytes(true) } else { verifiable }
    }
}

impl Slots<'_> {
    fn seeds(&self) -> Vec<Hash> {
        self.round.slots().map(|slot| hash("generators", &[&self.context, &(slot as u32).to_be_bytes()])).collect()
    }

    pub fn derive_generators(&self, tools: &Tools) -> Result<Vec<u8>> {
        match self.rules.policy.construction {
            _ if self.round.xor => Ok(Vec::new()),
            Construction::Hashing => tools.derive(&self.seeds(), self.rules.length()),
            Construction::ElGamal => Ok(Vec::new()),
            Construction::Pairing => Ok(target::pairings(&self.setup.roster.joint, &self.seeds(), self.rules.length())),
        }
    }

    /// The Y of the round's slots.
    pub fn pseudonyms(&self) -> &[u8] {
        let (slots, width) = (self.round.slots(), self.rules.key_bytes);
        &self.setup.pseudonyms[slots.start * width..slots.end * width]
    }

    /// The hash of a client's statement, from which its weights and its challenge come.
    pub fn statement(&self, client: u32, slot: usize, ciphertext: &[u8], randomizers: &[u8]) -> Hash {
        hash("client", &[&self.context, &client.to_be_bytes(), &(slot as u32).to_be_bytes(), ciphertext, randomizers])
    }

    pub fn share(&self, known: &mut Known, generators: &[u8]) -> Shared {
        let (roster, generators) = (&self.setup.roster, known.add(self.rules, self.rules.space(), generators));
        let [base, joint, pseudonyms] = [&roster.base[..], &roster.joint, self.pseudonyms()]
            .map(|members| known.add(self.rules, Space::Keys, members));
        Shared { base, joint, generators, pseudonyms }
    }

    /// **Client Verify**, as a claim whose first elements are the ciphertexts, and whose first equation is the
    /// signature. The body has its length, and the client has enrolled. Without `proofs`, the signature is the only
    /// equation.
    pub fn client_verify(
        &self,
        shared: Shared,
        (client, mut body): (u32, &[u8]),
        (digest, signature): (&Hash, &[u8]),
        proofs: bool,
    ) -> Claim<'_> {
        let (rules, space, length) = (self.rules, self.rules.space(), self.rules.length());
        let (slots, mut claim) = (if self.round.xor { 0 } else { self.round.count as usize }, Claim::new(rules));
        let (vector_bytes, has_randomizers) = (length * rules.width(space), rules.is(Construction::ElGamal));
        claim.reserve(1 + slots * (2 + rules.vectors()), body.len().min(slots << 12) + 3 * rules.key_bytes);
        let randomizer_bytes = if has_randomizers { vector_bytes } else { 0 };
        let vectors = [vector_bytes, randomizer_bytes].map(|bytes| take(&mut body, slots * bytes));
        let [ciphertexts, randomizers] = vectors.map(|elements| claim.add(space, elements));
        let key = claim.add(Space::Keys, self.setup.roster.key(Party::client(client)).expect("it has enrolled"));
        claim.knowledge(digest, key, signature);
        if !proofs {
            for _ in 0..slots {
                [Space::Keys, space].into_iter().for_each(|space| _ = claim.take(space, 1, &mut body));
                claim.take(Space::Keys, rules.vectors(), &mut body);
                (0..2 + rules.vectors()).for_each(|_| _ = claim.scalar(take(&mut body, rules.scalar_bytes)));
            }
            return claim;
        }
        let (p_1, v_1) = match (rules.policy.construction, self.setup.clients.binary_search(&client)) {
            (Construction::Hashing, Ok(row)) => {
                (shared.base, claim.add(Space::Keys, rules.at(&self.setup.commitments, row)))
            }
            _ => (Known::GENERATOR, key),
        };
        for (index, slot) in self.round.slots().enumerate().take(slots) {
            let own = |vector: usize, bytes: usize| &vectors[vector][index * bytes..][..bytes];
            let statement = self.statement(client, slot, own(0, vector_bytes), own(1, randomizer_bytes));
            let weights = claim.weights(&statement, length);
            let fold = |run: Run| run.part(index, length).folded(weights);
            let (v_1, p_2) =
                if has_randomizers { (fold(randomizers), shared.joint) } else { (v_1, fold(shared.generators)) };

            let c = claim.scalar(&challenge(&statement, &body[..rules.commitment_bytes()]));
            let [t_1, t_2, t_3] = [Space::Keys, space, Space::Keys].map(|space| claim.take(space, 1, &mut body));
            let t_0 = has_randomizers.then(|| claim.take(Space::Keys, 1, &mut body));
            let c_1 = claim.scalar(take(&mut body, rules.scalar_bytes));
            let (s_1, s_2, c_2) =
                (claim.take_response(&mut body), claim.take_response(&mut body), claim.minus(Some(c), c_1));
            claim.equation((s_1, p_1), t_1, (c_1, v_1));
            claim.equation((s_1, p_2), t_2, (c_1, fold(ciphertexts)));
            claim.equation((s_2, Known::GENERATOR), t_3, (c_2, shared.pseudonyms.part(index, 1)));
            if let Some(t_0) = t_0 {
                let s_0 = claim.take_response(&mut body);
                claim.equation((s_0, Known::GENERATOR), t_0, (c, v_1));
            }
        }
        claim
    }

    /// What every server strips, and the base of its public element. `sum` is that of the agreed submissions' vectors,
    /// of which only ElGamal needs any.
    pub fn layer(&self, tools: &Tools, agreement: &Agreement, sum: &[u8]) -> Result<Layer> {
        let (roster, generator) = (&self.setup.roster, self.rules.group.generator());
        let (base, vector) = match self.rules.policy.construction {
            _ if self.round.xor => Default::default(),
            Construction::Hashing => (roster.base.clone(), self.generators(tools)?.to_vec()),
            Construction::ElGamal => (generator, sum[sum.len() / 2..].to_vec()),
            Construction::Pairing => {
                let key = tools.sums(&roster.clients, std::iter::once(agreement.clients().map(|i| i as usize)))?;
                (generator, target::pairings(&key, &self.seeds(), self.rules.length()))
            }
        };
        Ok(Layer { base, vector })
    }

    fn strip<'l>(&self, agreement: &Agreement, layer: &'l Layer) -> Strip<'l> {
        Strip { subject: agreement.digest, base: &layer.base, space: self.rules.space(), vector: &layer.vector }
    }

    /// **Server Create**: the body of an answer, or in an XOR round its pads. `pairs` has the server's secret with every client.
    pub fn server_create(
        &self,
        tools: &Tools,
        (agreement, layer): (&Agreement, &Layer),
        (server, key, pairs): (u32, &Secrets, &SecretBytes),
        randomness: &mut Randomness,
    ) -> Result<Vec<u8>> {
        let (all, mut present) = (pairs.expose().as_chunks::<32>().0, SecretBytes::zeros(32 * agreement.entries.len()));
        let places = present.expose_mut().as_chunks_mut().0.iter_mut();
        places.zip(agreement.clients()).for_each(|(place, client)| *place = all[client as usize]);
        if self.round.xor {
            return Ok(self.pad(tools, present.expose())?.reveal());
        }
        let x = if self.rules.is(Construction::Hashing) { &tools.scalars(present.expose()).sum() } else { key };
        self.strip(agreement, layer).create(tools, server, x, randomness)
    }

    /// **Server Verify**, for an answer of each server in turn, in a verifiable round. Returns their ciphertexts.
    pub fn server_verify<'m>(
        &self,
        tools: &Tools,
        (agreement, layer): (&Agreement, &Layer),
        answers: &[Signed<'m>],
    ) -> Step<Vec<&'m [u8]>> {
        let (setup, servers) = (self.setup, self.setup.roster.count(Role::Server));

        let rows = Vec::from_iter(agreement.clients().filter_map(|client| setup.clients.binary_search(&client).ok()));
        let publics = match self.rules.is(Construction::Hashing) {
            true => &tools
                .sums(&setup.pair_commitments, (0..servers).map(|j| rows.iter().map(move |row| row * servers + j)))?,
            false => &setup.roster.servers,
        };
        self.strip(agreement, layer).verify(tools, publics, answers)
    }

    /// **Reveal**: each slot's plaintext. That of an idle slot is all zeros, and that of a slot with an element which
    /// holds no bytes is all ones.
    pub fn reveal(&self, tools: &Tools, sum: &[u8], servers: &[&[u8]]) -> Result<Vec<u8>> {
        let (rules, space, sum) = (self.rules, self.rules.space(), &sum[..servers[0].len()]);
        if self.round.xor {
            let mut plaintext = sum.to_vec();
            servers.iter().for_each(|pad| xor(&mut plaintext, pad));
            return Ok(plaintext);
        }
        let (elements, identity) = (tools.add_vectors(space, &[servers, &[sum]].concat())?, rules.identity(space));
        let embedding = (space == Space::Keys).then(|| Embedding::new(&rules.group)).transpose()?;
        let extract =
            |element: &[u8]| embedding.as_ref().map_or_else(|| target::extract(element), |it| it.extract(element));
        let plaintext = |slot: &[u8]| match slot.chunks(identity.len()).all(|element| element == identity) {
            true => vec![0; rules.slot_bytes(false)],
            false => match slot.chunks(identity.len()).map(extract).collect::<Option<Vec<_>>>() {
                Some(payloads) => payloads.concat(),
                None => vec![0xff; rules.slot_bytes(false)],
            },
        };
        Ok(Vec::from_par_iter(elements.par_chunks(rules.length() * identity.len()).map(plaintext)).concat())
    }
}

pub struct Layer {
    base: Vec<u8>,
    vector: Vec<u8>,
}
