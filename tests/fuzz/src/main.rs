//! One libFuzzer program for all targets. `run.py` builds and runs it, and `docs/testing.md` describes it.
//!
//! `PROOFMILL_FUZZ` names a folder that has a target's name, and in it `samples/`, `corpus/` and `scratch/`. An input is a
//! byte that chooses one file among those of all the samples, and then the bytes that replace that file.

#![no_main]

mod audits;
mod containers;
mod mutate;
mod readers;
mod sample;
mod service;
mod state;
mod values;

use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use sample::{Case, Sample};

static HOME: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os("PROOFMILL_FUZZ").expect("PROOFMILL_FUZZ names a target's folder").into());

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| Sample::load_all(&HOME.join("samples")));

static TARGET: LazyLock<fn(&Case)> = LazyLock::new(|| match HOME.file_name().and_then(|name| name.to_str()) {
    Some("tar") => containers::tar,
    Some("zip" | "compressed") => containers::read,
    Some("arrow" | "parquet") => containers::table,
    Some("paths") => containers::paths,
    Some("json") => values::json,
    Some("elements") => values::elements,
    Some("messages") => values::messages,
    Some("read-electionguard") => readers::electionguard,
    Some("read-belenios") => readers::belenios,
    Some("read-helios") => readers::helios,
    Some("read-others") => readers::others,
    Some("flight") => service::flight,
    Some("configuration") => service::configuration,
    Some("equations") => service::equations,
    Some("state") => state::open,
    Some(name) if name.starts_with("verify-") => audits::verify,
    name => panic!("there is no target {name:?}"),
});

fn files() -> impl Iterator<Item = (&'static Sample, usize)> {
    SAMPLES.iter().flat_map(|sample| (0..sample.files.len()).map(move |index| (sample, index)))
}

fn start() {
    for (number, (sample, index)) in files().enumerate() {
        let seed = [&[u8::try_from(number).expect("a target has at most 256 files")], &sample.files[index].1[..]];
        std::fs::write(HOME.join(format!("corpus/seed-{number}")), seed.concat()).unwrap();
    }
    // libFuzzer's hook ends the run at any panic. But we catch those of Arrow's and Parquet's decoders on purpose, so
    // a panic outside our code only counts if it gets out of the target.
    let (abort, show) = (std::panic::take_hook(), std::env::var_os("PROOFMILL_FUZZ_PANICS").is_some());
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !file.contains("/registry/src/") && !file.starts_with("/rustc/") && !file.starts_with("library/") {
            abort(panic);
        } else if show {
            eprintln!("{panic}\n{}", std::backtrace::Backtrace::force_capture());
        }
    }));
}

fuzz_target!(init: start(), |input: &[u8]| {
    if let [number, bytes @ ..] = input
        && let Some((sample, index)) = files().nth(usize::from(*number))
    {
        TARGET(&Case { sample, index, bytes });
    }
});

fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, seed: u32| { mutate::mutate(input, size, most, seed) });
