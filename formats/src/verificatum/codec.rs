//! Elements and scalars, between their byte trees and the kernels' encodings.
//!
//! In a tree a number modulo M is a leaf of ⌊bits(M)/8⌋ + 1 bytes, in two's complement. A point is node(x, y), with
//! x = y = −1 for the identity. In a column an element is its numbers without sign bytes, and a scalar is its leaf's bytes.

use super::shape::{HEADER_BYTES, LEAF, header, node_header};

#[derive(Debug, Clone, Copy)]
pub struct Codec {
    /// The numbers in an element: two on a curve, and otherwise one.
    numbers: usize,
    /// A number's bytes in a column, and in its leaf.
    number_bytes: usize,
    leaf_bytes: usize,
    scalar_bytes: usize,
}

impl Codec {
    pub fn new(modulus_bits: u64, order_bits: u64, is_curve: bool) -> Self {
        let (modulus_bits, order_bits) = (modulus_bits as usize, order_bits as usize);
        Self {
            numbers: 1 + usize::from(is_curve),
            number_bytes: modulus_bits.div_ceil(8),
            leaf_bytes: modulus_bits / 8 + 1,
            scalar_bytes: order_bits / 8 + 1,
        }
    }

    pub fn scalar_bytes(&self) -> usize {
        self.scalar_bytes
    }

    pub(super) fn value_bytes(&self, scalar: bool) -> usize {
        if scalar { self.scalar_bytes } else { self.numbers * self.number_bytes }
    }

    pub(super) fn tree_bytes(&self, scalar: bool) -> usize {
        if scalar { HEADER_BYTES + self.scalar_bytes } else { self.point_header().len() + self.numbers * self.leaf() }
    }

    fn leaf(&self) -> usize {
        HEADER_BYTES + self.leaf_bytes
    }

    fn point_header(&self) -> Vec<u8> {
        if self.numbers == 2 { node_header(2).to_vec() } else { Vec::new() }
    }

    /// The trees of a column's values, side by side.
    pub fn wrap(&self, values: &[u8], scalars: bool) -> Vec<u8> {
        let width = self.value_bytes(scalars);
        let mut trees = Vec::with_capacity(values.len() / width * self.tree_bytes(scalars));
        let (point, leaf) = (self.point_header(), header(LEAF, self.leaf_bytes));
        for value in values.chunks_exact(width) {
            if scalars {
                trees.extend(header(LEAF, width));
                trees.extend(value);
                continue;
            }
            let sign = if self.numbers == 2 && value.iter().all(|&byte| byte == 0xff) { 0xff } else { 0 };
            trees.extend(&point);
            for number in value.chunks_exact(self.number_bytes) {
                trees.extend(leaf);
                trees.resize(trees.len() + self.leaf_bytes - self.number_bytes, sign);
                trees.extend(number);
            }
        }
        trees
    }

    /// The values of trees that stand side by side, and whether every header was the expected one.
    ///
    /// What is not the canonical tree of a value becomes something that no check accepts: an element of zeros, or a
    /// scalar of ones.
    pub(super) fn unwrap(&self, trees: &[u8], scalars: bool) -> (Vec<u8>, bool) {
        let (width, stride) = (self.value_bytes(scalars), self.tree_bytes(scalars));
        let mut values = vec![if scalars { 0xff } else { 0 }; trees.len() / stride * width];
        let (point, leaf) = (self.point_header(), header(LEAF, if scalars { width } else { self.leaf_bytes }));
        let mut regular = true;
        for (tree, value) in trees.chunks_exact(stride).zip(values.chunks_exact_mut(width)) {
            if scalars {
                match tree.strip_prefix(&leaf) {
                    Some(scalar) => value.copy_from_slice(scalar),
                    None => regular = false,
                }
                continue;
            }
            let leaves = || tree[point.len()..].chunks_exact(self.leaf());
            if !tree.starts_with(&point) || !leaves().all(|it| it.starts_with(&leaf)) {
                regular = false;
            } else if leaves().all(|it| {
                it[HEADER_BYTES] < 0x80 && it[HEADER_BYTES..it.len() - self.number_bytes].iter().all(|&b| b == 0)
            }) {
                for (number, leaf) in value.chunks_exact_mut(self.number_bytes).zip(leaves()) {
                    number.copy_from_slice(&leaf[leaf.len() - self.number_bytes..]);
                }
                // A positive pair of all ones would otherwise pass for the identity.
                if value.iter().all(|&byte| byte == 0xff) {
                    value.fill(0);
                }
            } else if self.numbers == 2 && leaves().all(|it| it[HEADER_BYTES..].iter().all(|&byte| byte == 0xff)) {
                value.fill(0xff);
            }
        }
        (values, regular)
    }
}
