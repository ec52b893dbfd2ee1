//! `time_curves CURVE OPERATION SIZE THREADS` times the CPU kernels as `bench/peers` times other libraries.
//!
//! Besides `multi-power` and `decode` it has `equal-power`, a sum whose scalars are all the same, and `range-proof`,
//! the group arithmetic of ElectionGuard's proof that a ciphertext holds 0 or 1.

use std::error::Error;
use std::time::Instant;

use num_bigint::BigUint;
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Base, Curve, Exponents, Group, Kernels, Row, Term, rows_of};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

const USAGE: &str = "usage: time_curves CURVE multi-power|equal-power|decode|range-proof SIZE THREADS";
/// Runs are repeated until they have taken this long.
const SECONDS: f64 = 1.0;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [curve, operation, size, threads] = &arguments[..] else { return Err(USAGE.into()) };
    let (group, size, threads) = (Group::curve(Curve::from_name(curve).ok_or(USAGE)?), size.parse()?, threads.parse()?);
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
    let kernels = Kernels::new(group.clone(), cpu::arithmetic(&group, Isa::best())?, Default::default());

    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut scalar = || BigUint::from_bytes_le(&rng.random::<[u8; 80]>()) % group.order();
    let mut points = |count: usize| {
        let terms: Vec<[Term; 1]> = (0..count).map(|_| [(Base::Fixed(0), scalar())]).collect();
        kernels.evaluate(&[], &[group.generator()], &Vec::from_iter(terms.iter().map(|terms| &terms[..])))
    };
    let seconds = match operation.as_str() {
        "multi-power" | "equal-power" => {
            let (column, same) = (kernels.decode(&points(size)?)?.0, scalar());
            let mut exponents = Exponents::new(group.order().bits() as usize);
            (0..size).for_each(|_| exponents.push(&if operation == "equal-power" { same.clone() } else { scalar() }));
            let bases = Vec::from_iter(rows_of(0, &column));
            best(|| kernels.encode(&kernels.multi_power(&[&column], &bases, &exponents)?))
        }
        "decode" => {
            let encoded = points(size)?;
            best(|| kernels.non_members(&kernels.decode(&encoded)?.0))
        }
        "range-proof" => {
            let (encoded, fixed) = (points(2 * size)?, [group.generator(), points(1)?]);
            let list = |i: usize| [(Base::Fixed(i / 2 % 2), scalar()), (Row::new(0, i / 2).into(), scalar())];
            let lists: Vec<[Term; 2]> = (0..4 * size).map(list).collect();
            let lists = Vec::from_iter(lists.iter().map(|terms| &terms[..]));
            best(|| kernels.evaluate(&[&kernels.decode(&encoded)?.0], &fixed, &lists))
        }
        _ => return Err(USAGE.into()),
    }?;
    let library = format!("proofmill {}", Isa::best().name());
    let report = serde_json::json!({
        "curve": curve, "operation": operation, "size": size, "threads": threads, "library": library, "seconds": seconds
    });
    println!("{report}");
    Ok(())
}

fn best<T, E>(work: impl Fn() -> Result<T, E>) -> Result<f64, E> {
    let (first, mut best) = (Instant::now(), f64::INFINITY);
    while first.elapsed().as_secs_f64() < SECONDS {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}
