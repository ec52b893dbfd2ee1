//! VAES on 512- and 256-bit vectors.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::cipher::{Cipher, RoundKeys, Scratch};
use super::leaf_check::{MAX_WORDS, Words};
use super::tree::Nodes;
use super::vector::{self, Lanes};
use super::{Block, Key, LeafCheck};

pub fn widest() -> Option<&'static dyn Cipher> {
    Vaes512::detect().or_else(Vaes256::detect)
}

macro_rules! operations {
    ($($operation:ident = $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $operation(self, x: Self::Vector, y: Self::Vector) -> Self::Vector {
            // SAFETY: `self` proves the features.
            unsafe { $intrinsic(x, y) }
        }
    )*};
}

/// A type whose value proves that the processor has the features, with the loops compiled for them.
macro_rules! vaes {
    (
        $type:ident, $name:literal, [$($feature:tt),*], $vector:ty,
        splat = $splat:ident and $splat_word:ident, load = $load:ident, store = $store:ident,
        shift = $left:ident and $right:ident, words { $($on_words:tt)* }, blocks { $($on_blocks:tt)* }
    ) => {
        #[derive(Clone, Copy)]
        pub struct $type(());

        impl $type {
            pub fn detect() -> Option<&'static dyn Cipher> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(&Self(()))
            }

            $(#[target_feature(enable = $feature)])*
            fn streams(self, key: &Key, rows: &mut [Block], sum: &mut [Block], scratch: &mut Scratch) {
                vector::add_streams(self, key, rows, sum, scratch)
            }

            $(#[target_feature(enable = $feature)])*
            fn round_keys(self, key: &Block) -> RoundKeys {
                let mut round_keys = RoundKeys::default();
                vector::schedule(self, key, &mut round_keys);
                round_keys
            }

            $(#[target_feature(enable = $feature)])*
            fn fixed_key(self, key: &RoundKeys, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
                vector::add_fixed_key(self, key, nodes, words, out)
            }

            $(#[target_feature(enable = $feature)])*
            fn nodes(self, packed: &[Block], nodes: &mut Nodes) {
                vector::unpack(self, packed, nodes)
            }

            $(#[target_feature(enable = $feature)])*
            fn leaves(self, check: &LeafCheck, leaves: &[Block], first: u32, places: &[u32]) -> [Block; 2] {
                check.sum(self, leaves, first, places)
            }
        }

        impl Cipher for $type {
            fn name(&self) -> &'static str {
                $name
            }

            fn add_streams(&self, key: &Key, rows: &mut [Block], sum: &mut [Block], scratch: &mut Scratch) {
                // SAFETY: `self` proves the features.
                unsafe { self.streams(key, rows, sum, scratch) }
            }

            fn schedule(&self, key: &Block) -> RoundKeys {
                // SAFETY: `self` proves the features.
                unsafe { self.round_keys(key) }
            }

            fn add_fixed_key(&self, key: &RoundKeys, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
                // SAFETY: `self` proves the features.
                unsafe { self.fixed_key(key, nodes, words, out) }
            }

            fn unpack(&self, packed: &[Block], nodes: &mut Nodes) {
                // SAFETY: `self` proves the features.
                unsafe { self.nodes(packed, nodes) }
            }

            fn check_leaves(&self, check: &LeafCheck, leaves: &[Block], first: u32, places: &[u32]) -> [Block; 2] {
                // SAFETY: `self` proves the features.
                unsafe { self.leaves(check, leaves, first, places) }
            }
        }

        impl Words for $type {
            type Vector = $vector;
            const WORDS: usize = size_of::<$vector>() / 4;

            #[inline(always)]
            fn splat_word(self, word: u32) -> $vector {
                // SAFETY: `self` proves the features.
                unsafe { $splat_word(word as i32) }
            }

            #[inline(always)]
            fn load_words(self, words: &[u32; MAX_WORDS]) -> $vector {
                // SAFETY: `self` proves the features, and no vector is longer than the array.
                unsafe { $load(words.as_ptr().cast()) }
            }

            #[inline(always)]
            fn words_of(self, x: $vector) -> [u32; MAX_WORDS] {
                let mut words = [0; MAX_WORDS];
                // SAFETY: `self` proves the features, and no vector is longer than the array.
                unsafe { $store(words.as_mut_ptr().cast(), x) };
                words
            }

            /// The compiler makes one instruction of this where there is one.
            #[inline(always)]
            fn rotate_right(self, x: $vector, bits: u32) -> $vector {
                // SAFETY: `self` proves the features.
                unsafe { self.xor($right(x, self.splat_word(bits)), $left(x, self.splat_word(32 - bits))) }
            }

            operations!($($on_words)*);
        }

        impl Lanes for $type {
            #[inline(always)]
            fn splat(self, block: &Block) -> $vector {
                // SAFETY: `self` proves the features, and a block has 16 bytes.
                unsafe { $splat(_mm_loadu_si128(block.as_ptr().cast())) }
            }

            #[inline(always)]
            fn load(self, blocks: &[Block]) -> $vector {
                // SAFETY: `self` proves the features, and the slice is as long as a vector.
                unsafe { $load(blocks[..Self::LANES].as_ptr().cast()) }
            }

            #[inline(always)]
            fn store(self, blocks: &mut [Block], x: $vector) {
                // SAFETY: `self` proves the features, and the slice is as long as a vector.
                unsafe { $store(blocks[..Self::LANES].as_mut_ptr().cast(), x) }
            }

            operations!($($on_blocks)*);
        }
    };
}

vaes! {
    Vaes512, "vaes-512", ["vaes", "avx512f", "avx512bw"], __m512i,
    splat = _mm512_broadcast_i32x4 and _mm512_set1_epi32, load = _mm512_loadu_si512, store = _mm512_storeu_si512,
    shift = _mm512_sllv_epi32 and _mm512_srlv_epi32,
    words { xor = _mm512_xor_si512, and = _mm512_and_si512, add = _mm512_add_epi32 },
    blocks { shuffle = _mm512_shuffle_epi8, round = _mm512_aesenc_epi128, last_round = _mm512_aesenclast_epi128 }
}

vaes! {
    Vaes256, "vaes-256", ["vaes", "avx2"], __m256i,
    splat = _mm256_broadcastsi128_si256 and _mm256_set1_epi32, load = _mm256_loadu_si256, store = _mm256_storeu_si256,
    shift = _mm256_sllv_epi32 and _mm256_srlv_epi32,
    words { xor = _mm256_xor_si256, and = _mm256_and_si256, add = _mm256_add_epi32 },
    blocks { shuffle = _mm256_shuffle_epi8, round = _mm256_aesenc_epi128, last_round = _mm256_aesenclast_epi128 }
}
