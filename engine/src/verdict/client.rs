//! A client: it enrols, and then sends one submission for each round that it takes part in.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use proofmill_kernels::expansion::{xor, xor_if};
use proofmill_kernels::secret::{Randomness, SecretBytes};
use rusqlite::Connection;

use super::enrolment::Clients;
use super::frame::Post;
use super::hybrid::TRACE_HEAD_BYTES;
use super::message::{HEADER_BYTES, Header, Kind, Round, Signed, bit, number};
use super::policy::Policy;
use super::prover::matches;
use super::roster::Roster;
use super::setup::Setup;
use super::state::{self, Identity, once, said};
use super::tools::Tools;
use super::{Party, Role, Step};
use crate::job::Session;
use crate::{Error, Result};

pub struct Client {
    database: Connection,
    identity: Identity,
    started: Option<Started>,
}

struct Started {
    setup: Arc<Setup>,
    secrets: Clients,
    /// For each slot, 1 if it is this client's.
    owner: SecretBytes,
}

fn refuse<T>(why: impl Into<String>) -> Step<T> {
    Err(Error::Usage(why.into()).into())
}

impl Client {
    /// The client whose state is at `path`, or a new one.
    pub fn open(path: Option<&Path>, policy: Policy, index: u32) -> Result<Self> {
        let database = state::connect(path)?;
        Ok(Self { identity: Identity::establish(&database, policy, Party::client(index))?, database, started: None })
    }

    pub fn key(&self, session: &Session) -> Step<Vec<u8>> {
        self.identity.public_key(session, &self.database)
    }

    fn secrets(&self, session: &Session, tools: &Tools, roster: &Roster) -> Step<Clients> {
        self.identity.join(session, &self.database, roster, &[])?;
        let (first, [keys, pseudonyms]) =
            (self.identity.party.index, ["key", "pseudonym"].map(|it| self.identity.secret(tools, it)));
        Ok(Clients { first, pairs: roster.secrets_of_clients(tools, first, &keys)?, keys, pseudonyms })
    }

    pub fn enrol(&self, session: &Session, roster: &Roster) -> Step<Vec<u8>> {
        let tools = &Tools::new(session, &self.identity.rules)?;
        let secrets = self.secrets(session, tools, roster)?;
        once(&self.database, "enrolment", 0, &[], || {
            Ok(roster.enrol(tools, &secrets, &mut Randomness::system())?.remove(0))
        })
    }

    fn disclosure(&self, tools: &Tools, roster: &Roster, server: u32) -> Step<Vec<u8>> {
        let body = roster.disclose(tools, (self.identity.party, &self.identity.secret(tools, "key")), server)?;
        self.identity.say(tools, &roster.digest, (Kind::Disclosure, Round::default()), &body)
    }

    /// Publishes its secret with a server, to show that its commitment is right. That server may be the only honest
    /// one, so this is refused once the client has started, and the client cannot start afterwards.
    pub fn disclose(&self, session: &Session, roster: &Roster, server: u32) -> Step<Vec<u8>> {
        self.identity.join(session, &self.database, roster, &[])?;
        if server as usize >= roster.count(Role::Server) {
            return refuse(format!("the roster has no {}", Party::server(server)));
        } else if said(&self.database, "set-up", 0)?.is_some() {
            return refuse("a client that has started discloses no secret, which would open its submissions");
        }
        once(&self.database, "disclosure", 0, &[], || Ok(Vec::new()))?;
        self.disclosure(&Tools::new(session, &self.identity.rules)?, roster, server)
    }

    /// Returns its slot, which is as secret as its key.
    pub fn start(&mut self, session: &Session, setup: Arc<Setup>) -> Step<usize> {
        let tools = Tools::new(session, &self.identity.rules)?;
        let secrets = self.secrets(session, &tools, &setup.roster)?;
        if said(&self.database, "disclosure", 0)?.is_some() {
            return refuse("this client has disclosed a secret, and needs a new key in a new session");
        }
        let pseudonym = SecretBytes::from(tools.multiples(&tools.rules.group.generator(), &secrets.pseudonyms)?);
        let owner = matches(&setup.pseudonyms, pseudonym.expose());
        let sum = |(slot, count), (&bit, index)| (slot + usize::from(bit) * index, count + usize::from(bit));
        let (slot, 1) = owner.expose().iter().zip(0usize..).fold((0, 0), sum) else {
            return refuse(format!("{} has not enrolled in this set-up", self.identity.party));
        };
        once(&self.database, "set-up", 0, &setup.digest, || Ok(Vec::new()))?;
        drop(tools);
        self.started = Some(Started { setup, secrets, owner });
        Ok(slot)
    }

    fn started(&self) -> Step<&Started> {
        self.started.as_ref().map_or_else(|| refuse("the client has not been started with its set-up"), Ok)
    }

    /// **Owner Create** for its own slot if there is a message, and **Cover Create** for all others. A round without
    /// its slot gets covers only, since a client that stayed away would show where its slot is not.
    pub fn submit(&self, session: &Session, round: Round, message: Option<&[u8]>) -> Step<Vec<u8>> {
        self.post(session, round, &message.map_or(Post::Idle, |message| Post::Message(message.to_vec())))
    }

