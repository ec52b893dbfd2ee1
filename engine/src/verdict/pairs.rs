//! The secret that a client shares with a server, and how a quarrel about it is settled.
//!
//! Both can compute D = a_i·b_j·G. Either may publish it with a proof, and anyone can then compute what follows from
//! it: the commitment R_ij = r_ij·Ĝ of the hashing construction, and the pads of XOR rounds.

use proofmill_kernels::secret::{Randomness, SecretBase, SecretBytes, Secrets};

use super::claim::{Claim, Known};
use super::enrolment::Enrolled;
use super::message::{Signed, number};
use super::policy::{Construction, Space};
use super::roster::Roster;
use super::tools::Tools;
use super::{Fault, Hash, Party, Role, Step, halt_on, hash};
use crate::Result;

/// A pair's secret, after a proof that it is theirs.
pub struct Disclosed {
    pub by: Party,
    pub client: u32,
    pub server: u32,
    pub secret: Hash,
    /// The digest of the enrolment that a complaint is about.
    about: Option<Hash>,
}

impl Roster {
    /// 32 bytes for each D, given the client and the server of each.
    fn secrets(&self, shared: &[u8], pairs: impl Iterator<Item = (u32, u32)>) -> SecretBytes {
        let mut secrets = SecretBytes::zeros(shared.len() / self.rules.key_bytes * size_of::<Hash>());
        let places = secrets.expose_mut().as_chunks_mut().0.iter_mut();
        for ((place, shared), (i, j)) in places.zip(shared.chunks(self.rules.key_bytes)).zip(pairs) {
            *place = hash("pair", &[&self.digest, &i.to_be_bytes(), &j.to_be_bytes(), shared]);
        }
        secrets
    }

    /// For each server, its secrets with the clients from `first` on, whose keys these are.
    pub(super) fn secrets_of_clients(&self, tools: &Tools, first: u32, keys: &Secrets) -> Result<Vec<SecretBytes>> {
        let with = |(server, j): (&[u8], u32)| {
            let shared = tools.powers(Space::Keys, None, &[(SecretBase::Fixed(server), keys)])?;
            Ok(self.secrets(shared.expose(), (first..).map(|i| (i, j))))
        };
        self.servers.chunks(self.rules.key_bytes).zip(0..).map(with).collect()
    }

    /// A server's secrets with every client.
    pub(super) fn secrets_of_server(&self, tools: &Tools, server: u32, key: &Secrets) -> Result<SecretBytes> {
        let shared = tools.powers(Space::Keys, None, &[(SecretBase::Rows(&self.clients), key)])?;
        Ok(self.secrets(shared.expose(), (0..).map(|i| (i, server))))
    }

    /// The client and the server, and the statement that D is theirs.
    fn disclosure(&self, by: Party, other: u32, shared: &[u8]) -> ([Party; 2], Hash) {
        let (i, j) = if by.role == Role::Client { (by.index, other) } else { (other, by.index) };
        let statement =
            hash("disclosure", &[&self.digest, &[by.role as u8], &i.to_be_bytes(), &j.to_be_bytes(), shared]);
        ([Party::client(i), Party::server(j)], statement)
    }

    /// The body of a client's disclosure, and the start of a server's complaint: the other's index ‖ D ‖ T_1 ‖ T_2 ‖ s.
    pub(super) fn disclose(&self, tools: &Tools, (by, key): (Party, &Secrets), other: u32) -> Result<Vec<u8>> {
        let theirs = self.rules.at(if by.role == Role::Client { &self.servers } else { &self.clients }, other as usize);
        let shared = tools.powers(Space::Keys, None, &[(SecretBase::Rows(theirs), key)])?.reveal();
        let (statement, one) = (self.disclosure(by, other, &shared).1, Secrets::from_public(key.ring(), &1u8.into()));
        let (generator, randomness) = (self.rules.group.generator(), &mut Randomness::system());
        let proof = tools.prove_equality(&statement, (key, &generator), (Space::Keys, theirs, &one), randomness)?;
        Ok([&other.to_be_bytes()[..], &shared, &proof].concat())
    }

    /// Checks complaints and disclosures. Their senders are at fault for the false ones.
    pub(super) fn disclosed(&self, tools: &Tools, messages: &[Signed]) -> Result<(Vec<Disclosed>, Vec<Fault>)> {
        let (rules, width) = (&self.rules, self.rules.key_bytes);
        let read = |message: &Signed| {
            let (by, mut claim) = (message.header.party(), Claim::new(rules));
            let (body, about) = message.body.split_at_checked(4 + 2 * width + rules.signature_bytes())?;
            let about = if by.role == Role::Server {
                Some(about.try_into().ok()?)
            } else {
                about.is_empty().then_some(None)?
            };
            let (shared, proof) = body[4..].split_at(width);
            let ([client, server], statement) = self.disclosure(by, number(body), shared);
            let other = self.key(if by == client { server } else { client })?;
            let [own, other, both] = [self.key(by)?, other, shared].map(|element| claim.add(Space::Keys, element));
            claim.equality(&statement, [(Known::GENERATOR, own), (other, both)], false, proof);
            let secret =
                self.secrets(shared, std::iter::once((client.index, server.index))).reveal().try_into().ok()?;
            Some((Disclosed { by, client: client.index, server: server.index, secret, about }, claim))
        };
        let (mut found, mut claims, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for message in messages {
            match read(message) {
                Some((disclosed, claim)) => (found.push((message, disclosed)), claims.push(claim)).0,
                None => faults.push(message.fault("is malformed")),
            }
        }
        let mut proven = Vec::new();
        for ((message, disclosed), flaw) in found.into_iter().zip(tools.judge(&Known::new(rules), &claims)?) {
            match flaw {
                None => proven.push(disclosed),
                Some(_) => faults.push(message.fault("has a false proof")),
            }
        }
        Ok((proven, faults))
    }

    /// Who is at fault, given the R_ij that the clients published. A disclosure that agrees with its client's commitment
    /// accuses no one. A complaint that shows no false one accuses its server, unless it is about another enrolment.
    pub(super) fn settle(&self, tools: &Tools, disclosed: &[Disclosed], enrolled: &Enrolled) -> Step<()> {
        let mut faults = Vec::new();
        for &Disclosed { by, client, server, ref secret, about } in disclosed {
            let stated = enrolled.commitment(self, client, server).filter(|_| self.rules.is(Construction::Hashing));
            let right = tools.multiples(&self.base, &tools.scalars(secret))?;
            if stated.is_some_and(|stated| stated != right) {
                faults.push(
                    Party::client(client).fault(format!("its commitment for {} is false", Party::server(server))),
                );
            } else if about.is_some() && about == enrolled.digest(client) {
                faults.push(by.fault(format!("it complained of {} without cause", Party::client(client))));
            }
        }
        halt_on(faults)
    }
}
