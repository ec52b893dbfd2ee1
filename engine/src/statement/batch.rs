//! The weighted check of many elements and equations at once.
//!
//! Each element x gets a secret 128-bit weight r, and plane j is the product of the elements whose weight has bit j.
//!
//! **Membership.** All 128 planes pass y^q = 1 with probability at most 2^−128 if some x is outside the subgroup, as in
//! [`proofmill_kernels::Kernels::non_members`].
//!
//! **Equations.** Each equation left = ∏ base^s gets a secret 128-bit weight ρ. Among members of a group of prime
//! order above 2^128, ∏ (left / ∏ base^s)^ρ = 1 hides a false equation with probability at most 2^−128.
//!
//! The two share their work: a commitment's r is its equation's ρ, so the planes, joined, are the left-hand side. An
//! element that is no commitment has its r taken out again on the right. Each bound holds alone, and only one is needed
//! at a time: the first if there is a non-member, and the second if there is none.

use num_bigint::BigUint;
use num_traits::Zero;
use proofmill_kernels::{Base, Column, Exponents, Plant, Row, WEIGHT_BITS, planes_cost, power_cost, secret_numbers};
use rayon::prelude::*;

use super::{Court, Input};
use crate::Result;

/// The weights of one statement. They are drawn after it is fixed, and stay the same while it is bisected.
pub(super) struct Weights {
    /// By column and row.
    elements: Vec<Vec<u128>>,
    equations: Vec<u128>,
    /// Whether the equation's left side carries the equation's weight.
    shares_weight: Vec<bool>,
    plant: Plant,
}

/// What a batch leaves. It is the same for any two batches whose bad rows are the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Residue {
    /// The q-th power of each plane, if elements were tested.
    pub(super) planes: Vec<u8>,
    /// The weighted quotient of the two sides, if equations were checked.
    pub(super) quotient: Vec<u8>,
}

impl Court<'_, '_> {
    pub(super) fn draw_weights(&self) -> Result<Weights> {
        self.weigh(|count| Ok(secret_numbers(count)?))
    }

    /// Only tests `draw` from anything but the operating system.
    pub(super) fn weigh(&self, mut draw: impl FnMut(usize) -> Result<Vec<u128>>) -> Result<Weights> {
        let elements = self.outcome.member.iter().map(|rows| draw(rows.len()));
        let mut elements = elements.collect::<Result<Vec<_>>>()?;
        let equations = draw(self.statement.equations.len())?;
        let mut taken: Vec<Vec<bool>> = elements.iter().map(|rows| vec![false; rows.len()]).collect();
        let mut share = |left: Row, weight: u128| {
            let free = taken[left.source()].get_mut(left.row()).is_some_and(|taken| !std::mem::replace(taken, true));
            free.then(|| elements[left.source()][left.row()] = weight).is_some()
        };
        let lefts = self.statement.equations.iter().map(|equation| equation.left);
        let shares_weight =
            lefts.zip(&equations).map(|(left, &weight)| left.is_some_and(|left| share(left, weight))).collect();
        Ok(Weights { elements, equations, shares_weight, plant: Plant::new(self.planted())? })
    }

    /// The residue of a batch with no bad row, which is that of the planted element alone, from the host's arithmetic.
    pub(super) fn clean_residue(&self, weights: &Weights, elements: bool, equations: bool) -> Residue {
        let group = self.statement.group;
        Residue {
            planes: if elements { weights.plant.plane_residues(group) } else { Vec::new() },
            quotient: if equations { weights.plant.power(group) } else { Vec::new() },
        }
    }

