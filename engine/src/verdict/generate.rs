//! Plays a whole session, with every party's key in one place: test data.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use proofmill_formats::mix::Hex;
use proofmill_kernels::secret::{Randomness, SecretBytes, Secrets};
use rand::RngExt;
use rayon::prelude::*;
use serde::Deserialize;

use super::construction::Slots;
use super::enrolment::Clients;
use super::frame::Post;
use super::message::{self, HEADER_BYTES, Header, Kind, Round};
use super::policy::{Construction, Policy, Rules};
use super::prover::{Made, Order, matches};
use super::record::Writer;
use super::roster::{self, Document, Roster};
use super::setup::Setup;
use super::shuffling::{Pile, Shuffling};
use super::state::{self, Identity};
use super::tools::Tools;
use super::{Halt, Hash, Party, Role, Server, Step, VERSION, agreement, slices};
use crate::job::{Monitor, Options, Session};
use crate::{Error, Recipe, Result};

/// A round is made in memory.
const MAX_ROUND_BYTES: usize = 4 << 30;
/// So many slots are made side by side, and then copied into the submissions.
const SLOTS_AT_ONCE: usize = 64;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    construction: Construction,
    servers: usize,
    slots: u32,
    bytes: u32,
    rounds: u32,
    lazy: bool,
    /// Where the first server's state goes, as it is before the first round.
    state: Option<PathBuf>,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            construction: Construction::default(),
            servers: 8,
            slots: 1,
            bytes: 140,
            rounds: 1,
            lazy: false,
            state: None,
        }
    }
}

/// Every party of a session.
struct Cast<'a> {
    session: &'a Session,
    tools: &'a Tools<'a>,
    roster: &'a Roster,
    clients: Clients,
    servers: Secrets,
    randomness: Randomness,
}

/// Writes the record to `out`, and returns the names of the clients that jam the first round.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let (shape, mut rng, count) = (recipe.shape::<Shape>()?, recipe.rng(), recipe.count as usize);
    let rules = Rules::try_from(Policy {
        version: VERSION.into(),
        nonce: Hex(rng.random::<Hash>().to_vec()),
        construction: shape.construction,
        group: shape.construction.groups()[recipe.group_among(shape.construction.groups())?].to_owned(),
        bytes: shape.bytes,
        minimum: (recipe.count - recipe.faults).clamp(1, 3) as u32,
        lazy: shape.lazy,
        hybrid: false,
    })?;
    roster::check_size(&rules, shape.servers, count)?;
    let round = Round { number: 1, xor: false, first: 0, count: shape.slots };
    let round_bytes = count.saturating_mul(HEADER_BYTES + rules.submission_bytes(round) + rules.signature_bytes());
    if !(1..=count).contains(&(shape.slots as usize)) || shape.rounds == 0 || round_bytes > MAX_ROUND_BYTES {
        return Err(Error::Usage(
            "there must be a round, of at most 4 GiB, with from 1 slot to one for each client".to_owned(),
        ));
    }
    let setup_bytes = count * (shape.servers + 1) * 7 * rules.signature_bytes();
    let mut writer = Writer::create(out, round_bytes * shape.rounds as usize + setup_bytes)?;
    let mut jammers = rand::seq::index::sample(&mut rng, count, recipe.faults as usize).into_vec();
    jammers.sort_unstable();

    let session = &Session::local(options.clone(), Arc::clone(monitor))?;
    let (tools, mut randomness) = (&Tools::new(session, &rules)?, Randomness::seeded(&mut rng));
    let mut play = || -> Step<()> {
        let [mut servers, keys, pseudonyms] =
            [shape.servers, count, count].map(|rows| tools.draw(rows, &mut randomness));
        if let Some(path) = &shape.state {
            let first = Identity::establish(&state::connect(Some(path))?, rules.policy.clone(), Party::server(0))?;
            servers = Secrets::concat([first.secret(tools, "key"), servers.slice(1..shape.servers)]);
        }
        let document = Document {
            policy: rules.policy.clone(),
            servers: roster::publish(tools, Party::server(0), &servers, &mut randomness)?,
            clients: roster::publish(tools, Party::client(0), &keys, &mut randomness)?,
        };
        writer.roster(&document)?;
        let roster = &Roster::new(session, &document)?;
        let clients = Clients { first: 0, pairs: roster.secrets_of_clients(tools, 0, &keys)?, keys, pseudonyms };
        let mut cast = Cast { session, tools, roster, clients, servers, randomness: randomness.fork() };
        let (setup, board) = cast.set_up()?;
        writer.add(&slices(&board))?;
        if let Some(path) = &shape.state {
            let mut server = Server::open(Some(path))?;
            server.join(session, &document)?;
            server.step(session, "start", &slices(&board))?;
        }
        (1..=shape.rounds).try_for_each(|number| {
            let slots = setup.slots(Round { number, ..round })?;
            cast.round(&slots, if number == 1 { &jammers } else { &[] }, &mut writer)
        })
    };
    play().or_else(|halt: Halt| {
        Err(Error::Internal(format!("a generated message is wrong: {:?}", halt.into_faults()?[0])))
    })?;
    writer.finish()?;
    Ok(jammers.into_iter().map(|client| Party::client(client as u32).to_string()).collect())
}

