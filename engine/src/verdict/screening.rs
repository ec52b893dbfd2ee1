//! The stage that judges submissions: for a server as they come, and for an auditor from a record's files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use proofmill_formats::source::Source;
use proofmill_kernels::expansion::xor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::agreement::Entry;
use super::batch::{self, Flaw};
use super::claim::{Claim, Known};
use super::message::{self, HEADER_BYTES, Header, Kind, Round};
use super::policy::Space;
use super::record::Record;
use super::setup::Setup;
use super::tools::Tools;
use super::{Hash, Party};
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};

/// Of the submissions that make one file, or one piece of work.
pub const PIECE_BYTES: usize = 8 << 20;

/// Why a submission does not count. Only the last two prove anything of its sender: anyone could have made the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    Malformed,
    Stranger,
    NotOpen,
    Signature,
    /// In this slot.
    Proof(u32),
    Second,
}

impl Refusal {
    pub fn reason(self) -> Cow<'static, str> {
        match self {
            Refusal::Malformed => "the submission is malformed".into(),
            Refusal::Stranger => "its sender has not enrolled".into(),
            Refusal::NotOpen => "its round is not open".into(),
            Refusal::Signature => "its signature does not hold".into(),
            Refusal::Proof(slot) => format!("its proof for slot {slot} does not hold").into(),
            Refusal::Second => "its sender has made another for this round".into(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ruling {
    /// Who the submission says that it is from.
    pub client: Option<u32>,
    pub refusal: Option<Refusal>,
    pub(super) round: Round,
    /// Its digest, if it is known to be signed. A malformed one's signature is checked only in an audit.
    pub(super) signed: Option<Hash>,
    /// If it is in a [`Tally`], its bits at that one's places.
    pub(super) bits: Option<Vec<bool>>,
}

impl Ruling {
    pub(super) fn unjudged(header: Option<Header>, refusal: Option<Refusal>) -> Self {
        let (client, round) = (header.map(|header| header.sender), header.map_or_default(|header| header.round));
        Self { client, refusal, round, signed: None, bits: None }
    }

    /// Whether it is well formed and signed.
    pub(super) fn is_authentic(&self) -> bool {
        matches!(self.refusal, None | Some(Refusal::Proof(_)))
    }
}

/// The parts of each tally's sum.
pub type Sums = BTreeMap<Round, Vec<ByteBuf>>;

/// Submissions that are to be added up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tally {
    pub entries: Vec<Entry>,
    /// The bits of an XOR round that are traced.
    pub places: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Screening<'a> {
    setup: Cow<'a, Setup>,
    /// Without them, only form and signature are judged.
    proofs: bool,
    tallies: BTreeMap<Round, Tally>,
    /// Whether a member is a file of messages, and not a [`Piece`].
    in_files: bool,
    /// Submissions that are passed over, by path and place.
    copies: BTreeSet<(String, usize)>,
}

/// Submissions, after the place of the first among all.
#[derive(Serialize, Deserialize)]
struct Piece<'a>(usize, #[serde(borrow)] Vec<&'a Bytes>);

#[derive(Default, Serialize, Deserialize)]
pub struct Screened {
    /// For each member its path or its place, and a ruling for each submission.
    members: Vec<(String, usize, Vec<Ruling>)>,
    sums: Sums,
}

impl Stage for Screening<'_> {
    const NAME: &'static str = "checking submissions";
    const UNIT: &'static str = "submissions";
    type Partial = Screened;

    fn shard_bytes(&self) -> u64 {
        3 * PIECE_BYTES as u64
    }