    /// Two submissions to one round would differ only in their sender's slot, so there is no second.
    fn post(&self, session: &Session, round: Round, post: &Post) -> Step<Vec<u8>> {
        let (Started { setup, secrets, owner }, tools) = (self.started()?, &Tools::new(session, &self.identity.rules)?);
        let round = setup.complete(round)?;
        let (slots, speaks) = (setup.slots(round)?, u8::from(*post != Post::Idle));
        let owner = SecretBytes::from(Vec::from_iter(owner.expose()[round.slots()].iter().map(|bit| bit & speaks)));
        let input = self.identity.keyed("post", &[&round.encode()[..], &post.encode()].concat());
        once(&self.database, "submission", round.number, &input, || {
            let draft = slots.submission(tools, secrets, (owner.expose(), post), &mut Randomness::system())?;
            self.identity.sign(tools, &setup.digest, draft)
        })
    }

    /// For a drill: a signed submission that spoils every slot.
    pub fn jam(&self, session: &Session, round: Round) -> Step<Vec<u8>> {
        let (Started { setup, secrets, .. }, tools) = (self.started()?, &Tools::new(session, &self.identity.rules)?);
        let slots = setup.slots(setup.complete(round)?)?;
        once(&self.database, "submission", round.number, &slots.round.encode(), || {
            let (count, randomness) = (slots.round.count as usize, &mut Randomness::system());
            let mut draft = slots.submission(tools, secrets, (&vec![0; count], &Post::Idle), randomness)?;
            slots.jam(tools, &mut draft, 0..count, randomness)?;
            self.identity.sign(tools, &setup.digest, draft)
        })
    }

    /// Its submission to a verifiable round that follows a spoilt XOR round: an accusation if its slot is in both and
    /// has a bit that it sent clear and that came out set, and otherwise a cover.
    pub fn accuse(&self, session: &Session, round: Round, outcomes: &[&[u8]]) -> Step<Vec<u8>> {
        let (Started { setup, secrets, owner }, tools) = (self.started()?, &Tools::new(session, &self.identity.rules)?);
        let (round, spoilt) = (setup.complete(round)?, setup.read(session, outcomes)?);
        if round.xor || !spoilt.round.xor {
            return refuse("an accusation is about an XOR round, and is sent in a verifiable one");
        }
        let mut sent = setup.slots(spoilt.round)?.pad(tools, secrets.joined_pairs().expose())?;
        let own = said(&self.database, "submission", spoilt.round.number)?.map(|(_, submission)| submission);
        let own = own.filter(|own| Header::parse(own).is_some_and(|header| header.round == spoilt.round));
        match (own, spoilt.clients.binary_search(&secrets.first)) {
            // A post that was left out must not show in the choice of the bit.
            (_, Err(_)) => sent.expose_mut().fill(0),
            (Some(own), Ok(_)) => xor(sent.expose_mut(), &own[HEADER_BYTES..]),
            (None, Ok(_)) => return self.post(session, round, &Post::Idle),
        }
        sent.expose_mut().iter_mut().zip(&spoilt.plaintext).for_each(|(sent, found)| *sent = found & !*sent);
        let mut witnesses = SecretBytes::zeros(tools.rules.slot_bytes(true));
        for (flipped, slot) in sent.expose().chunks(witnesses.expose().len()).zip(spoilt.round.slots()) {
            xor_if(owner.expose()[slot] & u8::from(round.slots().contains(&slot)), witnesses.expose_mut(), flipped);
        }
        let witness = witnesses.expose().iter().zip(0..).filter(|(byte, _)| **byte != 0).last();
        let accusation = |(byte, at): (&u8, u32)| Post::Accusation {
            round: spoilt.round.number,
            bit: 8 * at + byte.leading_zeros(),
        };
        self.post(session, round, &witness.map_or(Post::Idle, accusation))
    }

    /// From an XOR round's outcomes and traces, a disclosure for each server that lies about its pad with this client.
    /// Such a server is not the honest one, so nothing is lost.
    pub fn rebut(&self, session: &Session, messages: &[&[u8]]) -> Step<Vec<Vec<u8>>> {
        let (Started { setup, secrets, .. }, tools) = (self.started()?, &Tools::new(session, &self.identity.rules)?);
        let messages = setup.receive(tools, messages)?;
        let (slots, outcomes) = setup.gather(&messages, Kind::Outcome)?;
        let (was_present, mut liars) =
            (slots.read(tools, &outcomes)?.clients.contains(&secrets.first), BTreeSet::new());
        for Signed { header, body, .. } in slots.own_traces(&messages)?.into_iter().filter(|_| was_present) {
            let right = slots.pad_bits(tools, secrets.pairs[header.sender as usize].expose(), number(body))?[0];
            if right != bit(&body[TRACE_HEAD_BYTES..], secrets.first as usize) {
                liars.insert(header.sender);
            }
        }
        liars.into_iter().map(|server| self.disclosure(tools, &setup.roster, server)).collect()
    }
}
