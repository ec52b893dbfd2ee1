//! What the administration does: preparing an election, collecting its ballots, and closing it. Anyone can check all of it.

use std::path::Path;

use proofmill_formats::everlasting::{
    Board, BoardWriter, Closing, MAX_BALLOT_BYTES, MAX_BALLOTS, Manifest, Numbers, PIECE_NUMBERS, Part, ballot_files,
};
use proofmill_formats::source::Source;
use proofmill_kernels::polynomial;
use proofmill_kernels::secret::Secrets;
use sha2::{Digest, Sha256};

use super::credential::{SecretFile, public_key};
use super::election::Election;
use super::parameters::Parameters;
use super::roll;
use super::tally::Roster;
use crate::job::{Machine, Monitor};
use crate::statement::Method;
use crate::{Converted, Error, Result};

/// Multiplies out the roll and writes the election. Returns it with its coefficients.
pub fn publish(
    manifest: Manifest,
    roll: Vec<u8>,
    writer: &mut BoardWriter,
    machine: &Machine,
    monitor: &Monitor,
) -> Result<(Election, Vec<u8>)> {
    monitor.begin("multiplying out the roll", "");
    let (level, stop) = (manifest.group, monitor.stop_flag());
    let progress = |share| {
        monitor.advance(0, share);
        if stop.load(std::sync::atomic::Ordering::Relaxed) {
            Err(proofmill_kernels::Error::Interrupted)
        } else {
            Ok(())
        }
    };
    let coefficients = machine.on_threads(|| polynomial::from_roots(Parameters::of(level).p(), &roll, progress))?;
    let (roll, coefficients) = (Numbers::new(roll, level), Numbers::new(coefficients, level));
    writer.election(&manifest, &roll.bytes, &coefficients.bytes)?;
    Ok((Election::new(manifest, &roll, &coefficients), coefficients.bytes))
}

/// Writes a board with no ballots yet, and returns the election's hash. `roll` has the public credentials.
pub fn prepare(out: &Path, manifest: Manifest, roll: Vec<u8>, machine: &Machine, monitor: &Monitor) -> Result<String> {
    let (level, refuse) = (manifest.group, |why: String| Err(Error::Usage(why)));
    manifest.check().map_err(|flaw| Error::Usage(flaw.to_string()))?;
    if roll.len() as u64 != manifest.roll * level.p_bytes() as u64 {
        return refuse(format!("a credential of {} has {} bytes", level.name(), level.p_bytes()));
    }
    if let Some(flaw) = Parameters::of(level).key_flaw(&manifest) {
        return refuse(flaw.to_owned());
    }
    let mut writer = BoardWriter::create(out, level, 2 * roll.len() as u64)?;
    monitor.begin("checking the roll", "");
    if let Some((later, earlier)) = roll::repeats(level, &roll).into_iter().min() {
        return refuse(format!("entry {later} of the roll repeats entry {earlier}"));
    }
    for (piece, entries) in roll.chunks(PIECE_NUMBERS * level.p_bytes()).enumerate() {
        let parts = machine.divide(1, 0, Method::Batched, |_, worker| roll::bad_entries(level, entries, worker))?;
        if let Some(index) = parts[0].value.first() {
            let index = piece * PIECE_NUMBERS + index;
            return refuse(format!("entry {index} of the roll is not a credential of {}", level.name()));
        }
    }
    let (election, _) = publish(manifest, roll, &mut writer, machine, monitor)?;
    writer.finish()?;
    Ok(const_hex::encode(election.hash))
}

/// Copies a board's ballots, and tells `each` of them.
fn copy_ballots(
    (source, board): (&Source, &Board),
    writer: &mut BoardWriter,
    monitor: &Monitor,
    mut each: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    monitor.begin("copying", "ballots");
    for member in board.ballots(source) {
        let member = member?;
        let path = member.path.trim_prefix(&board.root);
        for (path, file) in ballot_files(path, &member.read()?, board.manifest.group)? {
            each(&path, &file)?;
            writer.ballot(path, file)?;
            monitor.advance(1, source.position());
        }
    }
    Ok(())
}

