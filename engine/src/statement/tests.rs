//! The batched method against the exact one and the host's arithmetic, with honest and with sabotaged kernels.

mod tiny_groups;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Arithmetic, Chains, Curve, Result};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;

/// A group of 512 bits with an order of 160 bits, in which 6 divides the cofactor; and an element of order 3.
static SMALL: LazyLock<(Group, Vec<u8>)> = LazyLock::new(|| {
    let is_prime = |n: &BigUint| [2u8, 3, 5].iter().all(|&a| BigUint::from(a).modpow(&(n - 1u8), n) == 1u8.into());
    let power_of_two = |bits: u32| BigUint::from(1u8) << bits;
    let q = (0u32..).map(|i| power_of_two(159) + (2 * i + 1)).find(is_prime).unwrap();
    let p = (0u32..).map(|i| (power_of_two(350) + i) * 6u8 * &q + 1u8).find(is_prime).unwrap();
    let of_order = |order: &BigUint| {
        (2u8..).map(|x| BigUint::from(x).modpow(&((&p - 1u8) / order), &p)).find(|x| x.bits() > 1).unwrap()
    };
    let group = Group::modp(p.clone(), q.clone(), of_order(&q)).unwrap();
    let third = group.encode(&of_order(&3u8.into()));
    (group, third)
});

fn kernels(group: &Group) -> Kernels {
    Kernels::new(group.clone(), cpu::arithmetic(group, Isa::best()).unwrap(), Arc::default())
}

/// Schnorr proofs, a = g^v·y^c, with keys in column 0 and commitments in column 1.
#[derive(Clone)]
struct Proofs {
    group: Group,
    columns: [Vec<Vec<u8>>; 2],
    scalars: Vec<(BigUint, BigUint)>,
}

/// For each row: whether y and a are members, and whether the equation holds.
type Answers = Vec<(bool, bool, Option<bool>)>;

impl Proofs {
    fn honest(group: &Group, rows: usize) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(rows as u64);
        let mut random = || scalar(&rng.random::<[u8; 32]>()) % group.order();
        let numbers: Vec<[BigUint; 3]> = (0..rows).map(|_| [random(), random(), random()]).collect();
        let powers = |exponent: fn(&[BigUint; 3]) -> BigUint| {
            let terms = Vec::from_iter(numbers.iter().map(|row| (Base::Fixed(0), exponent(row) % group.order())));
            let powers = kernels(group).evaluate(&[], &[group.generator()], &Vec::from_iter(terms.chunks(1))).unwrap();
            powers.chunks(group.element_bytes()).map(Vec::from).collect()
        };
        let columns = [powers(|[x, ..]| x.clone()), powers(|[x, c, v]| v + x * c)];
        Self { group: group.clone(), columns, scalars: numbers.into_iter().map(|[_, c, v]| (c, v)).collect() }
    }

    fn times(mut self, column: usize, row: usize, factor: &[u8]) -> Self {
        self.columns[column][row] = self.group.multiply(&self.columns[column][row], factor);
        self
    }

    fn judge(&self, kernels: &Kernels, method: Method) -> crate::Result<Option<Answers>> {
        let mut statement = Statement::new(&self.group, true);
        let g = statement.fixed(&Member::generator(&self.group));
        let array = |column: &Vec<Vec<u8>>| FixedSizeBinaryArray::try_from_iter(column.iter()).unwrap();
        let [y, a] = self.columns.each_ref().map(|column| statement.elements(&array(column)));
        let rows = self.scalars.iter().cloned().enumerate();
        let ids =
            Vec::from_iter(rows.map(|(i, (c, v))| statement.equation(Some(a.at(i)), [(g, v), (y.at(i).into(), c)])));
        let answers = |outcome: Outcome| {
            let answer = |(i, &id)| (outcome.is_member(y.at(i)), outcome.is_member(a.at(i)), outcome.holds(id));
            ids.iter().enumerate().map(answer).collect()
        };
        Ok(statement.judge(kernels, method)?.map(answers))
    }

    /// The rows that did not pass, and the products spent.
    fn bad_rows(&self, method: Method) -> (Vec<usize>, u64) {
        let kernels = kernels(&self.group);
        let answers = self.judge(&kernels, method).unwrap().unwrap();
        ((0..answers.len()).filter(|&row| answers[row] != PASSED).collect(), kernels.spent())
    }

    fn on_the_host(&self, row: usize) -> (bool, bool, Option<bool>) {
        let (group, [y, a], (c, v)) = (&self.group, self.columns.each_ref().map(|x| &x[row]), &self.scalars[row]);
        let holds = || *a == group.multiply(&group.power(&group.generator(), v), &group.power(y, c));
        (group.contains(y), group.contains(a), group.contains(y).then(holds))
    }
}

