// Cases for any back end of a curve, with the host's arithmetic as the oracle. The CPU unit tests `include!` this file.

use std::collections::HashMap;

use num_bigint::BigUint;
use proofmill_kernels::{Arithmetic, Chains, Curve, Encoding, Equation, Group, Row};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// The integer multiples of a point.
pub struct Multiples {
    group: Group,
    point: Vec<u8>,
    known: HashMap<i64, Vec<u8>>,
}

impl Multiples {
    /// Of the generator, of a point outside the subgroup, and of the points of small order that have an encoding.
    pub fn all(curve: Curve) -> Vec<Self> {
        let group = Group::curve(curve);
        let mut points = vec![group.generator()];
        if let Some(torsion) = full_torsion(curve) {
            points.extend([group.multiply(&points[0], &torsion), torsion]);
        }
        points.into_iter().map(|point| Self { group: group.clone(), point, known: HashMap::new() }).collect()
    }

    fn get(&mut self, k: i64) -> &[u8] {
        self.known.entry(k).or_insert_with(|| {
            let power = self.group.power(&self.point, &k.unsigned_abs().into());
            if k < 0 { self.group.inverse(&power) } else { power }
        })
    }

    /// Runs chains over small multiples, so that identities, equal points and opposite points meet in every lane.
    pub fn check_chains(&mut self, arithmetic: &dyn Arithmetic, count: usize, longest: usize, squarings: u32) {
        let rng = &mut ChaCha8Rng::seed_from_u64(count as u64);
        let sources: [&[i64]; 3] = [&[1, 0, -2, 4], &[], &[2, -1, 3]];
        let columns = sources.map(|source| {
            let encoded: Vec<u8> = source.iter().flat_map(|&k| self.get(k).to_vec()).collect();
            arithmetic.load(&encoded).unwrap().0
        });
        let (mut steps, mut offsets, mut expected) = (Vec::new(), vec![0], Vec::new());
        for _ in 0..count {
            let mut sum = 0;
            for _ in 0..rng.random_range(0..=longest) {
                let source = 2 * rng.random_range(0..2);
                let row = rng.random_range(0..sources[source].len());
                let (step, k) = match (Row::new(source, row), sources[source][row], rng.random_range(0..7)) {
                    (_, _, 0) => (Row::IDENTITY, 0),
                    (step, k, 1..=3) => (step.inverse(), -k),
                    (step, k, _) => (step, k),
                };
                steps.push(step);
                sum = (sum << squarings) + k;
            }
            offsets.push(steps.len() as u32);
            expected.push(sum);
        }
        let values = arithmetic.chains(&Chains::new(&columns.each_ref(), &steps, &offsets, squarings)).unwrap();
        let (found, width) = (arithmetic.store(&values).unwrap(), self.point.len());
        assert_eq!(found.len(), count * width);
        for (index, (found, k)) in found.chunks(width).zip(expected).enumerate() {
            let chain = &steps[offsets[index] as usize..offsets[index + 1] as usize];
            assert!(found == self.get(k), "{chain:?} with {squarings} squarings, of {count}, on {:?}", self.point);
        }
    }
}

/// A point of order 8 on Ed25519, and of order 3 on BLS12-381.
pub fn full_torsion(curve: Curve) -> Option<Vec<u8>> {
    let group = Group::curve(curve);
    if curve != Curve::Ed25519 {
        return group.outsider().map(|(_, torsion)| torsion);
    }
    let points = (2..=u8::MAX).map(|y| [&[y][..], &[0; 31]].concat()).filter(|point| group.decodes(point));
    let mut torsion = points.map(|point| group.power(&point, group.order()));
    torsion.find(|point| group.power(point, &4u8.into()) != group.identity())
}

