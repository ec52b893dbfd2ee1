//! The tree of a distributed point function (Boyle, Gilboa and Ishai, CCS 2016), one level at a time.
//!
//! The caller chooses each level's stream, and may replace the seeds between levels, as the IDPF of the VDAF draft does.

use super::cipher::{Cipher, RoundKeys};
use super::{Block, xor, xor_if};

/// S with T^0 in its lowest bit, and S with T^1.
pub type Correction = [Block; 2];

#[derive(Clone, Copy)]
pub struct Node {
    pub seed: Block,
    /// 0 or 1.
    pub bit: u8,
}

impl Node {
    /// A block of Extend has the bit in the lowest place, and the seed has 0 there.
    #[inline(always)]
    pub fn unpack(block: Block) -> Self {
        Self { seed: (u128::from_le_bytes(block) & !1).to_le_bytes(), bit: block[0] & 1 }
    }

    pub fn pack(self) -> Block {
        (u128::from_le_bytes(self.seed) | u128::from(self.bit)).to_le_bytes()
    }
}

/// Nodes of one level, as the fixed-key stream wants them.
#[derive(Default)]
pub struct Nodes {
    /// σ(seed), where σ(low ‖ high) = high ‖ (high ⊕ low).
    pub(super) inputs: Vec<Block>,
    /// The bit in every place.
    pub(super) masks: Vec<Block>,
}

impl Nodes {
    pub fn new(nodes: &[Node]) -> Self {
        let mut new = Self::default();
        new.assign(nodes.iter().copied());
        new
    }

    #[inline(always)]
    pub(super) fn assign(&mut self, nodes: impl Iterator<Item = Node> + Clone) {
        let sigma = |seed: u128| seed.rotate_left(64) ^ seed >> 64 << 64;
        self.inputs.clear();
        self.inputs.extend(nodes.clone().map(|node| sigma(u128::from_le_bytes(node.seed)).to_le_bytes()));
        // Nothing here selects by a mask, so there is nothing to turn into a branch.
        self.masks.clear();
        self.masks.extend(nodes.map(|node| u128::from(node.bit).wrapping_neg().to_le_bytes()));
    }

    pub(super) fn unpack(&mut self, packed: &[Block]) {
        self.assign(packed.iter().map(|&block| Node::unpack(block)));
    }

    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    pub fn get(&self, index: usize) -> Node {
        let input = u128::from_le_bytes(self.inputs[index]);
        Node { seed: (input.rotate_left(64) ^ input << 64 >> 64).to_le_bytes(), bit: self.masks[index][0] & 1 }
    }

    /// σ(index). σ is linear, so this is what block `index` of a stream adds to the input.
    pub(super) fn offset(index: usize) -> Block {
        ((index as u128) << 64).to_le_bytes()
    }

    /// Becomes all the left children, then all the right ones. `packed` gets the same nodes.
    pub fn descend(&mut self, extend: &dyn Stream, correction: &Correction, packed: &mut Vec<Block>) {
        packed.clear();
        packed.resize(2 * self.count(), [0; 16]);
        extend.add(self, correction, packed);
        extend.unpack(packed, self);
    }
}

/// Where the descendant with this number is after so many calls of [`Nodes::descend`] from one node, and the reverse.
pub fn place(number: usize, depth: usize) -> usize {
    number.reverse_bits().unbounded_shr(usize::BITS - depth as u32)
}

/// Pseudorandom blocks from seeds.
pub trait Stream {
    /// XORs block i of node j's stream, and its bit times `words[i]`, into `out[i·nodes + j]`.
    fn add(&self, nodes: &Nodes, words: &[Block], out: &mut [Block]);

    /// Makes `nodes` those that the blocks hold.
    fn unpack(&self, packed: &[Block], nodes: &mut Nodes) {
        nodes.unpack(packed);
    }
}

/// `XofFixedKeyAes128` of the VDAF draft, under a public key.
pub struct FixedKey {
    cipher: &'static dyn Cipher,
    key: RoundKeys,
}

impl FixedKey {
    pub(super) fn new(cipher: &'static dyn Cipher, key: &Block) -> Self {
        Self { cipher, key: cipher.schedule(key) }
    }
}

impl Stream for FixedKey {
    fn add(&self, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
        assert!(nodes.count() > 0 && out.len() == nodes.count() * words.len(), "the output has the wrong size");
        self.cipher.add_fixed_key(&self.key, nodes, words, out);
    }

    fn unpack(&self, packed: &[Block], nodes: &mut Nodes) {
        self.cipher.unpack(packed, nodes);
    }
}

/// One level of key generation, in constant time. The two parties' nodes on the secret path move to their child on
/// `side`, and the correction makes their other children equal.
pub fn correct(path: &mut [Node; 2], extend: &dyn Stream, side: u8) -> Correction {
    let mut children = [[0; 16]; 4];
    extend.add(&Nodes::new(path), &[[0; 16]; 2], &mut children);
    let choose = |side: u8, [mut chosen, mut other]: [Block; 2]| {
        xor(&mut other, &chosen);
        xor_if(side, &mut chosen, &other);
        chosen
    };
    let differences = [0, 2].map(|first| std::array::from_fn(|byte| children[first][byte] ^ children[first + 1][byte]));
    let seed = Node::unpack(choose(side ^ 1, differences)).seed;
    let correction =
        [0, 1].map(|child| Node { seed, bit: (differences[child][0] ^ side ^ child as u8 ^ 1) & 1 }.pack());
    for (party, node) in path.iter_mut().enumerate() {
        let mut child = choose(side, [children[party], children[2 + party]]);
        xor_if(node.bit, &mut child, &choose(side, correction));
        *node = Node::unpack(child);
    }
    correction
}
