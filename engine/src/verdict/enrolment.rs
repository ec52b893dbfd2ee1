//! A client's first message: its pseudonym Y under the servers' joint key, as U = x·G and W = Y + x·B; in the hashing
//! construction each R_ij; and a proof that it knows x, without which it could have another's pseudonym opened.

use proofmill_kernels::secret::{Randomness, SecretBase, SecretBytes, Secrets};
use rayon::prelude::*;

use super::claim::{Claim, Known};
use super::message::{Header, Kind, Round, Signed, of_kind};
use super::policy::{Construction, Space};
use super::roster::Roster;
use super::shuffling::Pile;
use super::tools::Tools;
use super::{Halt, Hash, Role, Step, halt_on, hash};
use crate::Result;

/// The secrets of neighbours on the roster: of one real client, or of a test record's many.
pub struct Clients {
    pub first: u32,
    /// The a_i and the y.
    pub keys: Secrets,
    pub pseudonyms: Secrets,
    /// [`Roster::secrets_of_clients`].
    pub pairs: Vec<SecretBytes>,
}

impl Clients {
    /// One client's secret with each server.
    pub fn joined_pairs(&self) -> SecretBytes {
        Vec::from_iter(self.pairs.iter().map(SecretBytes::expose)).concat().into()
    }
}

/// The clients that have enrolled, in order. The others on the roster take no part.
pub struct Enrolled {
    pub clients: Vec<u32>,
    /// Of their enrolments.
    digests: Vec<Hash>,
    /// For each of them the R_ij of every server, if the construction has any.
    pub commitments: Vec<u8>,
    pub pile: Pile,
}

impl Roster {
    /// The elements of an enrolment.
    fn enrolment_length(&self) -> usize {
        2 + if self.rules.is(Construction::Hashing) { self.count(Role::Server) } else { 0 }
    }

    fn enrolment_statement(&self, client: u32, elements: &[u8]) -> Hash {
        hash("enrolment", &[&self.digest, &client.to_be_bytes(), elements])
    }

    pub(super) fn enrol(&self, tools: &Tools, clients: &Clients, randomness: &mut Randomness) -> Result<Vec<Vec<u8>>> {
        let (generator, x) = (self.rules.group.generator(), tools.draw(clients.keys.rows(), randomness));
        let hidden = [(SecretBase::Fixed(&generator), &clients.pseudonyms), (SecretBase::Fixed(&self.joint), &x)];
        let mut columns = vec![tools.multiples(&generator, &x)?, tools.powers(Space::Keys, None, &hidden)?.reveal()];
        for secrets in &clients.pairs[..self.enrolment_length() - 2] {
            columns.push(tools.multiples(&self.base, &tools.scalars(secrets.expose()))?);
        }
        let row = |row| Vec::from_iter(columns.iter().map(|column| self.rules.at(column, row))).concat();
        let rows = Vec::from_iter((clients.first..).zip((0..x.rows()).map(row)));
        let statements =
            Vec::from_iter(rows.iter().map(|(client, elements)| self.enrolment_statement(*client, elements)));
        let draft = |((sender, elements), proof): (&(u32, Vec<u8>), Vec<u8>)| {
            Header { kind: Kind::Enrolment, sender: *sender, round: Round::default() }
                .draft(&self.rules, &[elements, &proof])
        };
        let mut drafts =
            Vec::from_iter(rows.iter().zip(tools.prove_knowledge(&statements, &x, randomness)?).map(draft));
        tools.seal(&self.digest, &mut drafts, &clients.keys, randomness).map(|()| drafts)
    }

    pub(super) fn enrolled(&self, tools: &Tools, messages: &[Signed]) -> Step<Enrolled> {
        let (rules, messages) = (&self.rules, of_kind(messages, Kind::Enrolment)?);
        let (width, length) = (rules.key_bytes, self.enrolment_length() * rules.key_bytes);
        let claim = |message: &Signed| {
            let mut claim = Claim::new(rules);
            claim.is_malformed = message.body.len() != length + rules.signature_bytes();
            if !claim.is_malformed {
                let (elements, proof) = message.body.split_at(length);
                let u = claim.add(Space::Keys, elements).part(0, 1);
                claim.knowledge(&self.enrolment_statement(message.header.sender, elements), u, proof);
            }
            claim
        };
        let flaws = tools.judge(&Known::new(rules), &Vec::from_par_iter(messages.par_iter().map(claim)))?;
        let judged = messages.iter().zip(flaws);
        halt_on(judged.filter_map(|(message, flaw)| flaw.map(|_| message.fault("is malformed or has a false proof"))))?;

        let column = |bytes: std::ops::Range<usize>| {
            Vec::from_iter(messages.iter().map(|message| &message.body[bytes.clone()])).concat()
        };
        let digests = Vec::from_iter(messages.iter().map(|message| message.digest));
        let digest = hash("enrolments", &[&self.digest, digests.as_flattened()]);
        Ok(Enrolled {
            clients: messages.iter().map(|message| message.header.sender).collect(),
            digests,
            commitments: column(2 * width..length),
            pile: Pile { digest, columns: [column(0..width), column(width..2 * width)] },
        })
    }
}

impl Enrolled {
    /// R_ij, if the client has enrolled and the construction has any.
    pub fn commitment(&self, roster: &Roster, client: u32, server: u32) -> Option<&[u8]> {
        let row = self.clients.binary_search(&client).ok()? * roster.count(Role::Server) + server as usize;
        self.commitments.chunks(roster.rules.key_bytes).nth(row)
    }

    /// That of the client's enrolment, if it has enrolled.
    pub fn digest(&self, client: u32) -> Option<Hash> {
        Some(self.digests[self.clients.binary_search(&client).ok()?])
    }

    /// A pseudonym hides only among the others.
    pub fn check_minimum(&self, roster: &Roster) -> Step<()> {
        match (self.clients.len(), roster.rules.policy.minimum as usize) {
            (count, minimum) if count < minimum => {
                Err(Halt::Missing(format!("{count} clients have enrolled, and the policy's minimum is {minimum}")))
            }
            _ => Ok(()),
        }
    }
}