    fn items(screened: &Screened) -> Option<usize> {
        Some(screened.members.iter().map(|(_, _, rulings)| rulings.len()).sum())
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Screened> {
        let tools = &Tools::on(worker.cpu(), worker.method(), &self.setup.roster.rules)?;
        // A server signs what follows from a sum once and for good, so it takes none from a GPU.
        let worker = if self.in_files || self.tallies.is_empty() { worker } else { &tools.worker };
        let files = shard.read()?;
        let (mut screened, mut messages, mut counts) = (Screened::default(), Vec::new(), Vec::new());
        for &(path, ref bytes) in &files {
            let (place, found) = match self.in_files {
                true => (0, message::split(path, bytes)?),
                false => {
                    let Piece(place, found) = postcard::from_bytes(bytes)?;
                    (place, found.into_iter().map(|message| &**message).collect())
                }
            };
            screened.members.push((path.to_owned(), place, Vec::new()));
            counts.push(found.len());
            let is_copy = |index| !self.copies.is_empty() && self.copies.contains(&(path.to_owned(), place + index));
            messages.extend(found.into_iter().enumerate().map(|(index, it)| if is_copy(index) { &[][..] } else { it }));
        }
        let mut rulings = Vec::from_iter(messages.iter().map(|message| self.admit(message)));
        let mut rounds: BTreeMap<Round, Vec<usize>> = BTreeMap::new();
        for (index, ruling) in rulings.iter().enumerate().filter(|(_, ruling)| ruling.refusal.is_none()) {
            rounds.entry(ruling.round).or_default().push(index);
        }
        for (round, indices) in rounds {
            let own = Vec::from_iter(indices.iter().map(|&index| messages[index]));
            let (judged, sum) = self.judge(worker, tools, round, &own)?;
            indices.into_iter().zip(judged).for_each(|(index, ruling)| rulings[index] = ruling);
            screened.sums.extend(sum.map(|sum| (round, vec![sum.into()])));
        }
        if self.in_files {
            self.check_signatures_of_malformed(tools, &messages, &mut rulings)?;
        }
        let mut rulings = rulings.into_iter();
        screened.members.iter_mut().zip(counts).for_each(|((.., own), count)| own.extend(rulings.by_ref().take(count)));
        Ok(screened)
    }
}

impl<'a> Screening<'a> {
    pub fn new(setup: &'a Setup, proofs: bool, tallies: BTreeMap<Round, Tally>) -> Self {
        Self { setup: Cow::Borrowed(setup), proofs, tallies, in_files: false, copies: BTreeSet::new() }
    }

    /// All that can be said without arithmetic.
    fn admit(&self, message: &[u8]) -> Ruling {
        let (rules, header) =
            (&self.setup.roster.rules, Header::parse(message).filter(|it| it.kind == Kind::Submission));
        let refusal = match (header, message::unseal(rules, message)) {
            (Some(header), _) if self.setup.clients.binary_search(&header.sender).is_err() => Some(Refusal::Stranger),
            (Some(Header { round, .. }), Some((draft, _))) if self.setup.flaw(round).is_none() => {
                (draft.len() != HEADER_BYTES + rules.submission_bytes(round)).then_some(Refusal::Malformed)
            }
            _ => Some(Refusal::Malformed),
        };
        Ruling::unjudged(header, refusal)
    }

    /// A malformed submission that is signed is still one of its sender's, of which there may be only one.
    fn check_signatures_of_malformed(&self, tools: &Tools, messages: &[&[u8]], rulings: &mut [Ruling]) -> Result<()> {
        let (roster, mut candidates, mut claims) = (&self.setup.roster, Vec::new(), Vec::new());
        for (ruling, message) in rulings.iter_mut().zip(messages) {
            if ruling.refusal == Some(Refusal::Malformed)
                && let Some(key) = ruling.client.and_then(|client| roster.key(Party::client(client)))
                && let Some((draft, signature)) = message::unseal(&roster.rules, message)
            {
                let (mut claim, digest) = (Claim::new(&roster.rules), message::digest(&self.setup.digest, draft));
                let key = claim.add(Space::Keys, key);
                claim.knowledge(&digest, key, signature);
                claims.push(claim);
                candidates.push((ruling, digest));
            }
        }
        if !claims.is_empty() {
            let flaws = tools.judge(&Known::new(&roster.rules), &claims)?;
            for ((ruling, digest), flaw) in candidates.into_iter().zip(flaws) {
                ruling.signed = flaw.is_none().then_some(digest);
            }
        }
        Ok(())
    }

    /// Rulings on admitted submissions to one round, and the sum of those that are in its tally.
    fn judge(
        &self,
        worker: &Worker,
        tools: &Tools,
        round: Round,
        messages: &[&[u8]],
    ) -> Result<(Vec<Ruling>, Option<Vec<u8>>)> {
        let (rules, slots) = (tools.rules, self.setup.slots(round)?);
        let mut known = Known::new(rules);
        let generators = self.proofs.then(|| slots.generators(tools)).transpose()?;
        let shared = slots.share(&mut known, &generators.unwrap_or_default());
        let read = |message: &&[u8]| {
            let (draft, signature) = message.split_at(message.len() - rules.signature_bytes());
            let (client, digest) = (message::number(&draft[4..]), message::digest(&self.setup.digest, draft));
            (
                (client, digest),
                slots.client_verify(shared, (client, &draft[HEADER_BYTES..]), (&digest, signature), self.proofs),
            )
        };
        let (entries, claims): (Vec<Entry>, Vec<Claim>) = messages.par_iter().map(read).unzip();
        let judged = batch::judge(worker, rules, &known, &Vec::from_iter(&claims))?;

        let (tally, mut rulings, mut counted) = (self.tallies.get(&round), Vec::new(), Vec::new());
        let body = |index: usize| &messages[index][HEADER_BYTES..][..rules.submission_bytes(round)];
        for (index, (entry, flaw)) in entries.iter().zip(&judged.flaws).enumerate() {
            let refusal = flaw.map(|flaw| match flaw {
                Flaw::Malformed => Refusal::Malformed,
                Flaw::Equation(0) => Refusal::Signature,
                Flaw::Equation(place) => Refusal::Proof(round.first + ((place - 1) / (2 + rules.vectors())) as u32),
            });
            let mut ruling = Ruling { client: Some(entry.0), refusal, round, signed: None, bits: None };
            ruling.signed = ruling.is_authentic().then_some(entry.1);
            if let Some(tally) =
                tally.filter(|tally| ruling.is_authentic() && tally.entries.binary_search(entry).is_ok())
            {
                ruling.bits =
                    Some(tally.places.iter().map(|&place| message::bit(body(index), place as usize)).collect());
                counted.push(index);
            }
            rulings.push(ruling);
        }
        let sum = match round.xor {
            _ if counted.is_empty() => None,
            true => Some(xor_all(counted.into_iter().map(body))),
            false => Some(judged.add_vectors(&counted, rules.vectors() * rules.length() * round.count as usize)?),
        };
        Ok((rulings, sum))
    }

