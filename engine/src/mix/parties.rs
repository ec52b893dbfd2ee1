//! The commands of a cascade's parties. Each reads the folder, checks what it relies on, and adds one file.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use proofmill_formats::json::to_file;
use proofmill_formats::mix::{self as files, Hex, Kind, MAX_ROWS, Party, Role, SETUP, Table};
use proofmill_formats::sink::{DraftFile, Sink};
use proofmill_formats::source::Source;
use proofmill_formats::{Error as FileError, messages};
use proofmill_kernels::secret::{Randomness, Secrecy};

use super::board::{self, Board};
use super::cascade::Cascade;
use super::checks::BATCH;
use super::examiner::{Drops, Examiner};
use super::keys::SecretKey;
use super::ledger::Ledger;
use super::request::{Action, Messages, Outcome, Request, message_column};
use super::review::{check_step, review};
use super::rules::Rules;
use super::state::State;
use super::{padding, universal, work};
use crate::job::Session;
use crate::{Error, Result};

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Usage(why.into()))
}

impl Request {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (_secrecy, folder) = (Secrecy::begin(), &self.cascade.0);
        let want = match self.action {
            Action::Init(plan) => {
                let rules = plan.rules(Randomness::system().bytes(16).reveal())?;
                let mut desk = Desk::new(&rules, folder, session)?;
                let mut sink = Sink::create(folder, 0)?;
                sink.add(SETUP, &to_file(&rules.setup)).and_then(|()| sink.finish())?;
                desk.outcome.waiting_for = rules.setup.parties().map(|party| party.to_string()).collect();
                return Ok(desk.outcome);
            }
            Action::Keys { .. } | Action::Encrypt { .. } => board::is_setup_or_key,
            Action::Step { .. } | Action::Decrypt { .. } => board::is_part,
        };
        session.monitor().begin("reading the cascade", "");
        let source = Source::open(folder, session.monitor().stop_flag())?;
        let Some(board) = Board::find(&source, want)? else {
            return refuse(format!("{} has no {SETUP}: `proofmill mix init` starts a cascade", folder.display()));
        };
        let rules = board.rules()?;
        let mut desk = Desk::new(&rules, &folder.join(&board.root), session)?;
        desk.allow_omissions = self.allow_omissions;
        if let Action::Keys { party, out } = &self.action {
            desk.keys(*party, &out.0)?;
            return Ok(desk.outcome);
        }
        let Some(cascade) = Cascade::check(&rules, &board, &mut desk.examiner)? else { return Err(desk.obstacle()) };
        let identity = const_hex::encode(cascade.identity);
        if self.identity.is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&identity)) {
            return refuse(format!("this is another cascade than the one expected: its identity is {identity}"));
        }
        desk.outcome.identity = Some(identity);
        match self.action {
            Action::Encrypt { messages, sender, to } => desk.encrypt(&cascade, messages, sender, to)?,
            Action::Step { key } => {
                let holder = desk.holder(&cascade, &key.0, Role::Router)?;
                desk.step(&cascade, &board, &holder)?;
            }
            Action::Decrypt { key, out } => desk.decrypt(&cascade, &board, key.map(|it| it.0), out.map(|it| it.0))?,
            Action::Init(_) | Action::Keys { .. } => unreachable!("these have returned"),
        }
        let work = session.work();
        desk.outcome.backend = work.backend();
        desk.outcome.warnings.extend(work.warnings);
        Ok(desk.outcome)
    }
}

/// A party with its key.
struct Holder {
    party: Party,
    key: SecretKey,
    path: PathBuf,
}

/// One party at work on one cascade.
struct Desk<'a> {
    rules: &'a Rules,
    folder: PathBuf,
    examiner: Examiner<'a>,
    allow_omissions: bool,
    outcome: Outcome,
}

impl<'a> Desk<'a> {
    fn new(rules: &'a Rules, folder: &Path, session: &'a Session) -> Result<Self> {
        if rules.is_weak() && !session.options().allow_weak_group {
            return refuse("the group is too small to keep a secret; --allow-weak-group admits it");
        }
        let (kind, message_bytes, binary) = (rules.kind(), rules.setup.message_bytes, rules.setup.binary);
        let outcome = Outcome { kind, message_bytes, binary, backend: "none".to_owned(), ..Outcome::default() };
        Ok(Self {
            rules,
            folder: folder.to_owned(),
            examiner: Examiner::new(rules, session)?,
            allow_omissions: false,
            outcome,
        })
    }

    fn obstacle(&self) -> Error {
        let cause = self.examiner.obstacle.as_deref().unwrap_or_default();
        FileError::refused(self.folder.display(), format_args!("{cause}; `proofmill verify` tells more")).into()
    }

    fn has(&self, path: &str) -> bool {
        self.folder.join(path).exists()
    }

