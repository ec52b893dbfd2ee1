//! Expansion against a plain implementation on the `aes` and `blake3` crates, block by block.

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use proofmill_kernels::expansion::{Block, Expander, Key, LeafCheck, Tree};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};

fn aes(key: &Block, block: Block) -> Block {
    let mut block = block.into();
    Aes128::new(key.into()).encrypt_block(&mut block);
    block.into()
}

fn plus<const N: usize>(x: [u8; N], y: &[u8], times: u8) -> [u8; N] {
    std::array::from_fn(|byte| x[byte] ^ (y[byte] * times))
}

fn fixed_key(key: &Block, seed: Block, index: usize) -> Block {
    let x = plus(seed, &(index as u128).to_le_bytes(), 1);
    let sigma = std::array::from_fn(|byte| if byte < 8 { x[byte + 8] } else { x[byte] ^ x[byte - 8] });
    plus(aes(key, sigma), &sigma, 1)
}

fn blake3(key: &[u8; 32], input: &[u8], block: usize) -> [u8; 64] {
    let (mut output, mut bytes) = (blake3::Hasher::new_keyed(key).update(input).finalize_xof(), [0; 64]);
    output.set_position(64 * block as u64);
    output.fill(&mut bytes);
    bytes
}

/// Row number `index` of a key, and what it adds to the key's sum.
fn row(key: &Key, index: usize) -> (Vec<Block>, Vec<Block>) {
    let (seed, bit) = (key.seeds[index], key.bits[index]);
    let Some(tree) = key.tree else {
        let row =
            Vec::from_iter(key.word.iter().zip(0u128..).map(|(word, i)| plus(aes(&seed, i.to_be_bytes()), word, bit)));
        return (row.clone(), row);
    };
    let (mut row, mut sum, depth) = (Vec::new(), [0; 32], tree.corrections.len());
    for leaf in 0..1 << depth {
        let (mut seed, mut bit) = (seed, bit);
        for (level, correction) in tree.corrections.iter().enumerate() {
            let side = leaf >> (depth - 1 - level) & 1;
            seed = plus(fixed_key(&tree.extend, seed, side), &correction[side], bit);
            (bit, seed[0]) = (seed[0] & 1, seed[0] & !1);
        }
        row.extend(key.word.iter().enumerate().map(|(i, word)| plus(fixed_key(&tree.convert, seed, i), word, bit)));
        if let Some(check) = &tree.check {
            let number = ((key.first_row + index) << depth) + leaf;
            seed[0] |= bit;
            let proof = plus(blake3(&check.hash_key, &seed, number), &check.correction, bit);
            sum = plus(sum, &blake3(&check.sum_key, &proof, number), 1);
        }
    }
    (row, sum.as_chunks().0.to_vec())
}

/// Rows, blocks in the word, the depth of the tree or 0 for none, and keys.
pub type Shape = (usize, usize, usize, usize);

/// The table starts at row 3 with random content. The keys start before or within it, and end within or after it.
pub fn compare(expander: &Expander, (rows, word, depth, count): Shape) {
    let mut rng = ChaCha20Rng::seed_from_u64((rows * word + depth) as u64);
    let mut blocks = |count: usize| Vec::<Block>::from_iter((0..count).map(|_| rng.random()));
    let (width, material) = (word << depth, Vec::from_iter((0..count).map(|_| (blocks(rows + 1), blocks(word)))));
    let bits = Vec::from_iter(blocks(rows + 1 + count).iter().map(|block| block[0] & 1));
    let tree = |_| {
        let (more, corrections) = (blocks(10), blocks(2 * depth).as_chunks().0.to_vec());
        let (bytes, correction) = (more.as_flattened().as_chunks().0, *more.as_flattened().last_chunk().unwrap());
        let check = (rows != 2).then_some(LeafCheck { hash_key: bytes[1], correction, sum_key: bytes[2] });
        Tree { extend: more[0], convert: more[1], corrections, check }
    };
    let trees = Vec::from_iter((0..count).map(tree));
    let keys = Vec::from_iter(material.iter().enumerate().map(|(index, (seeds, word))| {
        let (first_row, bits) = ([3, 1, 4][index % 3], &bits[index..][..rows + 1]);
        Key { first_row, seeds, bits, word, tree: (depth > 0).then(|| &trees[index]) }
    }));

    let mut expected = blocks(rows * width);
    let mut table = expander.table(3..3 + rows, width, Some(expected.concat().into())).unwrap();
    let mut sums = vec![[0; 16]; count * keys[0].sum_blocks()];
    let add = |all: &mut [Block], more: Vec<Block>| all.iter_mut().zip(more).for_each(|(x, y)| *x = plus(*x, &y, 1));
    for (key, sum) in keys.iter().zip(sums.chunks_mut(keys[0].sum_blocks())) {
        for number in key.rows().filter(|number| (3..3 + rows).contains(number)) {
            let (cells, part) = row(key, number - key.first_row);
            add(&mut expected[(number - 3) * width..], cells);
            add(sum, part);
        }
    }
    // Two calls, on two threads: the table stays where it is.
    let mut found = table.add(&keys[..1]).unwrap();
    found.extend(std::thread::scope(|scope| scope.spawn(|| table.add(&keys[1..])).join()).unwrap().unwrap());
    let shape = (expander.name(), rows, word, depth, count);
    assert!(found == sums, "the sums of {shape:?}");
    assert!(table.into_bytes().unwrap().expose() == expected.as_flattened(), "the table of {shape:?}");
}
