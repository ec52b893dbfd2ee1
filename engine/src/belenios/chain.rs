//! The one pass over an archive: the members' names, the chain of events and their order.

use std::collections::HashMap;
use std::sync::Mutex;

use proofmill_formats::belenios::{Entry, Event, Kind, Owned, Totals};
use proofmill_formats::json::{Flaw, Read};
use proofmill_formats::source::Member;
use proofmill_formats::spelling::{base64, sha256};
use proofmill_formats::table::Word;
use proofmill_formats::{Error, Result};

use super::checks::*;
use crate::report::{Audit, Findings, Item};

/// The most bytes of data other than ballots, which stays in memory. What is referred to twice counts twice.
const MAX_HELD_BYTES: u64 = 1 << 30;
/// The most shuffles and partial decryptions.
const MAX_LATER_EVENTS: usize = 1024;

/// What a trustee made, with the event's height. Trustees count from 1.
pub type Contribution = (u64, Read<(usize, Member)>);

/// What the events after the ballots refer to.
#[derive(Default)]
pub struct Closing {
    pub tally: Option<Read<(Totals, Member)>>,
    pub shuffles: Vec<Contribution>,
    pub shares: Vec<Contribution>,
    pub result: Option<Read<Member>>,
}

pub struct Chain<'a> {
    members: &'a mut (dyn Iterator<Item = Result<Member>> + Send),
    audit: &'a Mutex<Audit>,
    /// The data that no ballot's event has taken, and whether anything refers to it.
    held: HashMap<Word, (Member, bool)>,
    held_bytes: u64,
    used_bytes: u64,
    /// The last event's hash and height.
    pub last: Option<(Word, u64)>,
    /// The last event that was in order.
    pub phase: Option<Kind>,
    /// Whether the election has a shuffled question.
    pub shuffled: bool,
    pub closing: Closing,
}

/// What a member costs in memory.
fn weight(member: &Member) -> u64 {
    member.size.max(1024)
}

fn within_limit(bytes: u64) -> Result<()> {
    let cause = || format!("its data other than ballots exceeds the limit of {} MiB", MAX_HELD_BYTES >> 20);
    if bytes > MAX_HELD_BYTES { Err(Error::refused("the archive", cause())) } else { Ok(()) }
}

fn check_name(findings: &mut Findings, member: &Member, name: &Word, hash: &Word) {
    findings.judge(NAMES, name == hash, || (member.path.as_str(), "its content does not have this hash"));
}

impl<'a> Chain<'a> {
    /// `members` are those after the header.
    pub fn new(members: &'a mut (dyn Iterator<Item = Result<Member>> + Send), audit: &'a Mutex<Audit>) -> Self {
        let (held, held_bytes, used_bytes, last, phase, shuffled, closing) = Default::default();
        Self { members, audit, held, held_bytes, used_bytes, last, phase, shuffled, closing }
    }

    fn find(&self, judge: impl FnOnce(&mut Findings)) -> Result<()> {
        let found = self.audit.lock().expect("nothing panics under the lock").with(judge);
        found.map_err(crate::Error::into_input)
    }

    /// Data that came earlier.
    pub fn data(&mut self, hash: &Word) -> Result<Read<Member>> {
        let Some((member, used)) = self.held.get_mut(hash) else {
            return Ok(Err(Flaw::new(format_args!("no earlier member has the data {}", const_hex::encode(hash)))));
        };
        (*used, self.used_bytes) = (true, self.used_bytes + member.size);
        within_limit(self.used_bytes).map(|()| Ok(member.clone()))
    }

    fn take(&mut self, hash: &Word) -> Option<Member> {
        self.held.remove(hash).map(|(member, _)| member).inspect(|member| self.held_bytes -= weight(member))
    }

    /// Checks the name of data that is no longer needed.
    pub fn release(&mut self, name: &Word) -> Result<()> {
        let Some(member) = self.take(name) else { return Ok(()) };
        let hash = sha256(member.read()?);
        self.find(|findings| check_name(findings, &member, name, &hash))
    }