    /// Tests the elements for membership and checks the equations. The elements are either none, or include all those
    /// of the equations.
    pub(super) fn residue(&self, weights: &Weights, elements: &[Row], equations: &[usize]) -> Result<Residue> {
        let commitments = equations.iter().filter(|&&equation| weights.shares_weight[equation]);
        let commitments: Vec<Row> = commitments.filter_map(|&e| self.statement.equations[e].left).collect();
        let weighed = if elements.is_empty() { &commitments } else { elements };
        let (bases, exponents) =
            weights.plant.among(weighed.iter().map(|&x| (x, weights.elements[x.source()][x.row()])));
        let planes = match elements {
            [] => self.kernels.power_planes(&self.sources(), &bases, &exponents)?,
            _ => self.kernels.planes(&self.sources(), &bases, &exponents)?,
        };

        let mut residue = Residue { planes: Vec::new(), quotient: Vec::new() };
        if !elements.is_empty() {
            residue.planes = self.kernels.plane_residues(&planes)?;
        }
        if !equations.is_empty() {
            let right = self.inverse_right_side(weights, elements, &commitments, equations)?;
            residue.quotient = self.kernels.encode(&self.kernels.join_planes(&[&planes, &right])?)?;
        }
        Ok(residue)
    }

    /// The planes of 1 / (∏ base^(Σ ρ·s) · ∏ x^r), where x runs over the elements that are not commitments.
    fn inverse_right_side(
        &self,
        weights: &Weights,
        elements: &[Row],
        commitments: &[Row],
        equations: &[usize],
    ) -> Result<Column> {
        let group = self.statement.group;
        let mut sums: Vec<Vec<BigUint>> =
            self.columns.iter().map(|column| vec![BigUint::ZERO; column.rows()]).collect();
        for x in elements {
            sums[x.source()][x.row()] = weights.elements[x.source()][x.row()].into();
        }
        for x in commitments {
            sums[x.source()][x.row()].set_zero();
        }
        for &equation in equations {
            let weight = BigUint::from(weights.equations[equation]);
            if let (Some(left), false) = (self.statement.equations[equation].left, weights.shares_weight[equation]) {
                sums[left.source()][left.row()] += group.negate(&weight);
            }
            for (base, s) in self.statement.terms_of(equation) {
                let base = match *base {
                    Base::Fixed(index) => self.fixed_row(index),
                    Base::Row(row) => row,
                };
                sums[base.source()][base.row()] += &weight * s;
            }
        }
        // A product hands its exponent down to its factors, which are bases anyway.
        for (source, input) in self.statement.inputs.iter().enumerate().rev() {
            let Input::Products(factors) = input else { continue };
            for (sum, factors) in std::mem::take(&mut sums[source]).iter().zip(factors.chains()) {
                factors.iter().for_each(|factor| sums[factor.source()][factor.row()] += sum);
            }
        }
        let rows = sums.into_par_iter().enumerate().flat_map(|(source, sums)| {
            let used = sums.into_par_iter().enumerate().filter(|(_, sum)| !sum.is_zero());
            used.map(move |(row, sum)| (Row::new(source, row), group.negate(&(sum % group.order()))))
        });
        let (bases, exponents): (Vec<Row>, Vec<BigUint>) = rows.unzip();
        let exponents = Exponents::of(group.order().bits() as usize, &exponents);
        Ok(self.kernels.power_planes(&self.sources(), &bases, &exponents)?)
    }

    /// About how many products [`Court::residue`] takes, for so many elements and equations.
    pub(super) fn batch_cost(&self, elements: usize, equations: usize) -> usize {
        let bits = self.statement.group.order().bits() as usize;
        let membership = if elements > 0 { WEIGHT_BITS * self.statement.group.membership_cost() } else { 0 };
        // Joining the planes is serial, so it takes the time of a product in every lane.
        let right_side = if equations > 0 { planes_cost(equations / 2, bits) + 16 * bits } else { 0 };
        planes_cost(elements.max(equations), WEIGHT_BITS) + membership + right_side
    }

    /// The same for the exact method.
    pub(super) fn exact_cost(&self, elements: usize, equations: usize) -> usize {
        let group = self.statement.group;
        elements * group.membership_cost() + equations * power_cost(group.order().bits() as usize)
    }
}
