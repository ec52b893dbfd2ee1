//! The constant-time kernels as secret stages, so on a session's threads, GPUs or cluster.

use std::ops::Range;

use proofmill_kernels::Group;
use proofmill_kernels::secret::{SecretBase, SecretBytes, Secrets, rows_of_powers};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::job::{Decoder, Session, Shard, Stage, Task, Worker};

pub(crate) const STAGES: &[Decoder] = &[Task::decoder::<Powers>];

/// The bytes of elements in a piece of work: enough that what a call costs on no rows is a few hundredths of it.
const PIECE_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Powers {
    group: Group,
}

/// One call of a kernel.
#[derive(Serialize, Deserialize)]
enum Piece {
    Rows { factors: Option<SecretBytes>, terms: Vec<Term> },
    Products { bases: SecretBytes, exponents: Secrets },
}

#[derive(Serialize, Deserialize)]
struct Term {
    is_fixed: bool,
    bases: SecretBytes,
    exponents: Secrets,
}

impl Term {
    fn base(&self) -> SecretBase<'_> {
        if self.is_fixed { SecretBase::Fixed(self.bases.expose()) } else { SecretBase::Rows(self.bases.expose()) }
    }
}

impl Stage for Powers {
    const NAME: &'static str = "secret powers";
    const UNIT: &'static str = "pieces";
    const SECRET: bool = true;

    /// Elements, each with the place of its first byte in the result.
    type Partial = Vec<(usize, SecretBytes)>;

    /// Each piece is a shard.
    fn shard_bytes(&self) -> u64 {
        1
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let kernels = worker.kernels(&self.group)?;
        let run = |(place, piece)| {
            let elements = match piece {
                Piece::Rows { factors, terms } => {
                    let terms = Vec::from_iter(terms.iter().map(|term| (term.base(), &term.exponents)));
                    kernels.secret_powers(factors.as_ref().map(SecretBytes::expose), &terms)
                }
                Piece::Products { bases, exponents } => kernels.secret_multi_powers(bases.expose(), &exponents),
            };
            Ok((place, elements?))
        };
        shard.parse(|_, bytes| postcard::from_bytes(bytes))?.into_iter().map(|piece| run(piece?)).collect()
    }
}

/// Runs pieces, each with the row of the result at which its own rows start.
fn run(
    session: &Session,
    group: &Group,
    rows: usize,
    pieces: impl ExactSizeIterator<Item = (usize, Piece)> + Send,
) -> Result<SecretBytes> {
    let width = group.element_bytes();
    let mut result = SecretBytes::zeros(rows * width);
    session.run(Powers { group: group.clone() }, pieces.map(|(row, piece)| Ok((row * width, piece))), |parts| {
        for (place, part) in parts {
            result.expose_mut()[place..][..part.expose().len()].copy_from_slice(part.expose());
        }
        Ok(())
    })?;
    Ok(result)
}

