//! Products with a constant, as matrices whose entry (k, j) depends only on k − j.
//!
//! Such a matrix of size n is given by 2n entries: (k, j) is at n + k − j, and the first is not used.

use super::karatsuba::add;
use super::lanes::Lanes;
use super::leaf::Diagonals;

/// A matrix of 2^d blocks a side, as the 3^d leaves of
///
/// ```text
/// ⎛T U⎞ ⎛v0⎞   ⎛T·(v0 + v1) + (U − T)·v1⎞
/// ⎝D T⎠ ⎝v1⎠ = ⎝T·(v0 + v1) + (D − T)·v0⎠
/// ```
pub struct Toeplitz<const H: usize>(Vec<Diagonals<H>>);

impl<const H: usize> Toeplitz<H> {
    pub fn new<L: Lanes>(entries: &[i64]) -> Self {
        if entries.len() == 2 * H {
            return Self(vec![Diagonals::new::<L>(entries)]);
        }
        let half = entries.len() / 4;
        let [up, main, down] = [0, half, 2 * half].map(|start| &entries[start..start + 2 * half]);
        let less_main = |part: &[i64]| part.iter().zip(main).map(|(a, b)| a - b).collect();
        Self([main.to_vec(), less_main(up), less_main(down)].iter().flat_map(|part| Self::new::<L>(part).0).collect())
    }

    /// Adds the product of the matrix and `vector` to `sums`. The scratch is as long as the vector.
    #[inline(always)]
    pub fn multiply_add<L: Lanes>(
        &self,
        lanes: L,
        vector: &[[L::Word; H]],
        sums: &mut [[L::Sum; H]],
        spare: &mut [[L::Word; H]],
    ) {
        multiply_add(lanes, &self.0, vector, sums, spare);
    }
}

#[inline(always)]
fn multiply_add<L: Lanes, const H: usize>(
    lanes: L,
    leaves: &[Diagonals<H>],
    vector: &[[L::Word; H]],
    sums: &mut [[L::Sum; H]],
    spare: &mut [[L::Word; H]],
) {
    match leaves {
        [leaf] => leaf.multiply_add(lanes, &vector[0], &mut sums[0]),
        _ => split(lanes, leaves, vector, sums, spare),
    }
}

fn split<L: Lanes, const H: usize>(
    lanes: L,
    leaves: &[Diagonals<H>],
    vector: &[[L::Word; H]],
    sums: &mut [[L::Sum; H]],
    spare: &mut [[L::Word; H]],
) {
    lanes.enter(
        #[inline(always)]
        move || {
            let (half, third) = (vector.len() / 2, leaves.len() / 3);
            let ((v0, v1), (y0, y1)) = (vector.split_at(half), sums.split_at_mut(half));
            let (v_sum, spare) = spare.split_at_mut(half);
            // y1 −= y0 before the shared product and y1 += y0 after it add that product to both, in place.
            for block in 0..half {
                add(&v0[block], &v1[block], &mut v_sum[block]);
                let (y0, y1) = (&y0[block], &mut y1[block]);
                for k in 0..H {
                    y1[k] = y1[k] - y0[k];
                }
            }
            multiply_add(lanes, &leaves[..third], v_sum, y0, spare);
            for (y0, y1) in y0.iter().zip(&mut *y1) {
                for k in 0..H {
                    y1[k] = y1[k] + y0[k];
                }
            }
            multiply_add(lanes, &leaves[third..2 * third], v1, y0, spare);
            multiply_add(lanes, &leaves[2 * third..], v0, y1, spare);
        },
    );
}

/// The product with a constant polynomial modulo x^n − 1, from those modulo x^(n/2) − 1 and x^(n/2) + 1:
///
/// ```text
/// ⎛A B⎞ ⎛v0⎞   ⎛(s + d)/2⎞        s = (A + B)·(v0 + v1)
/// ⎝B A⎠ ⎝v1⎠ = ⎝(s − d)/2⎠        d = (A − B)·(v0 − v1)
/// ```
pub enum Cyclic<L: Lanes, const H: usize> {
    Leaf(Diagonals<H>),
    Halves {
        sum: Box<Self>,
        difference: Toeplitz<H>,
        /// What keeps v0 − v1 positive, and minus its product with the matrix. Unused if factors may be negative.
        bias: u64,
        correction: Vec<[L::Sum; H]>,
    },
}

impl<L: Lanes, const H: usize> Cyclic<L, H> {
    /// Vectors will have entries below 2^`vector_bits`.
    pub fn new(lanes: L, coefficients: &[i64], vector_bits: u32) -> Self {
        if coefficients.len() == H {
            return Self::Leaf(Diagonals::new::<L>(&coefficients.repeat(2)));
        }
        let (low, high) = coefficients.split_at(coefficients.len() / 2);
        let pairs = || low.iter().zip(high);
        let sum: Vec<i64> = pairs().map(|(low, high)| low + high).collect();
        let difference: Vec<i64> =
            pairs().map(|(low, high)| high - low).chain(pairs().map(|(low, high)| low - high)).collect();
        let difference = Toeplitz::new::<L>(&difference);

        let (bias, mut correction) = (1 << vector_bits, Vec::new());
        if !L::SIGNED {
            let vector = vec![[lanes.splat(bias); H]; low.len() / H];
            correction = vec![[lanes.zero(); H]; vector.len()];
            difference.multiply_add(lanes, &vector, &mut correction, &mut vector.clone());
            correction.as_flattened_mut().iter_mut().for_each(|sum| *sum = lanes.zero() - *sum);
        }
        Self::Halves { sum: Box::new(Self::new(lanes, &sum, vector_bits + 1)), difference, bias, correction }
    }

    /// Sets `sums` to the product with `vector`, which is used up. The scratch is as long as the vector.
    pub fn multiply(
        &self,
        lanes: L,
        vector: &mut [[L::Word; H]],
        sums: &mut [[L::Sum; H]],
        spare: &mut [[L::Word; H]],
    ) {
        lanes.enter(
            #[inline(always)]
            move || match self {
                Self::Leaf(matrix) => {
                    sums[0] = [lanes.zero(); H];
                    matrix.multiply_add(lanes, &vector[0], &mut sums[0]);
                }
                Self::Halves { sum, difference, bias, correction } => {
                    let half = vector.len() / 2;
                    let ((v0, v1), (s, d)) = (vector.split_at_mut(half), sums.split_at_mut(half));
                    let bias = lanes.splat(*bias);
                    for block in 0..half {
                        let (v0, v1, d) = (&mut v0[block], &mut v1[block], &mut d[block]);
                        for k in 0..H {
                            (v0[k], v1[k]) =
                                (v0[k] + v1[k], if L::SIGNED { v0[k] - v1[k] } else { v0[k] + bias - v1[k] });
                            d[k] = if L::SIGNED { lanes.zero() } else { correction[block][k] };
                        }
                    }
                    difference.multiply_add(lanes, v1, d, spare);
                    sum.multiply(lanes, v0, s, spare);
                    for (s, d) in s.iter_mut().zip(d) {
                        for k in 0..H {
                            let first = lanes.halve(s[k] + d[k]);
                            (s[k], d[k]) = (first, first - d[k]);
                        }
                    }
                }
            },
        );
    }
}
