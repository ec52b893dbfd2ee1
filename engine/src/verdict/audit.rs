//! Audits a recorded session: the roster, the set-up, every submission, and then what the servers made of each round.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use proofmill_formats::source::Source;
use serde_bytes::ByteBuf;

use super::agreement::Agreement;
use super::construction::Slots;
use super::frame::Post;
use super::message::{self, Kind, Round, Signed};
use super::record::{FORMAT, Part, Record};
use super::roster::Roster;
use super::screening::{self, Refusal, Ruling, Screening, Tally};
use super::setup::Setup;
use super::tools::Tools;
use super::{Fault, Halt, Party, Role, Step, halt_on};
use crate::Result;
use crate::job::Session;
use crate::report::{Audit, CheckId, Item, checks};

checks! {
    KEYS "keys" "Keys are distinct members other than the identity, and each has its proof"
    SETUP "setup" "Clients enrolled rightly, and the slots are a proven shuffle of their pseudonyms"
    SUBMISSION "submission" "Each submission is well formed, and signed by an enrolled client"
    PROOF "proof" "Each ciphertext is a cover, or its slot's owner's"
    ONCE "once" "No client has two submissions to one round"
    SIGNED "signed" "Each other message of the rounds is signed by its sender, and has a place"
    AGREEMENT "agreement" "The servers agreed on a set of at least the minimum, whose submissions they had verified"
    ANSWER "answer" "Each server's ciphertext is the right one for that set"
    OUTCOME "outcome" "Each server signed the plaintext that the ciphertexts give"
    TRACE "trace" "Only accused bits of XOR rounds were traced, and no one disrupted them"
}

const LIMITS: [&str; 4] = [
    "That the roster's clients are distinct people, or that any server is honest. Anonymity needs both.",
    "That the record has every submission that was sent: a server may have left out a client, down to the minimum.",
    "That a named party made a message that it has not signed: anyone can send one in another's name.",
    "That an XOR round was not disrupted, unless its slots' signatures hold.",
];

pub fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    session.monitor().begin("reading the roster", "");
    let Some(record) = session.reading(|| Record::read(source))? else { return Ok(None) };
    let mut audit =
        Audit::new(FORMAT, const_hex::encode(&record.document.policy.nonce.0), CATALOGUE.to_vec(), session)?;
    (audit.limits, audit.premises, audit.rests_on_sums) = (LIMITS.to_vec(), vec![KEYS, SETUP], true);
    let result = Auditor { session, audit: &mut audit }.run(&record, source);
    audit.survive(result)?;
    Ok(Some(audit))
}

struct Auditor<'a> {
    session: &'a Session,
    audit: &'a mut Audit,
}

/// A round in which every server has proposed.
struct Agreed<'a> {
    slots: Slots<'a>,
    agreement: Agreement,
}

fn item(party: Party, round: u32) -> Item {
    let party = Item::subject(&party.to_string());
    if round == 0 { party } else { party.part(format_args!("round {round}")) }
}

