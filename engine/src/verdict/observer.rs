//! What anyone can check of a session, with no key.

use std::collections::BTreeMap;

use super::agreement::{Agreement, Outcome, of_one_round};
use super::construction::Slots;
use super::message::{Kind, Signed, of_kind};
use super::pairs::Disclosed;
use super::screening::{self, Ruling, Screening, Tally};
use super::setup::Setup;
use super::tools::Tools;
use super::{Fault, Halt, Role, Step};
use crate::Result;
use crate::job::Session;

impl Setup {
    /// **Client Verify**, with the signatures, for submissions to any rounds.
    pub fn verify(&self, session: &Session, submissions: &[&[u8]]) -> Result<Vec<Ruling>> {
        self.screen(session, submissions, true)
    }

    pub(super) fn screen(&self, session: &Session, submissions: &[&[u8]], proofs: bool) -> Result<Vec<Ruling>> {
        Ok(Screening::new(self, proofs, BTreeMap::new()).run_on(session, submissions)?.0)
    }

    /// The slots of the round that the servers' messages of a kind are for, and one of those from each server.
    pub(super) fn gather<'m>(&self, messages: &[Signed<'m>], kind: Kind) -> Step<(Slots<'_>, Vec<Signed<'m>>)> {
        let (round, each) = of_one_round(messages, kind, self.roster.count(Role::Server))?;
        Ok((self.slots(round)?, each))
    }

    pub(super) fn receive<'m>(&self, tools: &Tools, messages: &[&'m [u8]]) -> Step<Vec<Signed<'m>>> {
        self.roster.receive(tools, Some(&self.digest), messages)
    }

    /// A round's posts, if every server has signed them.
    pub fn read(&self, session: &Session, outcomes: &[&[u8]]) -> Step<Outcome> {
        let tools = &Tools::new(session, &self.roster.rules)?;
        let (slots, outcomes) = self.gather(&self.receive(tools, outcomes)?, Kind::Outcome)?;
        slots.read(tools, &outcomes)
    }

    /// **Server Verify** and **Reveal**, from a round's submissions, and its proposals and answers. The clients' proofs
    /// are left to [`Setup::verify`].
    pub fn reveal(&self, session: &Session, submissions: &[&[u8]], messages: &[&[u8]]) -> Step<Outcome> {
        let tools = &Tools::new(session, &self.roster.rules)?;
        let messages = self.receive(tools, messages)?;
        let (slots, proposals) = self.gather(&messages, Kind::Proposal)?;
        let agreement = slots.agree(&proposals)?;
        slots.check_minimum(agreement.entries.len())?;
        let sum = slots.add_up(session, tools, &agreement, submissions, Vec::new())?.0;
        let plaintext = slots.open(tools, &agreement, &sum, &messages)?;
        let posts = slots.posts(tools, &plaintext)?;
        Ok(Outcome { round: slots.round, clients: agreement.clients().collect(), posts, plaintext })
    }
}

impl Slots<'_> {
    /// The sum of the agreed submissions, which must all be among these, and the rulings on them.
    pub fn add_up(
        &self,
        session: &Session,
        tools: &Tools,
        agreement: &Agreement,
        submissions: &[&[u8]],
        places: Vec<u32>,
    ) -> Step<(Vec<u8>, Vec<Ruling>)> {
        let tallies = BTreeMap::from([(self.round, Tally { entries: agreement.entries.clone(), places })]);
        let (mut rulings, sums) = Screening::new(self.setup, false, tallies).run_on(session, submissions)?;
        self.check_counted(agreement, &mut rulings)?;
        Ok((screening::total(tools, self.round, &sums)?, rulings))
    }

    /// Keeps the rulings on the submissions that were added up, one for each, which must be all the agreed ones.
    pub fn check_counted(&self, agreement: &Agreement, rulings: &mut Vec<Ruling>) -> Step<()> {
        rulings.retain(|ruling| ruling.bits.is_some());
        rulings.sort_unstable_by_key(|ruling| ruling.client);
        rulings.dedup_by_key(|ruling| ruling.client);
        if rulings.iter().map(|ruling| ruling.client).eq(agreement.clients().map(Some)) {
            return Ok(());
        }
        Err(Halt::Missing(format!("round {} lacks some of the agreed submissions", self.round.number)))
    }

    /// The servers' ciphertexts, from the answers among the messages.
    pub fn answers<'m>(
        &self,
        tools: &Tools,
        agreement: &Agreement,
        sum: &[u8],
        messages: &[Signed<'m>],
    ) -> Step<Vec<&'m [u8]>> {
        let own = Vec::from_iter(messages.iter().copied().filter(|message| message.header.round == self.round));
        let answers = of_one_round(&own, Kind::Answer, self.setup.roster.count(Role::Server))?.1;
        if self.round.xor {
            return self.pledged(agreement, &answers, &of_kind(&own, Kind::Pledge)?);
        }
        self.server_verify(tools, (agreement, &self.layer(tools, agreement, sum)?), &answers)
    }

    /// The plaintext.
    pub fn open(&self, tools: &Tools, agreement: &Agreement, sum: &[u8], messages: &[Signed]) -> Step<Vec<u8>> {
        Ok(self.reveal(tools, sum, &self.answers(tools, agreement, sum, messages)?)?)
    }

    /// The disruptors of an XOR round, from its answers and traces and any disclosures. The rulings are those on the
    /// agreed submissions, with a bit for each trace.
    pub fn disruptors(
        &self,
        tools: &Tools,
        agreement: &Agreement,
        rulings: &[Ruling],
        (messages, disclosed): (&[Signed], &[Disclosed]),
    ) -> Step<Vec<Fault>> {
        let mut faults = Vec::new();
        let servers = self.answers(tools, agreement, &[], messages)?;
        for (index, trace) in self.traces(messages)?.iter().enumerate() {
            let sent = |ruling: &Ruling| Some((ruling.client?, ruling.bits.as_ref()?[index]));
            let clients = Vec::from_iter(rulings.iter().filter_map(sent));
            faults.extend(self.judge_trace(tools, trace, (&servers, &clients), disclosed)?);
        }
        Ok(faults)
    }
}
