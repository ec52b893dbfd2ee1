//! One party's shuffle, written as a proof directory.

use std::path::{Path, PathBuf};
use std::time::Instant;

use num_bigint::BigUint;
use proofmill_formats::sink::Sink;
use proofmill_formats::source::{Files, Source};
use proofmill_formats::verificatum::{INFO_FILE, Info, Shape};
use proofmill_kernels::secret::Randomness;
use serde::{Deserialize, Serialize};

use super::audit::{ACTIVE_FILE, INPUT_FILE, KEY_FILE, OUTPUT_FILE};
use super::numbered;
use super::oracle::{Batching, Piece};
use super::setting::{Key, Setting};
use crate::job::Session;
use crate::shuffle::{self, Commitments, Shuffled, Task, Transcript};
use crate::sums::{self, Numbers, Sum};
use crate::{Error, Result};

/// A shuffle of a user's ciphertexts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    #[serde(deserialize_with = "crate::request::path")]
    info: PathBuf,
    #[serde(deserialize_with = "crate::request::path")]
    key: PathBuf,
    #[serde(deserialize_with = "crate::request::path")]
    ciphertexts: PathBuf,
    #[serde(deserialize_with = "crate::request::path")]
    out: PathBuf,
    auxsid: String,
    /// That of the protocol info file, if not given.
    width: Option<usize>,
}

#[derive(Serialize)]
pub struct Receipt {
    ciphertexts: usize,
    backend: String,
    seconds: f64,
    /// The part of that time that went into checking the inputs and the proof.
    checking_seconds: f64,
    warnings: Vec<String>,
}

impl Order {
    pub fn run(&self, session: &Session) -> Result<Receipt> {
        let refuse = |path: &Path, why: &str| Error::from(proofmill_formats::Error::refused(path.display(), why));
        if !(1..=1024).contains(&self.auxsid.len())
            || !self.auxsid.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
        {
            return Err(Error::Usage("an auxsid is made of letters, digits and underscores".to_owned()));
        }
        let open = |path: &PathBuf| match Source::open(path, session.monitor().stop_flag())? {
            source if source.kind() == "file" => Ok(source),
            _ => Err(refuse(path, "it must be a plain file")),
        };
        let sources: Vec<Source> =
            [&self.info, &self.key, &self.ciphertexts].into_iter().map(open).collect::<Result<_>>()?;
        let files: Vec<Files> =
            sources.iter().map(|source| Files::list(source, |_| true)).collect::<std::result::Result<_, _>>()?;
        let [info_file, key, input] = [0, 1, 2].map(|index| files[index].iter().next().expect("a file holds itself"));

        let text = info_file.read_all(Info::MAX_BYTES)?;
        let info = Info::read(&text).map_err(|flaw| flaw.in_file(info_file.path()))?;
        let setting =
            Setting::new((&info, info_file.path()), &self.auxsid, self.width.unwrap_or(info.width), session.monitor())?;
        if info.threshold > 1 {
            return Err(refuse(&self.info, "its threshold is above 1, which one party's shuffle cannot meet"));
        }
        // n_r is what hides the permutation in k_E.
        let weakness = setting.weakness().or((info.slack_bits < 100).then(|| "<statdist> is below 100.".to_owned()));
        if let Some(why) = weakness.filter(|_| !session.options().allow_weak_group) {
            return Err(refuse(&self.info, &format!("{why} --allow-weak-group admits it")));
        }
        let key = setting.read_key(key)?;
        let is_void = key.values.iter().all(|value| *value == setting.group.identity());
        if let Some(why) =
            setting.key_flaw(&key).or(is_void.then(|| "it is the identity, which hides nothing".to_owned()))
        {
            return Err(refuse(&self.key, &why));
        }
        let (tree, rows) = setting.read_input(input)?;
        let sink = Sink::create(&self.out, directory_bytes(&setting, rows))?;

        let inputs: Vec<Vec<u8>> =
            (0..2 * setting.widths.columns()).map(|j| Ok(tree.rows(j, 0..rows)?)).collect::<Result<_>>()?;
        let size = setting.group.element_bytes();
        let sums = Vec::from_iter(inputs.iter().map(|column| Sum {
            rows,
            elements: Box::new(move |rows| Ok(column[rows.start * size..rows.end * size].to_vec())),
            exponents: None,
            are_members: false,
            with_product: false,
        }));
        let started = Instant::now();
        sums::totals(session, (&setting.group, "inputs"), &sums, |column, row| {
            Err(refuse(&self.ciphertexts, &format!("column {column} of row {row} is not in the group")))
        })?;
        let mut checking = started.elapsed();
        let shuffled = prove(session, &setting, (&key, &inputs), &mut Randomness::system(), |shuffled, task| {
            let started = Instant::now();
            shuffled.check(session, task).map(|()| checking += started.elapsed())
        })?;
        write(sink, (&setting, &text, &self.auxsid), (&key, &inputs), &shuffled)?;
        let work = session.work();
        Ok(Receipt {
            ciphertexts: rows,
            backend: work.backend(),
            seconds: work.seconds,
            checking_seconds: checking.as_secs_f64(),
            warnings: work.warnings.into_iter().collect(),
        })
    }
}

