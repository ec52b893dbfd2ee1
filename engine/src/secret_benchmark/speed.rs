//! Times the kernels as jobs call them: in shards, through a session.

use proofmill_kernels::Group;
use proofmill_kernels::secret::SecretBase::{Fixed, Rows};
use proofmill_kernels::secret::{Permutation, Randomness, Ring, SecretBytes, Secrets};
use serde::Serialize;

use crate::Result;
use crate::benchmark::Lap;
use crate::job::Session;
use crate::secret_powers::{multi_powers, powers};

/// The length of a shuffle proof's blinding values, unless the order is shorter.
const BLINDING_BITS: usize = 613;
const SHARED_BASES: usize = 8;
/// A base for each row costs about so many times a fixed one, and gets as many times fewer rows.
const FEWER_ROWS: usize = 16;

#[derive(Debug, Serialize)]
pub struct Figure {
    kernel: &'static str,
    /// Results, or the terms of multi-exponentiations.
    rows: usize,
    lap: Lap,
    right: bool,
}

/// The result and the time of a second run. The first builds the tables.
fn timed<T>(mut work: impl FnMut() -> Result<T>) -> Result<(T, Lap)> {
    work()?;
    Lap::of(work)
}

/// Every base is a known power of the generator, so the host can check a result with one power.
pub fn measure(session: &Session, group: &Group, rows: usize) -> Result<Vec<Figure>> {
    let (ring, randomness, g) = (Ring::new(group.order()), &mut Randomness::system(), group.generator());
    let (width, few, rows) = (group.element_bytes(), rows.div_ceil(FEWER_ROWS), rows.next_multiple_of(SHARED_BASES));
    let [logs, r, d] = [rows, rows, 1].map(|rows| Secrets::random(&ring, rows, randomness));
    let short = Secrets::random_bits(&ring, rows, BLINDING_BITS, randomness);
    let ends_are = |elements: &SecretBytes, logs: &Secrets| {
        let power = |row: usize| group.power(&g, &logs.slice(row..row + 1).reveal()[0]);
        elements.expose().starts_with(&power(0)) && elements.expose().ends_with(&power(logs.rows() - 1))
    };
    let mut figures = Vec::new();
    let mut note = |kernel, rows, lap, right| figures.push(Figure { kernel, rows, lap, right });

    let (x, lap) = timed(|| powers(session, group, None, &[(Fixed(&g), &logs)]))?;
    note("fixed-base power", rows, lap, ends_are(&x, &logs));

    let key = powers(session, group, None, &[(Fixed(&g), &d)])?.reveal();
    let blinded = |base: &[u8]| powers(session, group, Some(x.expose()), &[(Fixed(base), &r)]);
    let ((a, b), lap) = timed(|| Ok((blinded(&g)?, blinded(&key)?)))?;
    note("re-encryption", rows, lap, ends_are(&a, &logs.add(&r)) && ends_are(&b, &logs.add(&r.mul(&d))));

    let (bases, exponents) = (&x.expose()[..few * width], r.slice(0..few));
    let (found, lap) = timed(|| powers(session, group, None, &[(Rows(bases), &exponents)]))?;
    note("power", few, lap, ends_are(&found, &logs.slice(0..few).mul(&exponents)));

    let (found, lap) = timed(|| multi_powers(session, group, x.expose(), &short))?;
    note("term of one product", rows, lap, ends_are(&found, &logs.dot(&short)));

    let (found, lap) = timed(|| multi_powers(session, group, &x.expose()[..SHARED_BASES * width], &r))?;
    let log = |first: usize| r.slice(first..first + SHARED_BASES).dot(&logs.slice(0..SHARED_BASES));
    note("term on 8 shared bases", rows, lap, ends_are(&found, &Secrets::concat([0, rows - SHARED_BASES].map(log))));

    let ((permutation, moved), lap) = timed(|| {
        let (permutation, mut moved) = (Permutation::random(rows, randomness), x.clone());
        permutation.apply(moved.expose_mut(), width);
        Ok((permutation, moved))
    })?;
    note("permutation, drawn and applied", rows, lap, ends_are(&moved, &logs.permuted(&permutation)));
    Ok(figures)
}
