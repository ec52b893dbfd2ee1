//! The members of a session, and whether a message is from one of them.

use std::collections::HashSet;

use proofmill_formats::mix::Hex;
use proofmill_kernels::secret::{Randomness, Secrets};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Known};
use super::message::{self, HEADER_BYTES, Header, Kind, Round, Signed};
use super::policy::{Policy, Rules, Space};
use super::tools::Tools;
use super::{Fault, Hash, Party, Role, Step, halt_on, hash};
use crate::job::Session;
use crate::{Error, Result};

pub const MAX_CLIENTS: usize = 100_000;
pub const MAX_SERVERS: usize = 64;
/// In a roster's JSON.
pub const MAX_VALUES: usize = 2 * MAX_CLIENTS;

/// A roster as it is published. Each key is followed by its proof.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub policy: Policy,
    pub servers: Vec<Hex>,
    pub clients: Vec<Hex>,
}

/// Its keys are distinct members other than the identity, and each holder knows its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Roster {
    pub rules: Rules,
    pub digest: Hash,
    /// The B_j, the A_i, and B = Σ B_j.
    #[serde(with = "serde_bytes")]
    pub(super) servers: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub(super) clients: Vec<u8>,
    pub(super) joint: Vec<u8>,
    /// Ĝ.
    pub(super) base: Vec<u8>,
}

fn key_statement(rules: &Rules, party: Party, key: &[u8]) -> Hash {
    hash("key", &[&rules.digest, &[party.role as u8], &party.index.to_be_bytes(), key])
}

/// The public keys of neighbours on the roster, each with its proof.
pub(super) fn publish(tools: &Tools, first: Party, keys: &Secrets, randomness: &mut Randomness) -> Result<Vec<Hex>> {
    let publics = tools.multiples(&tools.rules.group.generator(), keys)?;
    let publics = publics.chunks(tools.rules.key_bytes);
    let statement = |(key, index)| key_statement(tools.rules, Party { index, ..first }, key);
    let statements = Vec::from_iter(publics.clone().zip(first.index..).map(statement));
    let proofs = tools.prove_knowledge(&statements, keys, randomness)?;
    Ok(publics.zip(proofs).map(|(key, proof)| Hex([key, &proof].concat())).collect())
}

pub(super) fn check_size(rules: &Rules, servers: usize, clients: usize) -> Result<()> {
    if (1..=MAX_SERVERS).contains(&servers) && (rules.policy.minimum as usize..=MAX_CLIENTS).contains(&clients) {
        return Ok(());
    }
    let minimum = rules.policy.minimum;
    Err(Error::Usage(format!(
        "a roster has 1 to {MAX_SERVERS} servers, and from its minimum of {minimum} to {MAX_CLIENTS} clients"
    )))
}

impl Roster {
    pub fn new(session: &Session, document: &Document) -> Step<Self> {
        let rules = Rules::try_from(document.policy.clone())?;
        check_size(&rules, document.servers.len(), document.clients.len())?;
        let (tools, width, identity) = (Tools::new(session, &rules)?, rules.key_bytes, rules.group.identity());
        let servers = (0..).map(Party::server).zip(&document.servers);
        let entries = Vec::from_iter(servers.chain((0..).map(Party::client).zip(&document.clients)));
        let is_cut = |(_, entry): &&(Party, &Hex)| entry.0.len() != width + rules.signature_bytes();
        halt_on(entries.iter().filter(is_cut).map(|(party, _)| party.fault("its key has the wrong length")))?;

        let claim = |&(party, Hex(entry)): &(Party, &Hex)| {
            let (mut claim, (key, proof)) = (Claim::new(&rules), entry.split_at(width));
            let own = claim.add(Space::Keys, key);
            claim.knowledge(&key_statement(&rules, party, key), own, proof);
            claim
        };
        let flaws = tools.judge(&Known::new(&rules), &Vec::from_par_iter(entries.par_iter().map(claim)))?;
        let mut seen = HashSet::new();
        halt_on(entries.iter().zip(flaws).filter_map(|((party, Hex(entry)), flaw)| match &entry[..width] {
            _ if flaw.is_some() => Some(party.fault("the proof of its key does not hold")),
            key if key == identity => Some(party.fault("its key is the identity")),
            key => (!seen.insert(key)).then(|| party.fault("its key is another's too")),
        }))?;

        let column = |entries: &[Hex]| Vec::from_iter(entries.iter().map(|entry| &entry.0[..width])).concat();
        let (servers, clients) = (column(&document.servers), column(&document.clients));
        let joint = tools.sums(&servers, std::iter::once(0..document.servers.len()))?;
        let cancel = |j: usize| Party::server(j as u32).fault("the servers' keys add up to the identity");
        halt_on((0..document.servers.len()).filter(|_| joint == identity).map(cancel))?;
        let (digest, base) =
            (hash("roster", &[&rules.digest, &servers, &clients]), tools.derive(&[hash("base", &[])], 1)?);
        drop(tools);
        Ok(Self { rules, digest, servers, clients, joint, base })
    }