/// Shuffles and proves. `check` sees the result before anyone else.
pub fn prove(
    session: &Session,
    setting: &Setting,
    (key, inputs): (&Key, &[Vec<u8>]),
    rng: &mut Randomness,
    check: impl FnOnce(&Shuffled, Task) -> Result<()>,
) -> Result<Shuffled> {
    let (group, info, keys) = (&setting.group, setting.info, &setting.widen(key));
    let rows = inputs[0].len() / group.element_bytes();
    let generators = &setting.generators(session, rows)?.rows(0..rows)?;
    let (start, blinding_bits) =
        (&generators[..group.element_bytes()], info.batching_bits + info.challenge_bits + info.slack_bits);
    let task = Task { group, keys, inputs, generators, start, blinding_bits };
    let shuffled = shuffle::shuffle(session, task, &mut Hashes { setting, task, rows, batching: None }, rng)?;
    check(&shuffled, task).map(|()| shuffled)
}

struct Hashes<'a> {
    setting: &'a Setting<'a>,
    task: Task<'a>,
    rows: usize,
    batching: Option<Batching>,
}

fn slices(columns: &[Vec<u8>]) -> Vec<&[u8]> {
    columns.iter().map(Vec::as_slice).collect()
}

fn commitment_columns(Commitments { chain, b, a, c, d, f }: &Commitments) -> Vec<&[u8]> {
    [chain, a, b, c, d].into_iter().chain(f).map(Vec::as_slice).collect()
}

impl Transcript for Hashes<'_> {
    fn batching(&mut self, outputs: &[Vec<u8>], permutation: &[u8]) -> Result<Numbers> {
        let Self { setting, task, rows, .. } = *self;
        let lists = [task.generators, permutation].map(|list| Piece::Columns(Shape::Elements(rows), vec![list]));
        let ciphertexts = [task.inputs, outputs].map(|list| Piece::Columns(setting.ciphertexts(rows), slices(list)));
        let batching = setting.oracle.batching(setting.statement(lists, Some((task.keys, ciphertexts))))?;
        Ok(self.batching.insert(batching).vector.draws(0..rows))
    }

    fn challenge(&mut self, commitments: &Commitments) -> Result<BigUint> {
        let ([shape, _], batching) =
            (self.setting.proof_shapes(self.rows, true), self.batching.as_ref().expect("e comes before v"));
        self.setting.oracle.challenge(batching, vec![Piece::Columns(shape, commitment_columns(commitments))])
    }
}

pub fn directory_bytes(setting: &Setting, rows: usize) -> u64 {
    let [commitment, reply] = setting.proof_shapes(rows, true).map(|shape| shape.bytes(&setting.codec));
    3 * setting.ciphertexts(rows).bytes(&setting.codec) + commitment * 3 / 2 + reply
}

/// `info` is the text of the protocol info file.
pub fn write(
    mut sink: Sink,
    (setting, info, auxsid): (&Setting, &[u8], &str),
    (key, inputs): (&Key, &[Vec<u8>]),
    shuffled: &Shuffled,
) -> Result<()> {
    sink.add(INFO_FILE, info)?;
    let mut add = |path: &str, bytes: &[u8]| sink.add(&format!("nizkp/{path}"), bytes);
    let width = setting.widths.width.to_string();
    for (path, text) in [
        ("version", &*setting.info.version),
        ("type", "shuffling"),
        ("auxsid", auxsid),
        ("width", &width),
        (ACTIVE_FILE, "1"),
    ] {
        add(path, text.as_bytes())?;
    }
    let Shuffled { k_a, k_b, k_c, k_d, k_e, k_f, .. } = shuffled;
    let (rows, replies) = (k_e.iter().len(), [k_a, k_b, k_c, k_d, k_e].map(Numbers::bytes));
    let [commitment, reply] = setting.proof_shapes(rows, true);
    let trees = [
        (KEY_FILE.to_owned(), setting.widths.public_key(), [slices(&key.bases), slices(&key.values)].concat()),
        (INPUT_FILE.to_owned(), setting.ciphertexts(rows), slices(inputs)),
        (OUTPUT_FILE.to_owned(), setting.ciphertexts(rows), slices(&shuffled.outputs)),
        (numbered("Ciphertexts", 1), setting.ciphertexts(rows), slices(&shuffled.outputs)),
        (numbered("PermutationCommitment", 1), Shape::Elements(rows), vec![&shuffled.permutation]),
        (numbered("PoSCommitment", 1), commitment, commitment_columns(&shuffled.commitments)),
        (numbered("PoSReply", 1), reply, replies.into_iter().chain(k_f.iter()).collect()),
    ];
    for (path, shape, columns) in trees {
        add(&path, &shape.write(&setting.codec, columns))?;
    }
    Ok(sink.finish()?)
}
