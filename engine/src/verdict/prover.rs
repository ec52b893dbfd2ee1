//! Cover Create and Owner Create. They are the same computation, in which a secret bit o says who owns the slot.
//!
//! With k, e and v uniform, x the logarithm that a cover knows, and m̄ the fold of the message:
//!
//! ```text
//! T_1 = k·P_1        T_2 = k·P_2 − o·e·m̄        T_3 = v·G − (1 − o)·e·Y
//! c_1 = o·e + (1 − o)·(c − e)        s_1 = k + c_1·x        s_2 = v + o·(c − c_1)·y
//! ```
//!
//! So a cover simulates the branch of Y, and the owner that of the ciphertext, each with the challenge e.

use std::ops::Range;

use proofmill_kernels::expansion::{xor, xor_if};
use proofmill_kernels::secret::{Randomness, SecretBase, SecretBytes, Secrets};
use rayon::prelude::*;

use super::claim::{WEIGHT_BYTES, challenge};
use super::construction::Slots;
use super::enrolment::Clients;
use super::frame::Post;
use super::message::{HEADER_BYTES, Header, Kind};
use super::policy::{Construction, Space};
use super::target;
use super::tools::Tools;
use crate::Result;
use crate::embedding::Embedding;
use crate::transcript::expand;

/// Ciphertexts to be made together: one client's for some slots, or some clients' for one slot. At most one is an owner's.
pub struct Order<'a> {
    pub clients: &'a Clients,
    /// Among those of the round.
    pub slots: Range<usize>,
    /// For each ciphertext, 1 if it is the owner's, and else 0.
    pub owner: &'a [u8],
    /// The owner's plaintext, or else any.
    pub plaintext: &'a [u8],
}

/// By ciphertext, side by side: the C_l, the R_l, and the proof.
pub type Made = [Vec<u8>; 3];

/// A column of identities, but for the owner's row.
fn at_owner(owner: &[u8], identity: &[u8], element: &[u8]) -> SecretBytes {
    let (mut column, mut change) =
        (SecretBytes::from(identity.repeat(owner.len())), SecretBytes::from(element.to_vec()));
    xor(change.expose_mut(), identity);
    column.expose_mut().chunks_mut(identity.len()).zip(owner).for_each(|(row, &bit)| xor_if(bit, row, change.expose()));
    column
}

/// The rows of columns, one after another.
fn interleave(rows: usize, columns: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(columns.iter().map(Vec::len).sum());
    for row in 0..rows {
        columns.iter().for_each(|column| bytes.extend(&column[row * (column.len() / rows)..][..column.len() / rows]));
    }
    bytes
}

/// 1 for each element of the column that is this one, and else 0, in constant time.
pub fn matches(column: &[u8], element: &[u8]) -> SecretBytes {
    let is_equal = |other: &[u8]| u8::from(aws_lc_rs::constant_time::verify_slices_are_equal(other, element).is_ok());
    Vec::from_iter(column.chunks(element.len()).map(is_equal)).into()
}

