//! The loops at four lanes, on a plain model of the instructions, and on whatever this processor has.

use aes::hazmat::{cipher_round, inv_mix_columns};

use super::cipher::{Cipher, RoundKeys, Scratch};
use super::leaf_check::{Plain, Words};
use super::tree::Nodes;
use super::vector::{self, Lanes};
use super::*;

type Model = Plain<16>;
type Vector = [u32; 16];

fn blocks(x: Vector) -> [Block; 4] {
    std::array::from_fn(|lane| std::array::from_fn(|byte| x[4 * lane + byte / 4].to_le_bytes()[byte % 4]))
}

impl Lanes for Model {
    fn splat(self, block: &Block) -> Vector {
        self.load(&[*block; 4])
    }

    fn load(self, blocks: &[Block]) -> Vector {
        std::array::from_fn(|word| u32::from_le_bytes(blocks.as_flattened().as_chunks().0[word]))
    }

    fn store(self, out: &mut [Block], x: Vector) {
        out[..4].copy_from_slice(&blocks(x));
    }

    fn shuffle(self, x: Vector, pattern: Vector) -> Vector {
        let (x, pattern) = (blocks(x), blocks(pattern));
        self.load(&[0, 1, 2, 3].map(|lane| pattern[lane].map(|byte| *x[lane].get(usize::from(byte)).unwrap_or(&0))))
    }

    fn round(self, x: Vector, key: Vector) -> Vector {
        let mut x = blocks(x);
        x.iter_mut().zip(&blocks(key)).for_each(|(x, key)| cipher_round(x.into(), key.into()));
        self.load(&x)
    }

    fn last_round(self, x: Vector, key: Vector) -> Vector {
        let mut x = blocks(self.round(x, [0; 16]));
        x.iter_mut().for_each(|x| inv_mix_columns(x.into()));
        self.xor(self.load(&x), key)
    }
}

impl Cipher for Model {
    fn name(&self) -> &'static str {
        "model"
    }

    fn add_streams(&self, key: &Key, rows: &mut [Block], sum: &mut [Block], scratch: &mut Scratch) {
        vector::add_streams(*self, key, rows, sum, scratch)
    }

    fn schedule(&self, key: &Block) -> RoundKeys {
        let mut round_keys = RoundKeys::default();
        vector::schedule(*self, key, &mut round_keys);
        round_keys
    }

    fn add_fixed_key(&self, key: &RoundKeys, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
        vector::add_fixed_key(*self, key, nodes, words, out)
    }

    fn unpack(&self, packed: &[Block], nodes: &mut Nodes) {
        vector::unpack(*self, packed, nodes)
    }

    fn check_leaves(&self, check: &LeafCheck, leaves: &[Block], first: u32, places: &[u32]) -> [Block; 2] {
        check.sum(*self, leaves, first, places)
    }
}

#[test]
fn every_width_of_vector_follows_the_definitions() {
    let mut ciphers: Vec<&dyn Cipher> = vec![&Plain::<16>];
    #[cfg(target_arch = "x86_64")]
    ciphers.extend([x86::Vaes512::detect(), x86::Vaes256::detect()].into_iter().flatten());
    let blocks = Vec::from_iter((1..600u128).map(|index| index.wrapping_mul(u128::MAX / 601).to_le_bytes()));
    let check = Some(LeafCheck { hash_key: [3; 32], correction: [0xa7; 64], sum_key: [4; 32] });
    let tree = Tree { extend: blocks[0], convert: blocks[1], corrections: blocks[..14].as_chunks().0.into(), check };
    for cipher in ciphers {
        let expander = Expander { cipher, gpu: None, stop: Arc::default() };
        for (word, tree) in [(1, None), (31, None), (32, None), (33, None), (515, None), (3, Some(&tree))] {
            let key = Key { first_row: 2, seeds: &blocks[..5], bits: &[1, 0, 0, 1, 1], word: &blocks[..word], tree };
            let width = word << key.depth();
            let mut table = expander.table(0..7, width, None).unwrap();
            assert_eq!(table.add(&[key]).unwrap(), guard::sum(&key));
            let known = (0..7 * width).flat_map(|index| guard::block(&[key], index / width, index % width));
            assert!(table.into_bytes().unwrap().expose().iter().copied().eq(known), "{} {word}", cipher.name());
        }
    }
}