const PASSED: (bool, bool, Option<bool>) = (true, true, Some(true));

/// An element of small order, if the group has any.
fn torsion(group: &Group) -> Option<Vec<u8>> {
    group.outsider().map(|(_, its_power)| its_power)
}

#[test]
fn both_methods_name_exactly_the_bad_rows() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let curves = [Curve::P256, Curve::Ed25519, Curve::Bls12381G1].map(Group::curve);
    for group in curves.iter().chain([&SMALL.0]) {
        let third = (*group == SMALL.0).then(|| SMALL.1.clone());
        let factors = Vec::from_iter([Some(group.generator()), torsion(group), third].into_iter().flatten());
        for (rows, faults) in [(1, 1), (7, 2), (1500, 0), (1500, 1), (1500, 2), (1501, 9), (1500, 40)] {
            let (mut proofs, mut touched) = (Proofs::honest(group, rows), Vec::new());
            for _ in 0..faults {
                let (column, row) = (rng.random_range(..2usize), rng.random_range(..rows));
                match factors.get(rng.random_range(..=factors.len())) {
                    Some(factor) => proofs = proofs.times(column, row, factor),
                    None => proofs.columns[column][row] = group.non_element(),
                }
                touched.push(row);
            }
            let expected = (0..rows).map(|row| if touched.contains(&row) { proofs.on_the_host(row) } else { PASSED });
            let expected: Answers = expected.collect();
            assert_eq!(expected.iter().any(|&answer| answer != PASSED), faults > 0);
            for method in [Method::Batched, Method::Exact] {
                assert!(
                    proofs.judge(&kernels(group), method).unwrap().unwrap() == expected,
                    "{rows} {faults} {method:?}"
                );
            }
        }
    }
}

#[test]
fn a_component_of_order_two_never_slips_through() {
    let (group, honest) = (&SMALL.0, Proofs::honest(&SMALL.0, 700));
    let (kernels, minus_one) = (kernels(group), torsion(group).unwrap());
    assert!(honest.bad_rows(Method::Batched).1 < honest.bad_rows(Method::Exact).1 / 2, "the rows are batched");
    for run in 0..200 {
        let answers = honest.clone().times(run % 2, run, &minus_one).judge(&kernels, Method::Batched).unwrap().unwrap();
        assert_eq!((answers[run].0, answers[run].1), (run % 2 == 1, run % 2 == 0));
    }
}

#[test]
fn errors_that_cancel_are_both_found() {
    let (group, third) = &*SMALL;
    let inverse = |x: &[u8]| group.power(x, &(group.modulus() - 2u8));
    for factor in [group.generator(), torsion(group).unwrap(), third.clone()] {
        for other in [11, 1400] {
            let proofs = Proofs::honest(group, 1500).times(1, 10, &factor).times(1, other, &inverse(&factor));
            assert_eq!(proofs.bad_rows(Method::Batched).0, [10, other]);
        }
    }
}

#[test]
fn blame_costs_a_bounded_multiple() {
    let (group, rows) = (&SMALL.0, 16_000);
    let honest = Proofs::honest(group, rows);
    let clean = honest.bad_rows(Method::Batched).1;
    for factor in [group.generator(), torsion(group).unwrap()] {
        for row in [0, rows / 3, rows - 1] {
            let (bad, spent) = honest.clone().times(1, row, &factor).bad_rows(Method::Batched);
            assert_eq!(bad, [row]);
            assert!(spent <= 3 * clean, "one bad row cost {spent} products, and none {clean}");
        }
        if factor == group.generator() {
            let some = Vec::from_iter((7..rows).step_by(100));
            let some_bad = some.iter().fold(honest.clone(), |proofs, &row| proofs.times(1, row, &factor));
            let (bad, spent) = some_bad.bad_rows(Method::Batched);
            assert_eq!(bad, some);
            assert!(spent <= 5 * clean, "a bad row in a hundred cost {spent} products, and none {clean}");
        }
        let all_bad = (0..rows).fold(honest.clone(), |proofs, row| proofs.times(1, row, &factor));
        let ((bad, spent), (_, exact)) = (all_bad.bad_rows(Method::Batched), all_bad.bad_rows(Method::Exact));
        assert_eq!(bad.len(), rows);
        assert!(spent <= 2 * exact, "all bad rows cost {spent} products, and the exact method {exact}");
    }
}