    /// A ruling on each submission, and the parts of the sums.
    pub fn run_on(self, session: &Session, submissions: &[&[u8]]) -> Result<(Vec<Ruling>, Sums)> {
        let most = session.options().shard_bytes.map_or(PIECE_BYTES, |bytes| PIECE_BYTES.min(bytes as usize));
        let (mut pieces, mut size) = (Vec::<Piece>::new(), most);
        for (place, submission) in submissions.iter().enumerate() {
            if size >= most {
                pieces.push(Piece(place, Vec::new()));
                size = 0;
            }
            size += submission.len().max(HEADER_BYTES);
            pieces.last_mut().expect("there is a piece").1.push(Bytes::new(submission));
        }
        let mut members = Vec::new();
        let sums = self.add_each_once(
            |stage, merge| session.run(stage, pieces.iter().map(Ok), merge),
            |_, place, rulings| {
                members.push((place, rulings));
                Ok(())
            },
        )?;
        members.sort_unstable_by_key(|(place, _)| *place);
        Ok((members.into_iter().flat_map(|(_, rulings)| rulings).collect(), sums))
    }

    /// Gives `take` the path and the rulings of each of a record's files, in any order. Returns the parts of the sums.
    pub fn run_on_record(
        self,
        session: &Session,
        (record, source): (&Record, &Source),
        mut take: impl FnMut(&str, Vec<Ruling>) -> Result<()> + Send,
    ) -> Result<Sums> {
        Self { in_files: true, ..self }.add_each_once(
            |stage, merge| session.run_on_files(stage, (source, &record.root), record.submissions(source), merge),
            |path, _, rulings| take(path, rulings),
        )
    }

    /// Runs the stage, and gives each member's path, place and rulings to `take`. A retried submission may be there
    /// twice, and then the sums are made again without the copies.
    fn add_each_once(
        self,
        run: impl Fn(Self, &mut (dyn FnMut(Screened) -> Result<()> + Send)) -> Result<()>,
        mut take: impl FnMut(&str, usize, Vec<Ruling>) -> Result<()> + Send,
    ) -> Result<Sums> {
        let (mut again, mut seen, mut sums) = (Self { proofs: false, ..self.clone() }, HashSet::new(), Sums::new());
        let join = |sums: &mut Sums, more: Sums| {
            more.into_iter().for_each(|(round, parts)| sums.entry(round).or_default().extend(parts))
        };
        run(self, &mut |screened| {
            join(&mut sums, screened.sums);
            screened.members.into_iter().try_for_each(|(path, place, rulings)| {
                let copies = (place..).zip(&rulings).filter(|(_, it)| it.bits.is_some() && !seen.insert(it.signed));
                again.copies.extend(copies.map(|(place, _)| (path.clone(), place)));
                take(&path, place, rulings)
            })
        })?;
        if !again.copies.is_empty() {
            sums.clear();
            run(again, &mut |screened| {
                join(&mut sums, screened.sums);
                Ok(())
            })?;
        }
        Ok(sums)
    }
}

fn xor_all<'a>(mut parts: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut sum = parts.next().unwrap_or_default().to_vec();
    parts.for_each(|part| xor(&mut sum, part));
    sum
}

/// A round's sum, from its parts, of which there is at least one.
pub fn total(tools: &Tools, round: Round, sums: &Sums) -> Result<Vec<u8>> {
    let parts = sums[&round].iter().map(|part| &part[..]);
    if round.xor { Ok(xor_all(parts)) } else { tools.add_vectors(tools.rules.space(), &Vec::from_iter(parts)) }
}
