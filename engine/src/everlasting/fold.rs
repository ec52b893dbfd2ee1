//! The prover's O(M) step, in constant time: the coefficients of F(u_0·X + ā_0, ..., u_m·X + ā_m; X).
//!
//! Folding variable j replaces each pair (without, with) of polynomials by X·without + (u_j·X + ā_j)·with. The first
//! folds, at most ten, touch nearly all the numbers. They are done at once, as the matrix times the coefficients of the
//! polynomials by which they multiply each column. The later ones have only the matrix's rows to work on.

use proofmill_kernels::matrix::Matrix;
use proofmill_kernels::secret::Secrets;

use crate::Result;

/// Polynomials in X, as a column for each degree.
type Polynomials = Vec<Secrets>;

fn times_x(polynomials: &[Secrets]) -> Polynomials {
    [Secrets::zeros(polynomials[0].ring(), polynomials[0].rows())]
        .into_iter()
        .chain(polynomials.iter().cloned())
        .collect()
}

/// Adds a·polynomials to `sums`, which are one degree higher.
fn add_multiple(mut sums: Polynomials, a: &Secrets, polynomials: &[Secrets]) -> Polynomials {
    sums.iter_mut().zip(polynomials).for_each(|(sum, column)| *sum = sum.add(&column.mul(a)));
    sums
}

/// The m + 2 coefficients, the constant first. The last is the roll's polynomial at u_0.
pub fn coefficients(matrix: &Matrix, u: &Secrets, a_bar: &Secrets) -> Result<Secrets> {
    let (ring, width) = (u.ring(), u.ring().bits().div_ceil(8));
    let low = (matrix.columns().ilog2() as usize).min(u.rows());
    let factor = |j: usize| (u.slice(j..j + 1), a_bar.slice(j..j + 1));
    let padded = |column: &Secrets, rows: usize| Secrets::concat([column, &Secrets::zeros(ring, rows - column.rows())]);

    let mut columns = vec![Secrets::from_public(ring, &1u8.into())];
    for (u, a) in (0..low).map(factor) {
        let scaled = Vec::from_iter(columns.iter().map(|column| column.mul(&u)));
        let with = add_multiple(times_x(&scaled), &a, &columns);
        columns = times_x(&columns).iter().zip(&with).map(|(without, with)| Secrets::concat([without, with])).collect();
    }
    let columns = Secrets::concat(columns.iter().map(|column| padded(column, matrix.columns())));
    let (product, wide) = matrix.secret_product(&columns.to_be_bytes(width))?;
    let column = |bytes| padded(&Secrets::from_be_bytes(ring, bytes, wide), 1 << (u.rows() - low));
    let mut rows: Polynomials = product.expose().chunks(matrix.rows() * wide).map(column).collect();

    // From the highest variable down, so that a pair is the two halves.
    for (u, a) in (low..u.rows()).rev().map(factor) {
        let half = rows[0].rows() / 2;
        let [without, with] = [0, half].map(|start| Vec::from_iter(rows.iter().map(|c| c.slice(start..start + half))));
        rows = add_multiple(times_x(&add_multiple(without, &u, &with)), &a, &with);
    }
    Ok(Secrets::concat(rows))
}
