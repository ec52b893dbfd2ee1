//! The curves on every instruction set of this processor.

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
#[path = "../cuda/peers.rs"]
#[macro_use]
mod peers;

mod cases;
mod host;
mod libraries;
mod membership;
mod vectors;

use cases::{Multiples, awkward_encodings, awkward_pairs, check_encodings};
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Arithmetic, Curve, Group, Kernels};

fn back_ends(curve: Curve) -> Vec<Box<dyn Arithmetic>> {
    Isa::available().into_iter().map(|isa| cpu::arithmetic(&Group::curve(curve), isa).unwrap()).collect()
}

fn kernels(curve: Curve) -> Vec<Kernels> {
    let kernels = |arithmetic| Kernels::new(Group::curve(curve), arithmetic, Default::default());
    back_ends(curve).into_iter().map(kernels).collect()
}

#[test]
fn awkward_encodings_are_judged_as_on_the_host() {
    Curve::ALL
        .into_iter()
        .for_each(|curve| check_encodings(&back_ends(curve), &Group::curve(curve), &awkward_encodings(curve)));
    for curve in [Curve::P192, Curve::P256, Curve::P384, Curve::P521] {
        let group = Group::curve(curve).uncompressed();
        let back_ends = Isa::available().into_iter().map(|isa| cpu::arithmetic(&group, isa).unwrap());
        check_encodings(&Vec::from_iter(back_ends), &group, &awkward_pairs(curve));
    }
}

#[test]
fn chains_of_every_shape_are_right() {
    for curve in Curve::ALL {
        for mut multiples in Multiples::all(curve) {
            for arithmetic in back_ends(curve) {
                for count in (0..=17).chain([63, 64, 65, 127, 129, 255, 256, 257, 1023, 1025, 1537, 3100]) {
                    for (longest, squarings) in [(1, 1), (9, 0), (4, 1), (2, 3)] {
                        multiples.check_chains(&*arithmetic, count, longest, squarings);
                    }
                }
                multiples.check_chains(&*arithmetic, 5, 300, 0);
            }
        }
    }
}