/// 0 to `count` in parts of about equal size, of at most `most`.
fn parts(count: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let size = count.div_ceil(count.div_ceil(most.max(1)).max(1)).max(1);
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

fn elements(group: &Group, column: &[u8], rows: &Range<usize>) -> SecretBytes {
    column[rows.start * group.element_bytes()..rows.end * group.element_bytes()].to_vec().into()
}

/// [`proofmill_kernels::Kernels::secret_powers`].
pub fn powers(
    session: &Session,
    group: &Group,
    factors: Option<&[u8]>,
    terms: &[(SecretBase, &Secrets)],
) -> Result<SecretBytes> {
    let count = rows_of_powers(group, factors, terms);
    let piece = |rows: Range<usize>| {
        let term = |&(base, exponents): &(SecretBase, &Secrets)| {
            let exponents = exponents.slice(if exponents.rows() == 1 { 0..1 } else { rows.clone() });
            match base {
                SecretBase::Fixed(base) => Term { is_fixed: true, bases: base.to_vec().into(), exponents },
                SecretBase::Rows(bases) => Term { is_fixed: false, bases: elements(group, bases, &rows), exponents },
            }
        };
        let factors = factors.map(|factors| elements(group, factors, &rows));
        (rows.start, Piece::Rows { factors, terms: terms.iter().map(term).collect() })
    };
    run(session, group, count, parts(count, PIECE_BYTES / group.element_bytes() / terms.len().max(1)).map(piece))
}

/// [`proofmill_kernels::Kernels::secret_multi_powers`].
pub fn multi_powers(session: &Session, group: &Group, bases: &[u8], exponents: &Secrets) -> Result<SecretBytes> {
    let (width, n) = (group.element_bytes(), bases.len() / group.element_bytes());
    if n == 0 {
        return Ok(group.identity().into());
    }
    assert!(
        bases.len() == n * width && exponents.rows().is_multiple_of(n),
        "each product has an exponent for each base"
    );
    // A piece has some of the bases, for some of the products.
    let (k, most) = (exponents.rows() / n, PIECE_BYTES / width);
    let blocks = parts(n, most);
    let products = |(block, columns): (usize, Range<usize>)| {
        parts(k, 4 * most / columns.len()).map(move |rows| (block * k + rows.start, rows, columns.clone()))
    };
    let piece = |(place, rows, columns): (usize, Range<usize>, Range<usize>)| {
        let row = |row: usize| exponents.slice(row * n + columns.start..row * n + columns.end);
        let exponents = if columns.len() == n {
            exponents.slice(rows.start * n..rows.end * n)
        } else {
            Secrets::concat(rows.map(row))
        };
        (place, Piece::Products { bases: elements(group, bases, &columns), exponents })
    };
    let pieces = Vec::from_iter(blocks.clone().enumerate().flat_map(products));
    let partial = run(session, group, blocks.len() * k, pieces.into_iter().map(piece))?;
    if blocks.len() == 1 || k == 0 {
        return Ok(partial);
    }
    let one = Secrets::from_public(exponents.ring(), &1u8.into());
    let terms = Vec::from_iter(partial.expose().chunks(k * width).map(|block| (SecretBase::Rows(block), &one)));
    powers(session, group, None, &terms)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proofmill_kernels::Curve;
    use proofmill_kernels::secret::{Randomness, Ring};

    use super::*;
    use crate::job::{Machine, Options};

    /// The kernels, which get each call whole, are the oracle.
    #[test]
    fn pieces_add_up_to_the_whole_call() {
        let (group, options) = (Group::curve(Curve::P256).uncompressed(), Options::default());
        let (ring, g, width) = (Ring::new(group.order()), group.generator(), group.element_bytes());
        let kernels = Machine::new(&options, Arc::default()).unwrap().install(|device| device.kernels(&group)).unwrap();
        let (session, rows) = (Session::local(options, Arc::default()).unwrap(), PIECE_BYTES / width + 1);
        let mut randomness = Randomness::seeded(&mut <rand::rngs::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(1));
        let mut draw = |rows: usize| Secrets::random_bits(&ring, rows, 12, &mut randomness);

        let (each, one) = (draw(rows), draw(1));
        let bases = kernels.secret_powers(None, &[(SecretBase::Fixed(&g), &draw(rows))]).unwrap().reveal();
        let terms = [(SecretBase::Fixed(&g), &each), (SecretBase::Rows(&bases), &one)];
        let found = powers(&session, &group, Some(&bases), &terms).unwrap();
        assert!(found.expose() == kernels.secret_powers(Some(&bases), &terms).unwrap().expose());
        assert_eq!(session.work().devices[0].shards, 3);
        assert!(powers(&session, &group, Some(&[]), &[(SecretBase::Fixed(&g), &one)]).unwrap().expose().is_empty());

        for (n, k) in [(rows, 1), (rows, 9), (5, rows), (0, 1), (rows, 0)] {
            let (bases, exponents) = (&bases[..n * width], draw(n * k));
            let found = multi_powers(&session, &group, bases, &exponents).unwrap();
            assert!(found.expose() == kernels.secret_multi_powers(bases, &exponents).unwrap().expose(), "{k} of {n}");
        }
    }
}
