//! The steps in which a server takes the others' messages and gives its own.

use proofmill_kernels::secret::{Randomness, SecretBytes};
use rusqlite::Connection;

use super::agreement::{self, Agreement};
use super::construction::Slots;
use super::enrolment::Enrolled;
use super::frame::Post;
use super::message::{HEADER_BYTES, Header, Kind, Round, Signed};
use super::policy::Construction;
use super::roster::Roster;
use super::screening::{Refusal, Ruling};
use super::server::Reply;
use super::setup::Setup;
use super::shuffling::Shuffling;
use super::state::{Identity, once, said};
use super::tools::Tools;
use super::{Fault, Halt, Party, Role, Step, halt_on, hash, inbox, slices};
use crate::job::Session;
use crate::{Error, Result};

/// A server that has joined a roster, for the length of a step.
pub struct Seat<'a> {
    pub session: &'a Session,
    pub database: &'a Connection,
    pub identity: &'a Identity,
    pub roster: &'a Roster,
    pub pairs: &'a SecretBytes,
    pub tools: Tools<'a>,
}

pub fn too_early(what: &str) -> Halt {
    Halt::Missing(format!("the server has no {what} yet"))
}

impl Seat<'_> {
    fn index(&self) -> u32 {
        self.identity.party.index
    }

    fn say_in_set_up(&self, kind: Kind, body: &[u8]) -> Step<Vec<u8>> {
        self.identity.say(&self.tools, &self.roster.digest, (kind, Round::default()), body)
    }

    /// The enrolled clients whose commitment for this server is false.
    fn liars(&self, enrolled: &Enrolled) -> Result<Vec<u32>> {
        if !self.roster.rules.is(Construction::Hashing) {
            return Ok(Vec::new());
        }
        let right = self.tools.multiples(&self.roster.base, &self.tools.scalars(self.pairs.expose()))?;
        let is_false = |&i: &u32| {
            enrolled.commitment(self.roster, i, self.index()) != Some(self.roster.rules.at(&right, i as usize))
        };
        Ok(enrolled.clients.iter().copied().filter(is_false).collect())
    }

    fn false_commitment(&self, client: u32) -> Fault {
        Party::client(client).fault(format!("its commitment for {} is false", self.identity.party))
    }

    /// A complaint about each of them. Their secrets are published only because they have signed a lie.
    pub fn complain(&self, messages: &[Signed]) -> Step<Reply> {
        let enrolled = self.roster.enrolled(&self.tools, messages)?;
        let (liars, key) = (self.liars(&enrolled)?, self.identity.secret(&self.tools, "key"));
        let complaint = |&client: &u32| {
            let mut body = self.roster.disclose(&self.tools, (self.identity.party, &key), client)?;
            body.extend(enrolled.digest(client).expect("a liar has enrolled"));
            self.say_in_set_up(Kind::Complaint, &body)
        };
        let messages = liars.iter().map(complaint).collect::<Step<_>>()?;
        Ok(Reply { messages, named: liars.into_iter().map(|client| self.false_commitment(client)).collect() })
    }

    /// Checks its own commitments and the earlier shuffles, and shuffles once: whoever got two different lists through
    /// the servers could compare them.
    pub fn shuffle(&self, messages: &[Signed]) -> Step<Vec<u8>> {
        let enrolled = self.roster.admit(&self.tools, messages)?;
        halt_on(self.liars(&enrolled)?.into_iter().map(|client| self.false_commitment(client)))?;
        let shuffling = Shuffling::new(self.session, &self.tools, self.roster, enrolled.clients.len())?;
        let pile = self.roster.follow(&shuffling, &enrolled.pile, messages, self.index() as usize)?;
        once(self.database, "shuffle", 0, &pile.digest, || {
            let body = shuffling.create(&pile, &mut Randomness::system())?.0;
            // A fault in the prover or its device could otherwise publish a trace of the permutation.
            let header = Header { kind: Kind::Shuffle, sender: self.index(), round: Round::default() };
            if let Err(halt) = shuffling.verify(&pile, &Signed { header, body: &body, digest: pile.digest }) {
                halt.into_faults()?;
                return Err(Error::Internal("the shuffle failed its own check, and was not released".to_owned()).into());
            }
            self.say_in_set_up(Kind::Shuffle, &body)
        })
    }

    /// Its share of the opening, once every shuffle holds. Its own is among them, since it has its signature.
    pub fn open_slots(&self, messages: &[Signed]) -> Step<Vec<u8>> {
        let enrolled = self.roster.admit(&self.tools, messages)?;
        let shuffling = Shuffling::new(self.session, &self.tools, self.roster, enrolled.clients.len())?;
        let pile = self.roster.follow(&shuffling, &enrolled.pile, messages, self.roster.count(Role::Server))?;
        once(self.database, "opening", 0, &pile.digest, || {
            let (generator, key) = (self.roster.rules.group.generator(), self.identity.secret(&self.tools, "key"));
            let body = self.roster.opening(&generator, &pile).create(
                &self.tools,
                self.index(),
                &key,
                &mut Randomness::system(),
            )?;
            self.say_in_set_up(Kind::Opening, &body)
        })
    }

    fn add_up(&self, slots: &Slots, agreement: &Agreement, places: Vec<u32>) -> Step<(Vec<u8>, Vec<Ruling>)> {
        let stored = inbox::submissions(self.database, slots.round.number, agreement)?;
        slots.add_up(self.session, &self.tools, agreement, &slices(&stored), places)
    }

    /// The set that is in every proposal, if it is large enough.
    fn agree<'s>(&self, setup: &'s Setup, messages: &[Signed]) -> Step<(Slots<'s>, Agreement)> {
        let (slots, proposals) = setup.gather(messages, Kind::Proposal)?;
        let agreement = slots.agree(&proposals)?;
        slots.check_minimum(agreement.entries.len()).map(|()| (slots, agreement))
    }

    fn create(&self, slots: &Slots, agreement: &Agreement) -> Step<Vec<u8>> {
        let needs_sum = slots.rules.is(Construction::ElGamal) && !slots.round.xor;
        let sum = if needs_sum { self.add_up(slots, agreement, Vec::new())?.0 } else { Vec::new() };
        let (layer, key) = (slots.layer(&self.tools, agreement, &sum)?, self.identity.secret(&self.tools, "key"));
        let secrets = (self.index(), &key, self.pairs);
        Ok(slots.server_create(&self.tools, (agreement, &layer), secrets, &mut Randomness::system())?)
    }

    /// In an XOR round, what comes before the answer.
    pub fn pledge(&self, setup: &Setup, messages: &[Signed]) -> Step<Vec<u8>> {
        let (slots, agreement) = self.agree(setup, messages)?;
        if !slots.round.xor {
            return Err(Error::Usage("only an XOR round has pledges".to_owned()).into());
        }
        once(self.database, "pledge", slots.round.number, &agreement.digest, || {
            let body = slots.pledge(&agreement, self.index(), &self.create(&slots, &agreement)?);
            self.identity.say(&self.tools, &setup.digest, (Kind::Pledge, slots.round), &body)
        })
    }

    /// Answers for two sets would differ by the pads of the clients that only one has, so there is no second.
    pub fn answer(&self, setup: &Setup, messages: &[Signed]) -> Step<Vec<u8>> {
        let (slots, agreement) = self.agree(setup, messages)?;
        once(self.database, "answer", slots.round.number, &agreement::encode(&agreement.entries), || {
            let mut body = self.create(&slots, &agreement)?;
            if slots.round.xor {
                let pledges = setup.gather(messages, Kind::Pledge)?.1;
                let read = |pledge: &Signed| pledge.after(&agreement.digest).map(|_| pledge.body.to_vec());
                body = slots.xor_answer(&agreement, &pledges.iter().map(read).collect::<Step<Vec<_>>>()?, &body);
            }
            self.identity.say(&self.tools, &setup.digest, (Kind::Answer, slots.round), &body)
        })
    }

    /// The set for which it has answered.
    fn agreement(&self, slots: &Slots) -> Step<Agreement> {
        let stored =
            said(self.database, "answer", slots.round.number)?.and_then(|(input, _)| agreement::decode(&input));
        Ok(slots.agreement(stored.ok_or_else(|| too_early(&format!("answer in round {}", slots.round.number)))?))
    }

    /// Verifies the answers, reveals, and signs. After a spoilt round a lazy server verifies the clients' proofs.
    pub fn sign(&self, setup: &Setup, messages: &[Signed]) -> Step<Reply> {
        let slots = setup.gather(messages, Kind::Answer)?.0;
        let (agreement, round) = (self.agreement(&slots)?, slots.round);
        let plaintext =
            slots.open(&self.tools, &agreement, &self.add_up(&slots, &agreement, Vec::new())?.0, messages)?;
        let body = slots.outcome(&agreement, &plaintext);
        let mut reply = Reply::from(once(self.database, "outcome", round.number, &hash("outcome", &[&body]), || {
            self.identity.say(&self.tools, &setup.digest, (Kind::Outcome, round), &body)
        })?);
        if slots.rules.policy.lazy && !round.xor && slots.posts(&self.tools, &plaintext)?.contains(&Post::Spoilt) {
            let rulings =
                setup.verify(self.session, &slices(&inbox::submissions(self.database, round.number, &agreement)?))?;
            let fault = |Ruling { client, refusal, .. }| Some(Party::client(client?).fault(Refusal::reason(refusal?)));
            reply.named.extend(rulings.into_iter().filter_map(fault));
        }
        Ok(reply)
    }

    /// A trace for each accusation in a verifiable round's outcomes that is about a set bit of its own slot. Any other
    /// bit might be one that the owner set, and tracing that would name the owner.
    pub fn trace(&self, setup: &Setup, messages: &[Signed]) -> Step<Reply> {
        let (slots, outcomes) = setup.gather(messages, Kind::Outcome)?;
        let mut reply = Reply::default();
        for (post, slot) in slots.read(&self.tools, &outcomes)?.posts.into_iter().zip(slots.round.slots()) {
            let Post::Accusation { round, bit } = post else { continue };
            let Some((_, own)) = said(self.database, "outcome", round)? else { continue };
            let spoilt = setup.slots(Header::parse(&own).map_or_default(|header| header.round))?;
            let body = &own[HEADER_BYTES..own.len() - spoilt.rules.signature_bytes()];
            if let Some(place) = spoilt.accused(&body[spoilt.plaintext_start()..], slot, bit) {
                let body = spoilt.trace(
                    &self.tools,
                    &self.agreement(&spoilt)?,
                    self.pairs.expose(),
                    [place, slots.round.number],
                )?;
                reply.messages.push(self.identity.say(
                    &self.tools,
                    &setup.digest,
                    (Kind::Trace, spoilt.round),
                    &body,
                )?);
            }
        }
        Ok(reply)
    }

    /// Names the disruptors of an XOR round, from its answers, its traces and the clients' rebuttals.
    pub fn judge(&self, setup: &Setup, messages: &[Signed]) -> Step<Reply> {
        let slots = setup.gather(messages, Kind::Answer)?.0;
        if !slots.round.xor {
            return Err(Error::Usage("only an XOR round has disruptors to judge".to_owned()).into());
        }
        let (agreement, places) =
            (self.agreement(&slots)?, slots.traces(messages)?.iter().map(|trace| trace.place).collect());
        let rulings = self.add_up(&slots, &agreement, places)?.1;
        let rebuttals = Vec::from_iter(messages.iter().copied().filter(|it| it.header.kind == Kind::Disclosure));
        let (disclosed, mut named) = self.roster.disclosed(&self.tools, &rebuttals)?;
        named.extend(slots.disruptors(&self.tools, &agreement, &rulings, (messages, &disclosed))?);
        Ok(Reply { messages: Vec::new(), named })
    }
}
