//! A test directory: one party's shuffle of random ciphertexts, under a key whose secret no one knows.

use std::path::Path;
use std::sync::Arc;

use proofmill_formats::sink::Sink;
use proofmill_formats::verificatum::{GroupName, HashName, INFO_FILE, Info, MAX_WIDTH, Widths};
use proofmill_kernels::secret::Randomness;
use rand::RngExt;
use serde::Deserialize;

use super::generators::Generators;
use super::oracle::Prg;
use super::setting::{CURVES, Key, MAX_ROWS, Setting};
use super::write::{directory_bytes, prove, write};
use crate::job::{Monitor, Options, Session};
use crate::sums::Numbers;
use crate::{Error, Recipe, Result, groups};

const GROUPS: [&str; 6] = ["p256", "p384", "p521", "rfc3526-2048", "rfc3526-3072", "rfc3526-4096"];
const AUXSID: &str = "default";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    width: usize,
    key_width: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self { width: 1, key_width: 1 }
    }
}

pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let (Shape { width, key_width }, name) = (recipe.shape()?, GROUPS[recipe.group_among(&GROUPS)?]);
    if recipe.count > MAX_ROWS as u64 || !(1..=MAX_WIDTH).contains(&width.saturating_mul(key_width)) {
        return Err(Error::Usage(format!(
            "the count may be up to {MAX_ROWS}, and width times key width from 1 to {MAX_WIDTH}"
        )));
    }
    let (group, rows, mut rng) = (groups::named(name)?, recipe.count as usize, recipe.rng());
    let group_name = match CURVES.iter().find(|(curve, _)| Some(*curve) == group.as_curve()) {
        Some((_, [name, ..])) => GroupName::Curve((*name).to_owned()),
        None => GroupName::Modular { p: group.modulus().clone(), q: group.order().clone(), g: 2u8.into() },
    };
    let sid = format!("Generated{:016x}", rng.random::<u64>());
    let text = Info::write_for_one_party(&sid, &group_name, Widths { width, key_width });
    let info = Info::read(text.as_bytes()).map_err(|flaw| flaw.in_file(INFO_FILE))?;
    let (session, setting) = (
        Session::local(options.clone(), Arc::clone(monitor))?,
        Setting::new((&info, INFO_FILE), AUXSID, width, monitor)?,
    );
    let sink = Sink::create(out, directory_bytes(&setting, rows))?;

    // Any two members are a ciphertext.
    let mut members = |count: usize| {
        let stream =
            Prg::new(HashName::Sha256, rng.random::<[u8; 32]>().to_vec(), group.modulus().bits() as usize + 64);
        Generators::derive(&session, &setting.group, &stream, count)?.rows(0..count)
    };
    let values = members(key_width)?.chunks(setting.group.element_bytes()).map(<[u8]>::to_vec).collect();
    let key = Key { bases: vec![setting.group.generator(); key_width], values };
    let inputs: Vec<Vec<u8>> = (0..2 * width * key_width).map(|_| members(rows)).collect::<Result<_>>()?;
    let mut shuffled = prove(&session, &setting, (&key, &inputs), &mut Randomness::seeded(&mut rng), |_, _| Ok(()))?;

    let mut faulty = rand::seq::index::sample(&mut rng, rows, recipe.faults as usize).into_vec();
    faulty.sort_unstable();
    let (size, mut replies) = (shuffled.k_b.width(), shuffled.k_b.bytes().to_vec());
    faulty.iter().for_each(|row| replies[(row + 1) * size - 1] ^= 1);
    shuffled.k_b = Numbers::new(size, replies);
    write(sink, (&setting, text.as_bytes(), AUXSID), (&key, &inputs), &shuffled)?;
    Ok(faulty.iter().map(|row| format!("party 1 / row {row}")).collect())
}