    pub fn count(&self, role: Role) -> usize {
        self.keys(role).len() / self.rules.key_bytes
    }

    pub(super) fn keys(&self, role: Role) -> &[u8] {
        if role == Role::Server { &self.servers } else { &self.clients }
    }

    pub(super) fn key(&self, party: Party) -> Option<&[u8]> {
        self.keys(party.role).chunks(self.rules.key_bytes).nth(party.index as usize)
    }

    /// The messages whose signatures hold, and what is wrong with the others. Those of a round need the digest of the
    /// `setup`. Submissions have a stage of their own.
    pub(super) fn authenticate<'m>(
        &self,
        tools: &Tools,
        setup: Option<&Hash>,
        messages: &[&'m [u8]],
    ) -> Result<(Vec<Signed<'m>>, Vec<Fault>)> {
        let read = |(index, message): (usize, &&'m [u8])| {
            let unreadable = || Error::Column(format!("message {index} is not one of Verdict's, or is not whole"));
            let header = Header::parse(message).ok_or_else(unreadable)?;
            let (draft, signature) = message::unseal(&self.rules, message).ok_or_else(unreadable)?;
            let scope = match header.kind {
                Kind::Submission => {
                    return Err(Error::Column(format!("message {index} is a submission, which has no place here")));
                }
                kind if kind.is_of_a_round() => setup,
                _ => (header.round == Round::default()).then_some(&self.digest),
            };
            let (mut claim, digest) = (Claim::new(&self.rules), message::digest(scope.unwrap_or(&[0; 32]), draft));
            match scope.and(self.key(header.party())).map(|key| claim.add(Space::Keys, key)) {
                Some(key) => claim.knowledge(&digest, key, signature),
                None => claim.is_malformed = true,
            }
            Ok((Signed { header, body: &draft[HEADER_BYTES..], digest }, claim))
        };
        let read: Vec<_> = messages.par_iter().enumerate().map(read).collect::<Result<_>>()?;
        let (candidates, claims): (Vec<Signed>, Vec<Claim>) = read.into_iter().unzip();
        let (mut signed, mut faults) = (Vec::new(), Vec::new());
        for (message, flaw) in candidates.into_iter().zip(tools.judge(&Known::new(&self.rules), &claims)?) {
            let forged =
                || format!("a {} in its name is not signed by it, or has no place here", message.header.kind.name());
            match flaw {
                None => signed.push(message),
                Some(_) => faults.push(message.header.party().fault(forged())),
            }
        }
        Ok((signed, faults))
    }

    /// The same for a party, which takes no step on messages that are not all authentic.
    pub(super) fn receive<'m>(
        &self,
        tools: &Tools,
        setup: Option<&Hash>,
        messages: &[&'m [u8]],
    ) -> Step<Vec<Signed<'m>>> {
        let (signed, faults) = self.authenticate(tools, setup, messages)?;
        halt_on(faults).map(|()| signed)
    }
}