    /// Where a new file goes. It is found out now whether it can be written.
    fn place(&self, path: &str) -> Result<PathBuf> {
        if !self.folder.is_dir() {
            return refuse("a cascade must be a folder while its parties work on it");
        }
        let place = self.folder.join(path);
        let parent = place.with_file_name("");
        fs::create_dir_all(&parent).map_err(|error| FileError::io(parent.display(), error))?;
        DraftFile::new(&place)?;
        Ok(place)
    }

    fn publish(&self, table: &Table, place: &Path, layout: &files::Layout) -> Result<()> {
        self.examiner.session.monitor().begin("writing", "");
        Ok(table.write(place, layout, &self.examiner.session.monitor().stop_flag())?)
    }

    fn keep_outside(&self, key: &Path) -> Result<()> {
        let beside = std::path::absolute(key).and_then(|key| key.with_file_name("").canonicalize());
        if beside.is_ok_and(|beside| self.folder.canonicalize().is_ok_and(|folder| beside.starts_with(folder))) {
            return refuse("a secret key must not be in the cascade's folder, which is public");
        }
        Ok(())
    }

    fn keys(&mut self, party: Party, out: &Path) -> Result<()> {
        if self.rules.setup.parties().all(|known| known != party) {
            return refuse(format!("this cascade has no {party}"));
        }
        let place = self.place(&files::key_path(party))?;
        self.keep_outside(out)?;
        DraftFile::private(out)?;
        let (secret, public) =
            SecretKey::generate(self.rules, party, &mut Randomness::system(), self.examiner.session)?;
        let mut draft = DraftFile::new(&place)?;
        draft.write_all(&to_file(&public)).map_err(|error| FileError::io(place.display(), error))?;
        // A published key whose secret is lost would block the cascade.
        secret.write(out)?;
        draft.finish().inspect_err(|_| _ = fs::remove_file(out))?;
        let absent = self.rules.setup.parties().filter(|&party| !self.has(&files::key_path(party)));
        (self.outcome.party, self.outcome.waiting_for) =
            (Some(party.to_string()), absent.map(|it| it.to_string()).collect());
        Ok(())
    }

    fn encrypt(
        &mut self,
        cascade: &Cascade,
        messages: Messages,
        sender: Option<String>,
        to: Option<u32>,
    ) -> Result<()> {
        let (rules, mut randomness) = (self.rules, Randomness::system());
        let sender = sender.unwrap_or_else(|| format!("sender-{}", const_hex::encode(randomness.bytes(8).reveal())));
        if !files::is_sender(&sender) {
            return refuse("a sender's name has up to 100 ASCII letters, digits and -_.@+, and starts with no sign");
        }
        let receiver = match (rules.kind(), to, rules.setup.receivers) {
            (Kind::Universal, Some(to), count) if (1..=count).contains(&to) => to,
            (Kind::Universal, None, 1) => 1,
            (Kind::Universal, _, count) => return refuse(format!("--to must name the receiver, from 1 to {count}")),
            (_, Some(_), _) => return refuse("only a universal cascade lets a sender choose the receiver"),
            (_, None, _) => 1,
        };
        let first_step = files::step_path(rules.steps()[0]);
        if self.has(&first_step) {
            return refuse("the batch is closed: the first router has taken its step");
        }
        let (place, messages) = (self.place(&files::submission_path(&sender))?, messages.read()?);
        if !(1..=MAX_ROWS).contains(&messages.len()) {
            return refuse(format!("there must be from 1 to {MAX_ROWS} messages, not {}", messages.len()));
        }
        let padded = padding::pad(rules, &messages)?;
        let table =
            work::submission(cascade, (&sender, receiver), padded.expose(), &mut randomness, self.examiner.session)?;
        self.publish(&table, &place, &rules.submission_layout())?;
        let late = "The first router took its step meanwhile, so these messages may not be in the batch.";
        self.outcome.warnings.extend(self.has(&first_step).then(|| late.to_owned()));
        (self.outcome.party, self.outcome.items) = (Some(sender), messages.len() as u64);
        Ok(())
    }

    fn holder(&mut self, cascade: &Cascade, path: &Path, role: Role) -> Result<Holder> {
        let key = SecretKey::read(path)?;
        self.keep_outside(path)?;
        let party = match cascade.holder(&key.signing_key()?) {
            None => return refuse(format!("{} is not the key of any party of this cascade", path.display())),
            Some(party) if party.role == role => party,
            Some(party) => {
                let command = if party.role == Role::Router { "step" } else { "decrypt" };
                return refuse(format!("this is the key of {party}, which is for `proofmill mix {command}`"));
            }
        };
        self.outcome.party = Some(party.to_string());
        Ok(Holder { party, key, path: path.to_owned() })
    }