impl Slots<'_> {
    /// The draft of one client's submission. `owner` has a 1 for the slot in which it posts, if there is one.
    pub fn submission(
        &self,
        tools: &Tools,
        client: &Clients,
        (owner, post): (&[u8], &Post),
        randomness: &mut Randomness,
    ) -> Result<Vec<u8>> {
        let header = Header { kind: Kind::Submission, sender: client.first, round: self.round };
        let plaintext = self.frame(tools, post, &client.pseudonyms, randomness)?;
        if self.round.xor {
            let mut body = self.pad(tools, client.joined_pairs().expose())?;
            let slots = body.expose_mut().chunks_mut(plaintext.expose().len());
            slots.zip(owner).for_each(|(slot, &bit)| xor_if(bit, slot, plaintext.expose()));
            return Ok(header.draft(self.rules, &[body.expose()]));
        }
        let order = Order { clients: client, slots: 0..owner.len(), owner, plaintext: plaintext.expose() };
        Ok(header.draft(self.rules, &self.client_create(tools, &order, randomness)?.each_ref().map(Vec::as_slice)))
    }

    /// Spoils some of a draft's slots: each element is added to itself, or in an XOR round each byte is drawn anew.
    pub fn jam(&self, tools: &Tools, draft: &mut [u8], slots: Range<usize>, randomness: &mut Randomness) -> Result<()> {
        let (rules, space) = (self.rules, self.rules.space());
        let bytes = if self.round.xor { rules.slot_bytes(true) } else { rules.length() * rules.width(space) };
        let part = &mut draft[HEADER_BYTES..][slots.start * bytes..slots.end * bytes];
        let noise = if self.round.xor {
            randomness.bytes(part.len()).reveal()
        } else {
            tools.add_vectors(space, &[part, part])?
        };
        part.copy_from_slice(&noise);
        Ok(())
    }

    pub fn client_create(&self, tools: &Tools, order: &Order, randomness: &mut Randomness) -> Result<Made> {
        let (rules, roster, Order { clients, slots, owner, .. }) = (self.rules, &self.setup.roster, order);
        let (space, length, rows, ring) = (rules.space(), rules.length(), owner.len(), &rules.ring);
        let (width, identity, generator) = (rules.width(space), rules.identity(space), rules.group.generator());
        // A base pays for its table if many clients share it.
        let is_shared = slots.len() == 1 && rows > 1;
        let base = |column| if is_shared { SecretBase::Fixed(column) } else { SecretBase::Rows(column) };
        let message = match space {
            Space::Keys => Embedding::new(&rules.group)?.embed_secret(order.plaintext, &tools.worker)?,
            Space::Target => target::embed(order.plaintext),
        };
        let message = Vec::from_iter(message.expose().chunks(width));

        let (is_elgamal, all) = (rules.is(Construction::ElGamal), self.generators(tools)?);
        let generators =
            Vec::from_iter((0..length).filter(|_| !is_elgamal).map(|l| {
                Vec::from_iter(slots.clone().map(|slot| &all[(slot * length + l) * width..][..width])).concat()
            }));
        let fresh = Vec::from_iter((0..length).filter(|_| is_elgamal).map(|_| tools.draw(rows, randomness)));
        let (mut x, p_1) = match rules.policy.construction {
            Construction::Hashing => {
                let each = clients.pairs.iter().map(|secrets| tools.scalars(secrets.expose()));
                (each.reduce(|sum, r| sum.add(&r)).expect("there is a server"), &roster.base)
            }
            _ => (clients.keys.clone(), &generator),
        };
        let hide = |l: usize| {
            let pad =
                if is_elgamal { (SecretBase::Fixed(&roster.joint), &fresh[l]) } else { (base(&generators[l]), &x) };
            Ok(tools.powers(space, Some(at_owner(owner, &identity, message[l]).expose()), &[pad])?.reveal())
        };
        let ciphertexts = interleave(rows, &(0..length).into_par_iter().map(hide).collect::<Result<Vec<_>>>()?);
        let randomizers = fresh.par_iter().map(|r| tools.multiples(&generator, r)).collect::<Result<Vec<_>>>()?;
        let randomizers = interleave(rows, &randomizers);

        let statement = |row: usize| {
            let (client, slot) = if slots.len() == 1 { (row as u32, 0) } else { (0, row) };
            let own = |column: &[u8]| row * (column.len() / rows)..(row + 1) * (column.len() / rows);
            let slot = self.round.first as usize + slots.start + slot;
            self.statement(
                clients.first + client,
                slot,
                &ciphertexts[own(&ciphertexts)],
                &randomizers[own(&randomizers)],
            )
        };
        let statements = Vec::from_iter((0..rows).map(statement));
        let mut weights = vec![[0; WEIGHT_BYTES]; rows * length];
        weights
            .chunks_mut(length)
            .zip(&statements)
            .for_each(|(own, statement)| expand(statement, own.as_flattened_mut()));
        let weights = Vec::from_iter((0..length).map(|l| {
            Secrets::from_be_bytes(
                ring,
                Vec::from_iter(weights[l..].iter().step_by(length).copied()).as_flattened(),
                WEIGHT_BYTES,
            )
        }));
        if let Some(folded) = fresh.iter().zip(&weights).map(|(r, w)| r.mul(w)).reduce(|sum, term| sum.add(&term)) {
            x = folded;
        }

        let [k, e, v, k_0] = [rows; 4].map(|rows| tools.draw(rows, randomness));
        let o = Secrets::from_be_bytes(ring, owner, 1);
        let (if_owner, if_cover) = (o.mul(&e), e.sub(&o.mul(&e)));
        let shifts = Vec::from_iter(weights.iter().map(|w| if_owner.dot(w).neg()));
        let shift =
            tools.powers(space, None, &Vec::from_iter(message.iter().map(|m| SecretBase::Rows(m)).zip(&shifts)))?;
        let spread = Vec::from_iter(weights.iter().take(generators.len()).map(|w| w.mul(&k)));
        let p_2 = match is_elgamal {
            true => vec![(SecretBase::Fixed(&roster.joint), &k)],
            false => generators.iter().map(|column| base(column)).zip(&spread).collect(),
        };
        let y = &self.pseudonyms()[slots.start * rules.key_bytes..slots.end * rules.key_bytes];
        let mut commitments = vec![
            tools.multiples(p_1, &k)?,
            tools.powers(space, Some(at_owner(owner, &identity, shift.expose()).expose()), &p_2)?.reveal(),
            tools
                .powers(Space::Keys, None, &[(SecretBase::Fixed(&generator), &v), (base(y), &if_cover.neg())])?
                .reveal(),
        ];
        commitments.extend(is_elgamal.then(|| tools.multiples(&generator, &k_0)).transpose()?);
        let commitments = interleave(rows, &commitments);

        let own = commitments.chunks(rules.commitment_bytes());
        let c =
            tools.challenges(&Vec::from_iter(statements.iter().zip(own).map(|(statement, t)| challenge(statement, t))));
        let c_1 = c.sub(&o.mul(&c)).add(&if_owner).sub(&if_cover);
        let mut proofs = vec![
            commitments,
            c_1.to_be_bytes(rules.scalar_bytes).reveal(),
            tools.responses(&k, &c_1, &x),
            tools.responses(&v, &o.mul(&c.sub(&c_1)), &clients.pseudonyms),
        ];
        proofs.extend(is_elgamal.then(|| tools.responses(&k_0, &c, &x)));
        Ok([ciphertexts, randomizers, interleave(rows, &proofs)])
    }
}
