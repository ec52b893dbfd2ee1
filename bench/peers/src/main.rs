//! `proofmill-peers CURVE OPERATION SIZE THREADS` prints one JSON object, with the best time of a few runs.
//!
//! - `multi-power`: one sum over SIZE validated points, with random scalars as wide as the order.
//! - `decode`: SIZE compressed points to validated ones, with the membership test.
//! - `expand`, with `dpf` for the curve: one key of a tree DPF over SIZE cells of 160 bytes.

mod dpf;
mod libraries;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use libraries::{Blst, Ed25519, Library, P256, P384, Ristretto255};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

const USAGE: &str = "\
usage: proofmill-peers bls12-381-g1|ed25519|ristretto255|p256|p384 multi-power|decode SIZE THREADS
       proofmill-peers dpf expand SIZE THREADS";
/// Runs are repeated until they have taken this long.
const SECONDS: f64 = 1.0;

fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args().skip(1))) {
        Some(report) => println!("{report}"),
        None => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn run(arguments: &[String]) -> Option<String> {
    let [curve, operation, size, threads] = arguments else { return None };
    let [size, threads] = [size, threads].map(|number| number.parse::<usize>().ok().filter(|&number| number > 0));
    let (size, threads) = (size?, threads?);
    use_threads(threads);
    let measure = match curve.as_str() {
        "bls12-381-g1" => measure::<Blst>,
        "ed25519" => measure::<Ed25519>,
        "ristretto255" => measure::<Ristretto255>,
        "p256" => measure::<P256>,
        "p384" => measure::<P384>,
        "dpf" if operation == "expand" => |_: &str, cells| dpf::expand(cells),
        _ => return None,
    };
    let (library, seconds) = measure(operation, size)?;
    let asked = format!(r#""curve": "{curve}", "operation": "{operation}", "size": {size}, "threads": {threads}"#);
    Some(format!(r#"{{{asked}, "library": "{library}", "seconds": {seconds}}}"#))
}

/// blst starts a thread for each processor that it may use, so the process gives up the others.
fn use_threads(threads: usize) {
    #[cfg(target_os = "linux")]
    {
        use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
        let (allowed, mut kept) = (sched_getaffinity(None).expect("a process has an affinity"), CpuSet::new());
        (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).take(threads).for_each(|cpu| kept.set(cpu));
        sched_setaffinity(None, &kept).expect("a process may give up processors");
    }
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().expect("there is no pool yet");
}

fn measure<L: Library>(operation: &str, size: usize) -> Option<(&'static str, f64)> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut scalar = || {
        let mut bytes = [0; 64];
        rng.fill_bytes(&mut bytes);
        L::scalar(&bytes)
    };
    let seconds = match operation {
        "multi-power" => {
            let (points, scalars) = (L::points(&scalar(), size), Vec::from_iter((0..size).map(|_| scalar())));
            best(|| L::multi_power(&points, &scalars))
        }
        "decode" => {
            let encodings: Vec<Vec<u8>> = L::points(&scalar(), size).par_iter().map(L::encode).collect();
            best(|| encodings.par_iter().map(|bytes| L::decode(bytes).expect("a member")).collect::<Vec<_>>())
        }
        _ => return None,
    };
    Some((L::NAME, seconds))
}

fn best<T>(mut work: impl FnMut() -> T) -> f64 {
    let (first, mut best) = (Instant::now(), f64::INFINITY);
    while first.elapsed().as_secs_f64() < SECONDS {
        let start = Instant::now();
        black_box(work());
        best = best.min(start.elapsed().as_secs_f64());
    }
    best
}
