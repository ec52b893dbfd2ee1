//! Every instruction set of this processor, against num-bigint.

mod common;

use common::{all_ones_group, check_chain_shapes, check_products, random_group, seeded, sparse_group};
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Arithmetic, Error, Group};

fn back_ends(group: &Group) -> impl Iterator<Item = Box<dyn Arithmetic>> {
    Isa::available().into_iter().map(|isa| cpu::arithmetic(group, isa).unwrap())
}

#[test]
fn products_are_right_at_common_sizes() {
    let rng = &mut seeded(1);
    for bits in [8, 63, 64, 65, 255, 256, 512, 768, 1023, 1024, 1025, 1536, 2047, 2048, 2049, 3072, 4095, 4096] {
        let group = random_group(bits, rng);
        back_ends(&group).for_each(|arithmetic| check_products(&*arithmetic, &group, rng));
    }
}

#[test]
fn products_are_right_for_extreme_moduli() {
    let rng = &mut seeded(2);
    let all_ones = [3, 63, 511, 1023, 2047, 3072, 4095].map(all_ones_group);
    let sparse = [4, 64, 512, 1024, 2048, 3072, 4096].map(sparse_group);
    for group in all_ones.iter().chain(&sparse) {
        back_ends(group).for_each(|arithmetic| check_products(&*arithmetic, group, rng));
    }
}

#[test]
fn chains_of_every_shape_are_right() {
    let rng = &mut seeded(3);
    for bits in [64, 1024, 4096] {
        let group = random_group(bits, rng);
        back_ends(&group).for_each(|arithmetic| check_chain_shapes(&*arithmetic, &group, rng));
    }
}

#[test]
fn only_an_available_instruction_set_is_granted() {
    let group = random_group(64, &mut seeded(4));
    assert_eq!(Isa::available().last(), Some(&Isa::Portable));
    for isa in [Isa::Ifma, Isa::Avx2, Isa::Portable] {
        let absent = Error::Device(format!("this processor does not have {}", isa.name()));
        assert_eq!(cpu::arithmetic(&group, isa).err(), (!Isa::available().contains(&isa)).then_some(absent));
    }
}