impl Cast<'_> {
    /// A message from each of the servers from `first` on.
    fn say(
        &mut self,
        scope: &Hash,
        (kind, round): (Kind, Round),
        first: usize,
        bodies: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        let draft = |(body, sender): (&Vec<u8>, u32)| Header { kind, sender, round }.draft(self.tools.rules, &[body]);
        let mut drafts = Vec::from_iter(bodies.iter().zip(first as u32..).map(draft));
        let keys = self.servers.slice(first..first + bodies.len());
        self.tools.seal(scope, &mut drafts, &keys, &mut self.randomness).map(|()| drafts)
    }

    /// With its messages.
    fn set_up(&mut self) -> Step<(Setup, Vec<Vec<u8>>)> {
        let (roster, tools, generator) = (self.roster, self.tools, self.roster.rules.group.generator());
        let mut messages = roster.enrol(tools, &self.clients, &mut self.randomness)?;
        let enrolled = roster.admit(tools, &roster.receive(tools, None, &slices(&messages))?)?;
        let shuffling = Shuffling::new(self.session, tools, roster, enrolled.clients.len())?;
        let mut pile = Pile { digest: enrolled.pile.digest, columns: enrolled.pile.columns.clone() };
        for server in 0..roster.count(Role::Server) {
            let (body, columns) = shuffling.create(&pile, &mut self.randomness)?;
            let message = self.say(&roster.digest, (Kind::Shuffle, Round::default()), server, &[body])?.remove(0);
            let digest = message::digest(&roster.digest, &message[..message.len() - roster.rules.signature_bytes()]);
            pile = Pile { digest, columns };
            messages.push(message);
        }
        let open = |j: usize| {
            roster.opening(&generator, &pile).create(
                tools,
                j as u32,
                &self.servers.slice(j..j + 1),
                &mut self.randomness,
            )
        };
        let bodies = (0..roster.count(Role::Server)).map(open).collect::<Result<Vec<_>>>()?;
        let openings = self.say(&roster.digest, (Kind::Opening, Round::default()), 0, &bodies)?;
        let setup = Setup::opened(tools, roster, enrolled, &pile, &roster.receive(tools, None, &slices(&openings))?)?;
        Ok((setup, [messages, openings].concat()))
    }

    /// Every client's draft, with a post in each slot.
    fn drafts(&mut self, slots: &Slots) -> Result<Vec<Vec<u8>>> {
        let (tools, rules, clients, round) = (self.tools, slots.rules, &self.clients, slots.round);
        let (count, total) = (clients.keys.rows(), round.count as usize);
        let (pseudonyms, empty) =
            (tools.multiples(&rules.group.generator(), &clients.pseudonyms)?, vec![0; rules.submission_bytes(round)]);
        let draft = |sender| Header { kind: Kind::Submission, sender, round }.draft(rules, &[&empty]);
        let mut drafts = Vec::from_par_iter((0..count as u32).into_par_iter().map(draft));
        let make = |(slot, mut randomness): (usize, Randomness)| {
            let owner = matches(&pseudonyms, rules.at(slots.pseudonyms(), slot));
            let y = Secrets::from_be_bytes(&rules.ring, owner.expose(), 1).dot(&clients.pseudonyms);
            let mut text = format!("post {} of round {}", slot + 1, round.number).into_bytes();
            text.truncate(rules.policy.bytes as usize);
            let plaintext: SecretBytes = slots.frame(tools, &Post::Message(text), &y, &mut randomness)?;
            let order = Order { clients, slots: slot..slot + 1, owner: owner.expose(), plaintext: plaintext.expose() };
            slots.client_create(tools, &order, &mut randomness)
        };
        // Otherwise each thread would derive them.
        slots.generators(tools)?;
        self.session.monitor().begin("making submissions", "proofs");
        for first in (0..total).step_by(SLOTS_AT_ONCE) {
            let plans =
                Vec::from_iter((first..total.min(first + SLOTS_AT_ONCE)).map(|slot| (slot, self.randomness.fork())));
            let made: Vec<Made> = plans.into_par_iter().map(make).collect::<Result<_>>()?;
            drafts.par_iter_mut().enumerate().for_each(|(client, draft)| {
                let mut start = HEADER_BYTES;
                for section in 0..3 {
                    let size = made[0][section].len() / count;
                    for (slot, made) in (first..).zip(&made) {
                        draft[start + slot * size..][..size].copy_from_slice(&made[section][client * size..][..size]);
                    }
                    start += total * size;
                }
            });
            self.session.monitor().advance((made.len() * count) as u64, (first + made.len()) as f64 / total as f64);
            self.session.monitor().check_stop()?;
        }
        Ok(drafts)
    }

    /// A jammer spoils one slot, and signs that. The servers leave it out, also if they are lazy.
    fn round(&mut self, slots: &Slots, jammers: &[usize], writer: &mut Writer) -> Step<()> {
        let (tools, rules, scope, round) = (self.tools, slots.rules, &slots.setup.digest, slots.round);
        let mut submissions = self.drafts(slots)?;
        for &jammer in jammers {
            let slot = jammer % round.count as usize;
            slots.jam(tools, &mut submissions[jammer], slot..slot + 1, &mut self.randomness)?;
        }
        let digests = Vec::from_par_iter(submissions.par_iter().map(|draft| message::digest(scope, draft)));
        let entries = Vec::from_iter(
            (0..).zip(digests).filter(|(client, _)| jammers.binary_search(&(*client as usize)).is_err()),
        );
        tools.seal(scope, &mut submissions, &self.clients.keys, &mut self.randomness)?;
        writer.add(&slices(&submissions))?;

        let servers = self.roster.count(Role::Server);
        let mut messages = self.say(scope, (Kind::Proposal, round), 0, &vec![agreement::encode(&entries); servers])?;
        if !entries.is_empty() {
            let agreement = slots.agreement(entries);
            let sum = slots.add_up(self.session, tools, &agreement, &slices(&submissions), Vec::new())?.0;
            let layer = slots.layer(tools, &agreement, &sum)?;
            let answer = |j: usize| {
                let secrets = (j as u32, &self.servers.slice(j..j + 1), &self.clients.pairs[j]);
                slots.server_create(tools, (&agreement, &layer), secrets, &mut self.randomness)
            };
            let bodies = (0..servers).map(answer).collect::<Result<Vec<_>>>()?;
            let stripped =
                Vec::from_iter(bodies.iter().map(|body| &body[size_of::<Hash>()..][..sum.len() / rules.vectors()]));
            let outcome = slots.outcome(&agreement, &slots.reveal(tools, &sum, &stripped)?);
            messages.extend(self.say(scope, (Kind::Answer, round), 0, &bodies)?);
            messages.extend(self.say(scope, (Kind::Outcome, round), 0, &vec![outcome; servers])?);
        }
        Ok(writer.add(&slices(&messages))?)
    }
}
