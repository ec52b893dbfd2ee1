//! Audits a recorded session: the roster, the set-up, every submission, and then what the servers made of each round.

use std::collections::{BTreeMap, HashSet};

use proofmill_formats::messages::Revealed;
use proofmill_formats::source::Source;

use super::agreement::{Agreement, Entry};
use super::construction::Slots;
use super::frame::Post;
use super::message::{self, Kind, Round, Signed};
use super::pairs::Disclosed;
use super::record::{FORMAT, Part, Record};
use super::roster::Roster;
use super::screening::{self, Refusal, Ruling, Screening, Sums, Tally};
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
    PROOF "proof" "In a verifiable round each ciphertext is a cover, or its slot's owner's"
    ONCE "once" "No client has two submissions to one round"
    SIGNED "signed" "Each other message of the rounds is signed by its sender, and has a place"
    AGREEMENT "agreement" "The servers agreed on a set of at least the minimum, whose submissions they had verified"
    ANSWER "answer" "Each server's ciphertext is the right one for that set"
    OUTCOME "outcome" "Each server signed the plaintext that the ciphertexts give"
    TRACE "trace" "Only accused bits of XOR rounds were traced, and no one disrupted them"
}

const LIMITS: [&str; 5] = [
    "That the roster's clients are distinct people, or that any server is honest. Anonymity needs both.",
    "That the record has every submission that was sent: a server may have left out a client, down to the minimum.",
    "That a named party made a message that it has not signed: anyone can send one in another's name.",
    "That the record has every round.",
    "That a client named by a trace was not framed by a server, if its rebuttal is not in the record.",
];

pub fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    session.monitor().begin("reading the roster", "");
    let Some(record) = session.reading(|| Record::read(source))? else { return Ok(None) };
    let mut audit =
        Audit::new(FORMAT, const_hex::encode(&record.document.policy.nonce.0), CATALOGUE.to_vec(), session)?;
    (audit.limits, audit.premises) = (LIMITS.to_vec(), vec![KEYS, SETUP]);
    let result = Auditor { session, audit: &mut audit }.run(&record, source);
    audit.survive(result)?;
    // The processor has already confirmed what is held against a submission.
    audit.rests_on_sums = [SETUP, ANSWER, OUTCOME].into_iter().any(|check| audit.count(check).failed > 0);
    Ok(Some(audit))
}