    /// The next event that is in order.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        while let Some(member) = self.members.next().transpose()? {
            match Entry::of(&member.path) {
                Some(Entry::Data(name)) => {
                    self.release(&name)?;
                    self.held_bytes += weight(&member);
                    within_limit(self.held_bytes)?;
                    self.held.insert(name, (member, false));
                }
                Some(Entry::Event(name)) => {
                    if let Some(event) = self.follow(&name, &member)? {
                        return Ok(Some(event));
                    }
                }
                None => self.find(|it| it.judge(NAMES, false, || (member.path.as_str(), "its name is not a hash")))?,
            }
        }
        Ok(None)
    }

    fn follow(&mut self, name: &Word, member: &Member) -> Result<Option<Event>> {
        let bytes = member.read()?;
        if self.last.is_none() {
            Event::check_version(&bytes)?;
        }
        let (hash, event, last) = (sha256(&bytes), Event::read(&bytes), self.last);
        let expected = last.map_or(0, |(_, height)| height.saturating_add(1));
        let height = event.as_ref().map_or(expected, |event| event.height);
        let flaw = match &event {
            Err(flaw) => Some(flaw.to_string()),
            Ok(event) if event.parent != last.map(|(hash, _)| hash) => {
                Some("its parent is not the event before".into())
            }
            Ok(_) => (height != expected).then(|| format!("its height should be {expected}")),
        };
        let (event, phase) = (event.ok(), self.phase);
        let in_order = event.as_ref().map(|event| self.allows(event.kind));
        self.find(|findings| {
            check_name(findings, member, name, &hash);
            findings.flaw(CHAIN, flaw, || format!("event {height}"));
            let Some(Event { kind, payload, .. }) = &event else { return };
            findings.judge(ORDER, in_order, || {
                let ballot = payload.filter(|_| *kind == Kind::Ballot).map(|hash| Item::subject(&base64(&hash)));
                let place = phase.map_or("come first".to_owned(), |phase| format!("follow {phase:?}"));
                let reason = format!("event {height} is of the type {kind:?}, which may not {place}");
                (ballot.unwrap_or_else(|| format!("event {height}").into()), reason)
            });
        })?;
        let event = event.filter(|_| in_order == Some(true));
        (self.last, self.phase) = (Some((hash, height)), event.as_ref().map(|event| event.kind).or(phase));
        Ok(event)
    }

    fn allows(&self, next: Kind) -> bool {
        use Kind::*;
        match self.phase {
            None => next == Setup,
            Some(Setup | Ballot) => matches!(next, Ballot | EndBallots),
            Some(EndBallots) => next == EncryptedTally,
            Some(EncryptedTally | Shuffle) if self.shuffled => matches!(next, Shuffle | EndShuffles),
            Some(EncryptedTally | Shuffle | EndShuffles | PartialDecryption) => {
                matches!(next, PartialDecryption | Result)
            }
            Some(Result) => false,
        }
    }

    /// The next ballot's name, and its data unless that is not at hand. Its name is for the caller to check. Other
    /// events go to [`Chain::closing`].
    pub fn next_ballot(&mut self) -> Result<Option<(Word, Option<Member>)>> {
        while let Some(Event { kind, height, payload, .. }) = self.next_event()? {
            let Some(payload) = payload else { continue };
            match kind {
                Kind::Ballot => return Ok(Some((payload, self.take(&payload)))),
                Kind::EncryptedTally => self.closing.tally = Some(self.nested(&payload, Totals::read, |it| it.tally)?),
                Kind::Result => self.closing.result = Some(self.data(&payload)?),
                _ => {
                    let made = self.nested(&payload, Owned::read, |it| it.payload)?.map(|(it, data)| (it.owner, data));
                    let Closing { shuffles, shares, .. } = &mut self.closing;
                    if shuffles.len() + shares.len() == MAX_LATER_EVENTS {
                        let cause = format!("it may have at most {MAX_LATER_EVENTS} shuffles and partial decryptions");
                        return Err(Error::refused("the archive", cause));
                    }
                    if kind == Kind::Shuffle { shuffles } else { shares }.push((height, made));
                }
            }
        }
        Ok(None)
    }

    /// A payload, and the data that it refers to.
    fn nested<T>(
        &mut self,
        hash: &Word,
        read: fn(&[u8]) -> Read<T>,
        inner: fn(&T) -> Word,
    ) -> Result<Read<(T, Member)>> {
        let outer = match self.data(hash)? {
            Ok(member) => read(&member.read()?),
            Err(flaw) => Err(flaw),
        };
        match outer {
            Ok(outer) => Ok(self.data(&inner(&outer))?.map(|member| (outer, member))),
            Err(flaw) => Ok(Err(flaw)),
        }
    }

    /// Reads to the end, and checks the remaining names. Returns how many members nothing refers to.
    pub fn finish(&mut self) -> Result<usize> {
        while self.next_ballot()?.is_some() {}
        let unused = self.held.values().filter(|(_, used)| !used).count();
        Vec::from_iter(self.held.keys().copied()).iter().try_for_each(|name| self.release(name)).map(|()| unused)
    }
}