impl Auditor<'_> {
    /// Enters a step of a round, or with 0 of the set-up, as one item that passed or as an item for each fault.
    fn enter<T>(&mut self, check: CheckId, round: u32, step: Step<T>) -> Result<Option<T>> {
        let place = if round == 0 { "the set-up".to_owned() } else { format!("round {round}") };
        match step {
            Ok(value) => return self.audit.with(|findings| findings.pass(check, 1)).map(|()| Some(value)),
            Err(Halt::Faults(faults)) => {
                for Fault { party, reason } in faults {
                    self.audit.with(|findings| findings.flaw(check, Some(reason), || item(party, round)))?;
                }
            }
            Err(Halt::Missing(what)) => {
                if self.audit.warnings.len() < 100 {
                    self.audit.warnings.push(format!("Not checked to its end, {place}: {what}."));
                }
                self.audit.with(|findings| findings.pass_if(check, false, || place))?;
            }
            Err(Halt::Error(error)) => return Err(error),
        }
        Ok(None)
    }

    fn run(&mut self, record: &Record, source: &Source) -> Result<()> {
        let (session, set_up, later) = (self.session, record.messages(Part::SetUp)?, record.messages(Part::Servers)?);
        self.audit.counts.extend([
            ("servers", record.document.servers.len() as u64),
            ("clients", record.document.clients.len() as u64),
        ]);
        self.audit.finish(KEYS..=KEYS);
        let Some(roster) = self.enter(KEYS, 0, Roster::new(session, &record.document))? else { return Ok(()) };
        self.audit.finish(SETUP..=SETUP);
        let Some(setup) = &self.enter(SETUP, 0, Setup::new(session, &roster, &set_up))? else { return Ok(()) };
        for party in setup
            .clients
            .iter()
            .map(|&i| Party::client(i))
            .chain((0..roster.count(Role::Server) as u32).map(Party::server))
        {
            self.audit.enrol(
                &party.to_string(),
                "enrolled",
                &const_hex::encode_upper(roster.key(party).unwrap_or_default()),
            )?;
        }

        let tools = &Tools::new(session, &roster.rules)?;
        let (rounds, rebuttals) = self.sort(setup, tools, &later)?;
        let mut agreed = BTreeMap::new();
        for (&number, messages) in &rounds {
            let agree = setup.gather(tools, messages, Kind::Proposal).and_then(|(slots, proposals)| {
                let stray = messages.iter().filter(|message| message.header.round != slots.round);
                halt_on(stray.map(|message| message.fault("is for another mode or other slots")))?;
                Ok(Agreed { agreement: slots.agree(&proposals)?, slots })
            });
            agreed.extend(self.enter(AGREEMENT, number, agree)?.map(|it| (number, it)));
        }
        let tally = |Agreed { slots, agreement }: &Agreed| {
            let traces = slots.traces(&rounds[&slots.round.number]).unwrap_or_default();
            (
                slots.round,
                Tally { entries: agreement.entries.clone(), places: traces.iter().map(|it| it.place).collect() },
            )
        };
        let (mut rulings, sums) = self.screen(setup, (record, source), agreed.values().map(tally).collect())?;
        for &number in rulings.keys().filter(|number| !rounds.contains_key(number)) {
            self.enter::<()>(AGREEMENT, number, Err(Halt::Missing("no server has closed it".to_owned())))?;
        }

        // An accusation comes in a later round than the one that it is about.
        let (mut revealed, mut accusations, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        for (&number, it) in &agreed {
            let mut own = rulings.remove(&number).unwrap_or_default();
            let Some(plaintext) = self.round(tools, it, &mut own, &sums, &rounds[&number])? else { continue };
            for (post, slot) in it.slots.posts(tools, &plaintext)?.into_iter().zip(it.slots.round.slots()) {
                match post {
                    Post::Message(text) => texts.push(String::from_utf8_lossy(&text).into_owned()),
                    Post::Accusation { round, bit } => accusations.push((round, slot, bit)),
                    Post::Spoilt => *self.audit.counts.entry("spoilt").or_default() += 1,
                    Post::Idle => {}
                }
            }
            revealed.push((number, plaintext, own));
        }
        for (number, plaintext, own) in &revealed {
            let (Agreed { slots, agreement }, messages) = (&agreed[number], [&rounds[number][..], &rebuttals].concat());
            let accused =
                accusations.iter().filter(|it| it.0 == *number).filter_map(|it| slots.accused(plaintext, it.1, it.2));
            let accused = HashSet::<u32>::from_iter(accused);
            let judge = slots.own_traces(&messages).and_then(|traces| {
                let unasked = traces.iter().filter(|trace| !accused.contains(&message::number(trace.body)));
                halt_on(unasked.map(|trace| trace.fault("is of a bit that no recorded accusation names")))?;
                match slots.traces(&messages)?.len() {
                    traced if traced < accused.len() => {
                        Err(Halt::Missing("an accused bit has not been traced".to_owned()))
                    }
                    0 => Ok(()),
                    _ => halt_on(slots.disruptors(tools, agreement, own, &messages)?),
                }
            });
            self.enter(TRACE, *number, judge)?;
        }
        self.audit.counts.extend([("rounds", revealed.len() as u64), ("messages", texts.len() as u64)]);
        self.audit.result = serde_json::json!({ "messages": texts });
        if rounds.is_empty() {
            self.audit.warnings.push("The record has no closed round.".to_owned());
        } else {
            self.audit.finish(AGREEMENT..=if revealed.len() == rounds.len() { TRACE } else { AGREEMENT });
        }
        Ok(())
    }

    /// The authentic messages of each round, and the clients' rebuttals.
    fn sort<'m>(
        &mut self,
        setup: &Setup,
        tools: &Tools,
        later: &[&'m [u8]],
    ) -> Result<(BTreeMap<u32, Vec<Signed<'m>>>, Vec<Signed<'m>>)> {
        let (signed, mut faults) = setup.roster.authenticate(tools, Some(&setup.digest), later)?;
        let (mut rounds, mut rebuttals) = (BTreeMap::<u32, Vec<Signed>>::new(), Vec::new());
        for message in signed {
            match (message.header.kind, setup.flaw(message.header.round)) {
                (Kind::Disclosure, _) => rebuttals.push(message),
                (_, None) => rounds.entry(message.header.round.number).or_default().push(message),
                (_, Some(_)) => faults.push(message.fault("has no place among the rounds")),
            }
        }
        faults.extend(setup.roster.disclosed(tools, &rebuttals)?.1);
        self.enter(SIGNED, 0, halt_on(faults))?;
        self.audit.finish(SIGNED..=SIGNED);
        Ok((rounds, rebuttals))
    }

    /// Judges every submission. Returns the rulings on the authentic ones by round, and the parts of the sums.
    fn screen(
        &mut self,
        setup: &Setup,
        (record, source): (&Record, &Source),
        tallies: BTreeMap<Round, Tally>,
    ) -> Result<(BTreeMap<u32, Vec<Ruling>>, Vec<(Round, ByteBuf)>)> {
        let stage = Screening { setup: Cow::Borrowed(setup), proofs: true, tallies, in_files: true };
        let (mut rounds, mut sums, mut counts) = (BTreeMap::<u32, Vec<Ruling>>::new(), Vec::new(), [0; 2]);
        self.session.run_on_files(stage, (source, &record.root), record.submissions(source), |screened| {
            sums.extend(screened.sums);
            self.audit.with(|findings| {
                for (path, _, rulings) in screened.members {
                    for (index, ruling) in rulings.into_iter().enumerate() {
                        let name = || match ruling.client {
                            Some(client) => item(Party::client(client), ruling.round.number),
                            None => format!("{path} / message {index}").into(),
                        };
                        let describe = || (name(), ruling.refusal.map(Refusal::reason).unwrap_or_default());
                        findings.judge(SUBMISSION, ruling.is_authentic(), describe);
                        findings.judge(PROOF, ruling.is_authentic().then_some(ruling.refusal.is_none()), describe);
                        counts[0] += 1;
                        if ruling.is_authentic() {
                            counts[1] += if ruling.round.xor { 0 } else { u64::from(ruling.round.count) };
                            rounds.entry(ruling.round.number).or_default().push(ruling);
                        }
                    }
                }
            })
        })?;
        self.audit.expect_rows(&[SUBMISSION, PROOF], counts[0])?;
        self.audit.counts.extend([("submissions", counts[0]), ("proofs", counts[1])]);
        for (&number, rulings) in &mut rounds {
            rulings.sort_unstable_by_key(|ruling| (ruling.client, ruling.digest));
            let twice =
                rulings.chunk_by(|a, b| a.client == b.client).filter(|own| own[0].digest != own[own.len() - 1].digest);
            let fault = |own: &[Ruling]| Some(Party::client(own[0].client?).fault("it has signed two submissions"));
            self.enter(ONCE, number, halt_on(twice.filter_map(fault)))?;
        }
        self.audit.finish(SUBMISSION..=ONCE);
        Ok((rounds, sums))
    }

    /// The plaintext, if the answers hold. Only the rulings on the agreed submissions are kept.
    fn round(
        &mut self,
        tools: &Tools,
        Agreed { slots, agreement }: &Agreed,
        rulings: &mut Vec<Ruling>,
        sums: &[(Round, ByteBuf)],
        messages: &[Signed],
    ) -> Result<Option<Vec<u8>>> {
        let (number, of_kind) = (slots.round.number, |kind| messages.iter().filter(move |it| it.header.kind == kind));
        let mut check_set = || {
            let enough = slots.check_minimum(agreement.entries.len());
            let answers = of_kind(Kind::Answer).filter(|_| enough.is_err());
            halt_on(answers.map(|answer| answer.fault("is for fewer clients than the policy's minimum")))?;
            enough?;
            slots.check_counted(agreement, rulings)?;
            let unverified = !slots.rules.policy.lazy && rulings.iter().any(|ruling| ruling.refusal.is_some());
            halt_on(
                of_kind(Kind::Proposal)
                    .filter(|_| unverified)
                    .map(|it| it.fault("has a submission with a false proof")),
            )
        };
        let Some(()) = self.enter(AGREEMENT, number, check_set())? else { return Ok(None) };
        let opened = slots.open(tools, agreement, &screening::total(tools, slots.round, sums)?, messages);
        let Some(plaintext) = self.enter(ANSWER, number, opened)? else { return Ok(None) };
        let right = slots.outcome(agreement, &plaintext);
        let false_ones = of_kind(Kind::Outcome).filter(|outcome| outcome.body != right);
        let signed = halt_on(false_ones.map(|outcome| outcome.fault("is not what the ciphertexts give")))
            .and_then(|()| message::from_servers(messages, Kind::Outcome, slots.setup.roster.count(Role::Server)));
        self.enter(OUTCOME, number, signed)?;
        Ok(Some(plaintext))
    }
}