type ByRound<T> = BTreeMap<u32, Vec<T>>;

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
            let agree = setup.gather(messages, Kind::Proposal).and_then(|(slots, proposals)| {
                let stray = messages.iter().filter(|message| message.header.round != slots.round);
                halt_on(stray.map(|message| message.fault("is for another mode or other slots")))?;
                Ok(Agreed { agreement: slots.agree(&proposals)?, slots })
            });
            agreed.extend(self.enter(AGREEMENT, number, agree)?.map(|it| (number, it)));
        }
        let tally = |Agreed { slots, agreement }: &Agreed| {
            let traces = slots.traces(&rounds[&slots.round.number]).unwrap_or_default();
            // Each submission keeps a byte for each trace. A slot is far longer than a session has honest ones for it.
            if traces.len() > slots.rules.submission_bytes(slots.round) {
                let cause = format_args!("it has {} traces, more than a submission has bytes", traces.len());
                return Err(
                    proofmill_formats::Error::refused(format_args!("round {}", slots.round.number), cause).into()
                );
            }
            let places = traces.iter().map(|it| it.place).collect();
            Ok((slots.round, Tally { entries: agreement.entries.clone(), places }))
        };
        let tallies = agreed.values().map(tally).collect::<Result<_>>()?;
        let (mut rulings, sums) = self.screen(setup, (record, source), tallies)?;
        for &number in rulings.keys().filter(|number| !rounds.contains_key(number)) {
            self.enter::<()>(AGREEMENT, number, Err(Halt::Missing("no server has closed it".to_owned())))?;
        }

        // The plaintext of each XOR round, and the slot, the round and the bit of each round's accusations.
        let (mut traceable, mut revealed, mut posts) = (BTreeMap::new(), BTreeMap::new(), Revealed::default());
        for (&number, it) in &agreed {
            let mut own = rulings.remove(&number).unwrap_or_default();
            let Some(plaintext) = self.round(tools, it, &mut own, &sums, &rounds[&number])? else { continue };
            let accusations: &mut Vec<_> = revealed.entry(number).or_default();
            for (post, slot) in it.slots.posts(tools, &plaintext)?.into_iter().zip(it.slots.round.slots()) {
                match post {
                    Post::Message(text) => posts.push(&text)?,
                    Post::Accusation { round, bit } => accusations.push((slot, round, bit)),
                    Post::Spoilt => *self.audit.counts.entry("spoilt").or_default() += 1,
                    Post::Idle => {}
                }
            }
            if it.slots.round.xor {
                traceable.insert(number, (plaintext, own, HashSet::new()));
            } else {
                self.enter(TRACE, number, it.slots.own_traces(&rounds[&number]))?;
            }
        }
        for (&accusing, &(slot, round, bit)) in revealed.iter().flat_map(|(n, all)| all.iter().map(move |it| (n, it))) {
            if let Some((plaintext, _, accused)) = traceable.get_mut(&round) {
                accused.extend(agreed[&round].slots.accused(plaintext, slot, bit).map(|place| (place, accusing)));
            }
        }
        for (number, (_, own, accused)) in &traceable {
            let (Agreed { slots, agreement }, messages) = (&agreed[number], &rounds[number]);
            let judge = slots.own_traces(messages).and_then(|traces| {
                let cited = |trace: &Signed| (message::number(trace.body), message::number(&trace.body[4..]));
                let unasked = Vec::from_iter(traces.iter().filter(|trace| !accused.contains(&cited(trace))));
                let false_ones = unasked.iter().filter(|trace| revealed.contains_key(&cited(trace).1));
                halt_on(false_ones.map(|trace| trace.fault("is of a bit that was not accused")))?;
                match slots.traces(messages)?.len() {
                    _ if !unasked.is_empty() => Err(Halt::Missing("the round of an accusation is missing".to_owned())),
                    traced if traced < accused.len() => Err(Halt::Missing("an accused bit was not traced".to_owned())),
                    0 => Ok(()),
                    _ => halt_on(slots.disruptors(tools, agreement, own, (messages, &rebuttals))?),
                }
            });
            self.enter(TRACE, *number, judge)?;
        }
        if let Some(count) = self.audit.counts.get("spoilt") {
            self.audit.warnings.push(format!("Slots that came out spoilt, by their owner or a disruptor: {count}."));
        }
        self.audit.counts.extend([("rounds", revealed.len() as u64), ("messages", posts.texts.len() as u64)]);
        self.audit.result = serde_json::json!({ "messages": posts.texts });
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
    ) -> Result<(ByRound<Signed<'m>>, Vec<Disclosed>)> {
        let (signed, mut faults) = setup.roster.authenticate(tools, Some(&setup.digest), later)?;
        let (mut rounds, mut rebuttals) = (BTreeMap::<u32, Vec<Signed>>::new(), Vec::new());
        for message in signed {
            match (message.header.kind, setup.flaw(message.header.round)) {
                (Kind::Disclosure, _) => rebuttals.push(message),
                (_, None) => rounds.entry(message.header.round.number).or_default().push(message),
                (_, Some(_)) => faults.push(message.fault("has no place among the rounds")),
            }
        }
        let (rebuttals, false_ones) = setup.roster.disclosed(tools, &rebuttals)?;
        faults.extend(false_ones);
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
    ) -> Result<(ByRound<Ruling>, Sums)> {
        let (mut rounds, mut signed) = (ByRound::<Ruling>::new(), ByRound::<Entry>::new());
        let (stage, mut submissions, mut proofs) = (Screening::new(setup, true, tallies), 0, 0);
        let sums = stage.run_on_record(self.session, (record, source), |path, rulings| {
            self.audit.with(|findings| {
                for (index, ruling) in rulings.into_iter().enumerate() {
                    let name = || match ruling.client {
                        Some(client) => item(Party::client(client), ruling.round.number),
                        None => format!("{path} / message {index}").into(),
                    };
                    let describe = || (name(), ruling.refusal.map_or_default(Refusal::reason));
                    findings.judge(SUBMISSION, ruling.is_authentic(), describe);
                    findings.judge(PROOF, ruling.is_authentic().then_some(ruling.refusal.is_none()), describe);
                    submissions += 1;
                    if let Some(entry) = ruling.client.zip(ruling.signed) {
                        signed.entry(ruling.round.number).or_default().push(entry);
                    }
                    if ruling.is_authentic() {
                        proofs += if ruling.round.xor { 0 } else { u64::from(ruling.round.count) };
                        rounds.entry(ruling.round.number).or_default().push(ruling);
                    }
                }
            })
        })?;
        self.audit.expect_rows(&[SUBMISSION, PROOF], submissions)?;
        self.audit.counts.extend([("submissions", submissions), ("proofs", proofs)]);
        for (number, mut entries) in signed {
            entries.sort_unstable();
            entries.dedup();
            let twice = entries.chunk_by(|a, b| a.0 == b.0).filter(|own| own.len() > 1);
            let faults = twice.map(|own| Party::client(own[0].0).fault("it has signed two submissions"));
            self.enter(ONCE, number, halt_on(faults))?;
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
        sums: &Sums,
        messages: &[Signed],
    ) -> Result<Option<Vec<u8>>> {
        let (number, of_kind) = (slots.round.number, |kind| messages.iter().filter(move |it| it.header.kind == kind));
        let mut check_set = || {
            let enough = slots.check_minimum(agreement.entries.len());
            let answers = of_kind(Kind::Answer).filter(|it| enough.is_err() && it.body.starts_with(&agreement.digest));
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
        let false_ones = of_kind(Kind::Outcome).filter(|it| it.body.starts_with(&agreement.digest) && it.body != right);
        let signed = halt_on(false_ones.map(|outcome| outcome.fault("is not what the ciphertexts give")))
            .and_then(|()| of_kind(Kind::Outcome).try_for_each(|outcome| outcome.after(&agreement.digest).map(drop)))
            .and_then(|()| message::from_servers(messages, Kind::Outcome, slots.setup.roster.count(Role::Server)));
        self.enter(OUTCOME, number, signed)?;
        Ok(Some(plaintext))
    }
}
