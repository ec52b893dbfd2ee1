//! From a roster to slots: the clients enrol, each server shuffles their pseudonyms in turn, and all open the result.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::construction::Slots;
use super::enrolment::Enrolled;
use super::message::{Kind, Round, Signed, from_servers};
use super::policy::{Construction, Space};
use super::roster::Roster;
use super::shuffling::{Pile, Shuffling};
use super::strip::Strip;
use super::tools::Tools;
use super::{Hash, Role, Step, halt_on, hash};
use crate::job::Session;
use crate::{Error, Result};

const MAX_SUBMISSION_BYTES: usize = 64 << 20;
/// The generators of so many rounds are kept.
const KEPT_ROUNDS: usize = 4;

type Generators = Arc<Vec<u8>>;

/// A session whose set-up has been verified.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub roster: Roster,
    pub digest: Hash,
    /// The clients that have enrolled, in order.
    pub clients: Vec<u32>,
    /// In the hashing construction, R_i for each of them.
    #[serde(with = "serde_bytes")]
    pub(super) commitments: Vec<u8>,
    /// Each slot's Y.
    #[serde(with = "serde_bytes")]
    pub(super) pseudonyms: Vec<u8>,
    /// [`Enrolled::commitments`], which a worker does not need.
    #[serde(skip)]
    pub(super) pair_commitments: Vec<u8>,
    #[serde(skip)]
    generators: Arc<Mutex<VecDeque<(Round, Generators)>>>,
}

impl Roster {
    /// Checks the enrolments, and settles what complaints and disclosures there are.
    pub(super) fn admit(&self, tools: &Tools, messages: &[Signed]) -> Step<Enrolled> {
        let enrolled = self.enrolled(tools, messages)?;
        let is_quarrel = |message: &Signed| matches!(message.header.kind, Kind::Complaint | Kind::Disclosure);
        let (disclosed, faults) =
            self.disclosed(tools, &Vec::from_iter(messages.iter().copied().filter(is_quarrel)))?;
        halt_on(faults)?;
        self.settle(tools, &disclosed, &enrolled)?;
        enrolled.check_minimum(self).map(|()| enrolled)
    }

    /// The pile after the shuffles of the first so many servers.
    pub(super) fn follow(
        &self,
        shuffling: &Shuffling,
        start: &Pile,
        messages: &[Signed],
        servers: usize,
    ) -> Step<Pile> {
        let start = Pile { digest: start.digest, columns: start.columns.clone() };
        from_servers(messages, Kind::Shuffle, servers)?
            .iter()
            .try_fold(start, |pile, step| shuffling.verify(&pile, step))
    }

    pub(super) fn opening<'a>(&self, generator: &'a [u8], pile: &'a Pile) -> Strip<'a> {
        Strip { subject: pile.digest, base: generator, space: Space::Keys, vector: &pile.columns[0] }
    }
}

impl Setup {
    /// Verifies the enrolments, the shuffles and the openings.
    pub fn new(session: &Session, roster: &Roster, messages: &[&[u8]]) -> Step<Self> {
        let tools = &Tools::new(session, &roster.rules)?;
        let messages = roster.receive(tools, None, messages)?;
        let enrolled = roster.admit(tools, &messages)?;
        let shuffling = Shuffling::new(session, tools, roster, enrolled.clients.len())?;
        let pile = roster.follow(&shuffling, &enrolled.pile, &messages, roster.count(Role::Server))?;
        Self::opened(tools, roster, enrolled, &pile, &messages)
    }

    pub(super) fn opened(
        tools: &Tools,
        roster: &Roster,
        enrolled: Enrolled,
        pile: &Pile,
        messages: &[Signed],
    ) -> Step<Self> {
        let (rules, servers, generator) = (&roster.rules, roster.count(Role::Server), roster.rules.group.generator());
        let openings = from_servers(messages, Kind::Opening, servers)?;
        let mut vectors = roster.opening(&generator, pile).verify(tools, &roster.servers, &openings)?;
        vectors.push(&pile.columns[1]);
        // Everyone knows the logarithm of the identity, so whoever enrolled it gets no slot.
        let (opened, identity) = (tools.add_vectors(Space::Keys, &vectors)?, rules.group.identity());
        let pseudonyms = Vec::from_iter(opened.chunks(rules.key_bytes).filter(|&y| y != identity)).concat();
        let rows = if rules.is(Construction::Hashing) { enrolled.clients.len() } else { 0 };
        Ok(Self {
            roster: roster.clone(),
            digest: hash("setup", &[&pile.digest, &pseudonyms]),
            clients: enrolled.clients,
            commitments: tools.sums(&enrolled.commitments, (0..rows).map(|row| row * servers..(row + 1) * servers))?,
            pseudonyms,
            pair_commitments: enrolled.commitments,
            generators: Arc::default(),
        })
    }

    pub fn slot_count(&self) -> usize {
        self.pseudonyms.len() / self.roster.rules.key_bytes
    }

    /// Why the session cannot have such a round.
    pub(super) fn flaw(&self, round: Round) -> Option<Cow<'static, str>> {
        let rules = &self.roster.rules;
        match () {
            () if round.number == 0 => Some("rounds count from 1".into()),
            () if round.xor && !rules.policy.hybrid => Some("only a hybrid policy allows XOR rounds".into()),
            () if round.count == 0 || round.slots().end > self.slot_count() => Some(
                format!("a round has at least one of the session's {} slots, and no other", self.slot_count()).into(),
            ),
            () if rules.submission_bytes(round) > MAX_SUBMISSION_BYTES => {
                Some(format!("a submission has at most {} MiB: choose fewer slots", MAX_SUBMISSION_BYTES >> 20).into())
            }
            () => None,
        }
    }

    fn check(&self, round: Round) -> Result<Round> {
        self.flaw(round).map_or(Ok(round), |flaw| Err(Error::Usage(flaw.into_owned())))
    }

    /// The round that a caller means: one with no count of slots has all from its first on.
    pub(super) fn complete(&self, round: Round) -> Result<Round> {
        let rest = (self.slot_count() as u32).saturating_sub(round.first);
        self.check(Round { count: if round.count == 0 { rest } else { round.count }, ..round })
    }

    pub(super) fn slots(&self, round: Round) -> Result<Slots<'_>> {
        let context = hash("round", &[&self.digest, &self.check(round)?.encode()]);
        Ok(Slots { setup: self, rules: &self.roster.rules, round, context })
    }
}

impl Slots<'_> {
    /// The g_l of each slot in turn. They cost as much as a submission, so nothing smaller may ask for them.
    pub fn generators(&self, tools: &Tools) -> Result<Generators> {
        // The lock is not held while deriving: this thread may meanwhile be given work that needs it.
        let cache = || self.setup.generators.lock().expect("nothing panics under the lock");
        if let Some((_, generators)) = cache().iter().find(|(kept, _)| *kept == self.round) {
            return Ok(Arc::clone(generators));
        }
        let (generators, mut cache) = (Arc::new(self.derive_generators(tools)?), cache());
        cache.retain(|(kept, _)| *kept != self.round);
        cache.push_front((self.round, Arc::clone(&generators)));
        cache.truncate(KEPT_ROUNDS);
        Ok(generators)
    }
}