/// Strings with every setting of the flags, whose coordinate is near 0, near p, wider than p or full of carries.
pub fn awkward_encodings(curve: Curve) -> Vec<Vec<u8>> {
    let (group, rng) = (Group::curve(curve), &mut ChaCha8Rng::seed_from_u64(1));
    let (p, width, encoding) = (group.modulus(), group.element_bytes(), curve.parameters().encoding);
    let bit = |index: u64| BigUint::from(1u8) << index;
    let mut numbers: Vec<BigUint> = (0..12u8).flat_map(|k| [k.into(), p + k, p - k - 1u8, (p >> 1) + k]).collect();
    for index in [43, 44, 48, 51, 52, 56].into_iter().flat_map(|bits| (bits..p.bits()).step_by(bits as usize)) {
        numbers.push([bit(index) - 2u8, bit(index - 1), p - bit(index) + 1u8][rng.random_range(0..3)].clone());
    }
    numbers.extend([bit(p.bits()) - 1u8, bit(p.bits()), bit(p.bits().next_multiple_of(8)) - 1u8]);
    let flags: &[u8] = match encoding {
        Encoding::Sec1 => &[0, 1, 2, 3, 4, 6, 7, 0x82, 0xff],
        Encoding::Xy => unreachable!("no curve has it by default"),
        Encoding::Zcash => &[0, 0x20, 0x40, 0x60, 0x80, 0xa0, 0xc0, 0xe0],
        Encoding::Rfc8032 | Encoding::Rfc9496 => &[0, 0x80],
    };
    let mut encodings = vec![group.identity(), group.generator(), group.non_element(), vec![0xff; width]];
    for number in numbers.iter().filter(|number| number.bits() <= 8 * width as u64) {
        for flag in flags {
            let mut bytes = group.encode(number);
            bytes[0] |= flag;
            if matches!(encoding, Encoding::Rfc8032 | Encoding::Rfc9496) {
                bytes.reverse();
            }
            encodings.push(bytes);
        }
    }
    encodings
}

/// The same as pairs of coordinates: each point, its opposite, and near misses.
pub fn awkward_pairs(curve: Curve) -> Vec<Vec<u8>> {
    let (compressed, group) = (Group::curve(curve), Group::curve(curve).uncompressed());
    let (p, half) = (group.modulus(), group.element_bytes() / 2);
    let Equation::Weierstrass { a, b } = &curve.parameters().equation else { panic!("not a NIST curve") };
    let fit = |number: &BigUint| group.encode(number).split_off(half);
    let mut encodings = vec![group.identity(), group.generator(), group.non_element(), vec![0; 2 * half]];
    for point in awkward_encodings(curve).iter().filter(|point| point[0] == 2 && compressed.decodes(point)) {
        let x = BigUint::from_bytes_be(&point[1..]);
        let y = (&x * &x * &x + a * &x + b).modpow(&((p + 1u8) >> 2), p);
        let pairs = [
            (x.clone(), y.clone()),
            (x.clone(), p - &y),
            (x.clone(), &y + 1u8),
            (&x + p, y.clone()),
            (x.clone(), &y + p),
        ];
        encodings.extend(pairs.iter().map(|(x, y)| [fit(x), fit(y)].concat()));
        encodings.extend([[fit(&x), vec![0xff; half]].concat(), [vec![0xff; half], fit(&y)].concat()]);
    }
    assert!(encodings[4..].chunks(7).all(|near| (0..7).all(|i| group.decodes(&near[i]) == (i < 2))), "{curve:?}");
    encodings
}

/// Each string is accepted as the host accepts it, comes back unchanged or as the identity, and adds as on the host.
pub fn check_encodings(back_ends: &[Box<dyn Arithmetic>], group: &Group, encodings: &[Vec<u8>]) {
    let curve = group.as_curve();
    let valid: Vec<bool> = encodings.iter().map(|bytes| group.decodes(bytes)).collect();
    let kept = |row: usize| if valid[row] { encodings[row].clone() } else { group.identity() };
    let points: Vec<usize> = (0..valid.len()).filter(|&row| valid[row]).collect();
    assert!((10..valid.len() - 10).contains(&points.len()), "{curve:?}");
    let sum = |pair: &[usize]| group.multiply(&encodings[pair[0]], &encodings[pair[1]]);
    let sums: Vec<u8> = points.windows(2).flat_map(sum).collect();
    let steps: Vec<Row> = points.windows(2).flatten().map(|&row| Row::new(0, row)).collect();
    let offsets: Vec<u32> = (0..=steps.len() as u32).step_by(2).collect();

    for arithmetic in back_ends {
        let (column, found) = arithmetic.load(&encodings.concat()).unwrap();
        assert_eq!(found, valid, "{curve:?}");
        assert!(arithmetic.store(&column).unwrap() == Vec::from_iter((0..valid.len()).flat_map(kept)), "{curve:?}");
        let values = arithmetic.chains(&Chains::new(&[&column], &steps, &offsets, 0)).unwrap();
        assert!(arithmetic.store(&values).unwrap() == sums, "{curve:?}");
    }
}