/// Answers with identities in the calls whose numbers are in a range.
pub(crate) struct Sabotaged {
    pub inner: Box<dyn Arithmetic>,
    pub identity: Vec<u8>,
    pub calls: Arc<AtomicUsize>,
    pub dead: Range<usize>,
}

impl Arithmetic for Sabotaged {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        self.inner.load(elements)
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        self.inner.store(column)
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        match self.dead.contains(&self.calls.fetch_add(1, Relaxed)) {
            true => Ok(self.inner.load(&self.identity.repeat(chains.count()))?.0),
            false => self.inner.chains(chains),
        }
    }

    fn tile_rows(&self) -> usize {
        self.inner.tile_rows()
    }
}

#[test]
fn a_kernel_that_answers_with_identities_passes_no_bad_row() {
    for group in [&SMALL.0, &Group::curve(Curve::P256)] {
        for (rows, method) in [(700, Method::Batched), (20, Method::Exact)] {
            for factor in [Some(group.generator()), torsion(group)].into_iter().flatten() {
                let proofs = Proofs::honest(group, rows).times(1, 5, &factor);
                let judge = |dead: Range<usize>| {
                    let (inner, calls) = (cpu::arithmetic(group, Isa::best()).unwrap(), Arc::new(AtomicUsize::new(0)));
                    let arithmetic = Sabotaged { inner, identity: group.identity(), calls: Arc::clone(&calls), dead };
                    let kernels = Kernels::new(group.clone(), Box::new(arithmetic), Arc::default());
                    (proofs.judge(&kernels, method), calls.load(Relaxed))
                };
                assert!(matches!(judge(0..usize::MAX).0, Err(crate::Error::Kernel(_)) | Ok(None)));
                for first in 0..judge(0..0).1.min(60) {
                    for dead in [first..first + 1, first..usize::MAX] {
                        if let Ok(Some(answers)) = judge(dead.clone()).0 {
                            assert_ne!(answers[5], PASSED, "{method:?}, with calls {dead:?} dead");
                        }
                    }
                }
            }
        }
    }
}

#[test]
fn a_kernel_that_dies_while_groups_are_sifted_clears_none() {
    let (group, bad) = (&Group::curve(Curve::P256), [3, 40, 200, 333, 699]);
    let proofs = bad.iter().fold(Proofs::honest(group, 700), |proofs, &row| proofs.times(1, row, &group.generator()));
    let judge = |dead: Range<usize>| {
        let (inner, calls) = (cpu::arithmetic(group, Isa::best()).unwrap(), Arc::new(AtomicUsize::new(0)));
        let arithmetic = Sabotaged { inner, identity: group.identity(), calls: Arc::clone(&calls), dead };
        (proofs.judge(&Kernels::new(group.clone(), Box::new(arithmetic), Arc::default()), Method::Batched), calls)
    };
    let calls = judge(0..0).1.load(Relaxed);
    for dead in (0..calls).step_by(5).flat_map(|first| [first..first + 1, first..usize::MAX]) {
        if let Ok(Some(answers)) = judge(dead.clone()).0 {
            assert!(bad.iter().all(|&row| answers[row] != PASSED), "with calls {dead:?} dead");
        }
    }
}

#[test]
fn a_product_is_a_member_only_if_its_factors_are() {
    let group = &SMALL.0;
    let outsider = group.outsider().unwrap().0;
    let mut statement = Statement::new(group, true);
    let [good, bad] = [group.generator(), outsider].map(|element| statement.element(&element));
    let products = statement.products(Layout::from_iter([[good, good], [bad, bad]]));
    let [solved, unsolved] = [0, 1].map(|row| statement.equation(None, [(products.at(row).into(), 3u8.into())]));
    let outcome = statement.judge(&kernels(group), Method::Batched).unwrap().unwrap();
    assert_eq!([0, 1].map(|row| outcome.is_member(products.at(row))), [true, false]);
    assert_eq!(outcome.left(solved).unwrap(), group.power(&group.generator(), &6u8.into()));
    assert_eq!((outcome.left(unsolved), outcome.holds(unsolved)), (None, None));
}

#[test]
fn a_member_has_one_width() {
    let (group, g) = (&SMALL.0, SMALL.0.generator());
    assert!(Member::new(group, &g).is_some() && Member::new(group, &[&[0], &g[..]].concat()).is_none());
}
