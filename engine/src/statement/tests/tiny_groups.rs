//! The real batch over groups so small that every error can meet every weight.

use itertools::Itertools;

use super::super::batch::Residue;
use super::*;

fn group(p: u8, q: u8, g: u8) -> Group {
    Group::modp(p.into(), q.into(), g.into()).unwrap()
}

/// Every list of `length` numbers below `bound`.
fn lists(bound: u8, length: usize) -> Vec<Vec<u8>> {
    std::iter::repeat_n(0..bound, length).multi_cartesian_product().collect()
}

/// The residue of the whole statement, and that of a clean one, under the weights of its loose elements and equations.
fn residues(court: &Court, elements: Vec<u128>, equations: Vec<u128>) -> [Residue; 2] {
    let mut given = [elements, equations].into_iter();
    let weights = court.weigh(|count| Ok(if count == 0 { Vec::new() } else { given.next().unwrap() })).unwrap();
    [court.residue(&weights, &court.untested(), &court.checkable()).unwrap(), court.clean_residue(&weights, true, true)]
}

/// Equations whose right sides are off by g^error. The first has a commitment of its own, the second has the same one
/// and a product for a base, and the third has a product on the left.
fn with_errors<'g>(group: &'g Group, errors: &[u8]) -> Statement<'g> {
    let mut statement = Statement::new(group, true);
    let g = statement.fixed(&Member::generator(group));
    let [a, x, y] = [1u8, 2, 2].map(|log| statement.element(&group.power(&group.generator(), &log.into())));
    let xy = statement.products(Layout::from_iter([[x, y]])).at(0);
    // Each is left = base^2 · g^s, with the logarithms of left and base.
    for (&error, (left, base, [l, b])) in errors.iter().zip([(a, x, [1, 2]), (a, xy, [1, 4]), (xy, a, [4, 1])]) {
        let s = group.negate(&BigUint::from(2u8 * b)) + (l + error);
        statement.equation(Some(left), [(base.into(), 2u8.into()), (g, s)]);
    }
    statement
}

#[test]
fn true_equations_pass_under_all_weights_and_false_ones_under_one_in_q() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (p, q, g, count) in [(13, 3, 3, 3), (31, 5, 2, 2)] {
        let (group, all) = (group(p, q, g), lists(q, count));
        let kernels = kernels(&group);
        for errors in &all {
            let statement = with_errors(&group, errors);
            let court = Court::new(&statement, &kernels).unwrap();
            // Only a weight's value modulo q may matter, so its other bits are random, as are the elements' weights.
            let passes = |weights: &&Vec<u8>| {
                let (elements, q) = (rng.random::<[u128; 3]>().into(), u128::from(q));
                let wide = weights.iter().map(|&weight| rng.random_range(..u128::MAX / q) * q + u128::from(weight));
                let [found, clean] = residues(&court, elements, wide.collect());
                found == clean
            };
            let expected = if errors.iter().all(|&error| error == 0) { all.len() } else { all.len() / usize::from(q) };
            assert_eq!(all.iter().filter(passes).count(), expected, "errors {errors:?} modulo {q}");
        }
    }
}

/// Whether the planes pass for a commitment and a base. The commitment takes its equation's weight.
fn planes_pass(kernels: &Kernels, elements: [u8; 2], [commitment, base]: [u128; 2]) -> bool {
    let mut statement = Statement::new(kernels.group(), true);
    let [a, x] = elements.map(|element| statement.element(&[element]));
    statement.equation(Some(a), [(x.into(), 1u8.into())]);
    let [found, clean] = residues(&Court::new(&statement, kernels).unwrap(), vec![0, base], vec![commitment]);
    found.planes == clean.planes
}

#[test]
fn members_pass_under_all_weights_and_each_bit_halves_the_chance_of_others() {
    // One element of every coset, a member first. Modulo 11 Jacobi's symbol is the test.
    for (group, cosets) in [(group(31, 5, 2), &[2, 3, 9, 27, 19, 26][..]), (group(11, 5, 3), &[3, 2])] {
        let (kernels, two_bits) = (kernels(&group), [0, 1, 1 << 127, 1 << 127 | 1]);
        for (&a, &x) in cosets.iter().cartesian_product(cosets) {
            let weights = two_bits.into_iter().cartesian_product(two_bits);
            let passed = weights.filter(|&weights| planes_pass(&kernels, [a, x], weights.into())).count();
            let are_members = group.contains(&[a]) && group.contains(&[x]);
            assert!(if are_members { passed == 16 } else { passed <= 16 / 4 }, "{a} and {x} passed {passed} times");
        }
        for bit in 0..128 {
            assert!(!planes_pass(&kernels, [cosets[0], cosets[1]], [0, 1 << bit]), "plane {bit} tests nothing");
        }
    }
}