    /// Checks the whole cascade, which must have come exactly as far as this party, or with none to its end.
    fn review<'f>(&mut self, cascade: &Cascade, board: &'f Board, next: Option<Party>) -> Result<State<'f>> {
        let before = Vec::from_iter(self.rules.steps().into_iter().take_while(|&party| Some(party) != next));
        if let Some(party) = before.iter().find(|&&party| board.file(&files::step_path(party)).is_none()) {
            return refuse(format!("the cascade is waiting for {party}"));
        }
        let state = review(cascade, board, &mut self.examiner)?;
        if self.examiner.obstacle.is_some() || state.steps != before.len() {
            return Err(self.obstacle());
        }
        let notes = self.examiner.audit.warnings.drain(..).filter(|note| note.starts_with("Files"));
        self.outcome.warnings.extend(notes);
        Ok(state)
    }

    fn step<'f>(&mut self, cascade: &Cascade, board: &'f Board, holder: &Holder) -> Result<State<'f>> {
        let (party, signer) = (holder.party, (holder.party, &holder.key));
        if board.file(&files::step_path(party)).is_some() {
            return refuse(format!("{party} has already taken its step"));
        }
        let place = self.place(&files::step_path(party))?;
        let mut state = self.review(cascade, board, Some(party))?;
        // The first router could otherwise take one sender alone, with filler of its own.
        if let (omitted @ 1.., false) = (self.examiner.audit.count(BATCH).unchecked, self.allow_omissions) {
            return refuse(format!(
                "files among the inputs that are not in the batch: {omitted}. Leaving senders out shrinks the crowd \
                 that hides the others; if they only came late, --allow-omissions goes on"
            ));
        }
        let ledger = Ledger::open(&holder.path, state.context(cascade, party))?;
        let enough = |state: &State| match (state.kept_rows().len(), self.rules.setup.minimum as usize) {
            (good, minimum) if good < minimum => {
                refuse(format!("the batch has {good} good items, and this cascade's minimum is {minimum}"))
            }
            _ => Ok(()),
        };
        enough(&state)?;
        let (mut table, header) =
            work::step(cascade, &mut state, signer, &mut Randomness::system(), &mut self.examiner)?;
        enough(&state)?;
        work::sign(cascade, signer, &mut table, &header)?;

        // A fault in this machine could otherwise publish a trace of a secret.
        self.examiner.drops = Drops::default();
        let Some(after) = check_step(cascade, &mut state, (party, &table, &header), &mut self.examiner)? else {
            let cause = self.examiner.obstacle.take().unwrap_or_default();
            return Err(Error::Internal(format!("the step failed its own check, and was not released: {cause}")));
        };
        ledger.spend()?;
        self.publish(&table, &place, &self.rules.step_layout(party))?;
        let Drops { count, listed } = std::mem::take(&mut self.examiner.drops);
        (self.outcome.items, self.outcome.dropped_count, self.outcome.dropped) = (table.rows() as u64, count, listed);
        self.outcome.waiting_for = self.rules.steps()[after.steps..].iter().map(Party::to_string).collect();
        Ok(after)
    }

    fn decrypt(&mut self, cascade: &Cascade, board: &Board, key: Option<PathBuf>, out: Option<PathBuf>) -> Result<()> {
        let rules = self.rules;
        out.iter().try_for_each(|out| messages::check_destination(out, rules.setup.binary))?;
        let holder = key.map(|path| self.holder(cascade, &path, Role::Receiver)).transpose()?;
        let state = match &holder {
            None if rules.kind() == Kind::Universal => return refuse("a universal cascade needs a receiver's --key"),
            Some(holder) if rules.kind().is_proven() && board.file(&files::step_path(holder.party)).is_none() => {
                self.step(cascade, board, holder)?
            }
            _ => {
                let state = self.review(cascade, board, None)?;
                let Drops { count, listed } = std::mem::take(&mut self.examiner.drops);
                (self.outcome.dropped_count, self.outcome.dropped) = (count, listed);
                state
            }
        };
        if !self.outcome.waiting_for.is_empty() {
            self.outcome
                .warnings
                .extend(out.map(|out| format!("{} was not written: more keys are needed.", out.display())));
            return Ok(());
        }
        let plaintexts = match holder.filter(|_| rules.kind() == Kind::Universal) {
            Some(Holder { key, .. }) => {
                universal::receive(rules.group(), &state.list, &key.exponent(rules.group()), self.examiner.session)?
            }
            None => state.list[state.list.len() / 2..].to_vec(),
        };
        let found = Vec::from_iter(padding::unpad(rules, &plaintexts)?.into_iter().flatten().map(Hex));
        if let empty @ 1.. = plaintexts[0].rows() - found.len() {
            self.outcome.warnings.push(format!("Items left out because they hold no well-formed message: {empty}."));
        }
        self.outcome.items = found.len() as u64;
        match out {
            Some(out) => {
                self.outcome.warnings.extend(messages::write(&out, &message_column(&found, rules.setup.binary))?)
            }
            None => self.outcome.messages = Some(found),
        }
        Ok(())
    }
}