/// Returns nothing if `source` holds no board.
pub fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let Some(board) = Board::read(source, true)? else { return Ok(None) };
    let mut writer = BoardWriter::table(out, board.manifest.group)?;
    writer.election(&board.manifest, &board.roll.bytes, &board.coefficients.bytes)?;
    copy_ballots((source, &board), &mut writer, monitor, |path, _| match Part::ballot_position(path) {
        Some(_) => Ok(()),
        None => Err(proofmill_formats::Error::malformed(path, "a row has a ballot, but not a ballot's path").into()),
    })?;
    board.closing.iter().try_for_each(|closing| writer.close(closing))?;
    let converted = Converted { format: board.manifest.group.name(), ballots: writer.rows, files: writer.files };
    writer.finish()?;
    Ok(Some(converted))
}

/// A new board that is being filled. It takes whatever is sent: judging is the audit's business.
pub struct Collector {
    election: Election,
    writer: BoardWriter,
    count: u64,
    fingerprints: Sha256,
    /// The closing of the board whose ballots were kept.
    closed: Option<Closing>,
}

impl Collector {
    pub(super) fn new(election: Election, writer: BoardWriter) -> Self {
        Self { election, writer, count: 0, fingerprints: Sha256::new(), closed: None }
    }

    /// Starts `out` with the election of `board`, and if they are to be kept with its ballots, which must all be there.
    pub fn open(board: &Path, out: &Path, keep: bool, monitor: &Monitor) -> Result<Self> {
        let (source, found, election) = super::open(board, true, monitor)?;
        let mut writer = BoardWriter::create(out, found.manifest.group, 2 * found.roll.bytes.len() as u64)?;
        writer.election(&found.manifest, &found.roll.bytes, &found.coefficients.bytes)?;
        if !keep {
            return Ok(Self::new(election, writer));
        }
        let mut roster = Roster::default();
        copy_ballots((&source, &found), &mut writer, monitor, |path, file| {
            roster.add(Part::ballot_position(path), Sha256::digest(file).into())
        })?;
        let (count, hash) = (roster.count, roster.hash(&election, found.closing.as_ref())?);
        let fingerprints = hash.map_err(|flaw| Error::Usage(format!("{} is not whole. {flaw}", board.display())))?;
        Ok(Self { election, writer, count, fingerprints, closed: found.closing })
    }

    /// Posts a ballot's file, and returns its name on the board.
    pub fn add(&mut self, mut file: Vec<u8>) -> Result<String> {
        if self.closed.is_some() {
            return Err(Error::Usage("the board is closed, and takes no more ballots".to_owned()));
        }
        if self.count == MAX_BALLOTS {
            return Err(Error::Usage(format!("a board takes at most {MAX_BALLOTS} ballots")));
        }
        // It stays too long, and so fails alone.
        file.truncate(MAX_BALLOT_BYTES + 1);
        let name = Part::Ballot(self.count).path();
        self.count += 1;
        self.fingerprints.update(Sha256::digest(&file));
        self.writer.ballot(name.clone(), file)?;
        Ok(name)
    }

    /// A board that was closed stays so. `key` is the file of the private key, which closing the board publishes.
    pub fn finish(self, close: bool, key: Option<&Path>) -> Result<()> {
        let read = |path| SecretFile::Key.read(path, self.election.manifest.group, 1);
        let key = key.map(read).transpose()?;
        self.finish_with(close, key)
    }

    pub(super) fn finish_with(mut self, close: bool, key: Option<Secrets>) -> Result<()> {
        let close = close || self.closed.is_some();
        if key.is_some() && !close {
            return Err(Error::Usage("a private key is published only with the closing".to_owned()));
        }
        let public = key.as_ref().map(|key| public_key(self.election.parameters(), key)).transpose()?;
        if public.is_some() && public != self.election.manifest.key() {
            return Err(Error::Usage("that is not this election's private key".to_owned()));
        }
        if close {
            let key =
                key.map(|key| const_hex::encode(key.to_be_bytes(self.election.manifest.group.q_bytes()).expose()));
            self.writer.close(&Closing {
                election: const_hex::encode(self.election.hash),
                ballots: self.count,
                digest: const_hex::encode(self.fingerprints.finalize()),
                key: key.or(self.closed.and_then(|closing| closing.key)),
            })?;
        }
        Ok(self.writer.finish()?)
    }
}
