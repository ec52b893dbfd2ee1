//! The AES loops, written once over a vector of blocks.

use super::cipher::{PAGE, RoundKeys, Scratch};
use super::leaf_check::Words;
use super::tree::Nodes;
use super::{Block, Key, mask};

/// So many vectors are in flight, to fill two pipes of four cycles.
const DEPTH: usize = 8;
const MAX_LANES: usize = 4;

/// An instruction set. Each operation works on every block of a vector alone.
pub trait Lanes: Words {
    const LANES: usize = Self::WORDS / 4;

    fn splat(self, block: &Block) -> Self::Vector;
    /// Both use the first `LANES` blocks.
    fn load(self, blocks: &[Block]) -> Self::Vector;
    fn store(self, blocks: &mut [Block], x: Self::Vector);
    /// Byte i is byte `pattern[i]` of x, or zero if that is 128.
    fn shuffle(self, x: Self::Vector, pattern: Self::Vector) -> Self::Vector;
    fn round(self, x: Self::Vector, key: Self::Vector) -> Self::Vector;
    fn last_round(self, x: Self::Vector, key: Self::Vector) -> Self::Vector;
}

static COUNTERS: [Block; PAGE] = {
    let (mut counters, mut index) = ([[0; 16]; PAGE], 0);
    while index < PAGE {
        counters[index][15] = index as u8;
        index += 1;
    }
    counters
};

/// FIPS 197, section 5.2. With the last word rotated into all four columns, ShiftRows does nothing, and the last round
/// is SubWord.
#[inline(always)]
pub fn schedule<L: Lanes>(l: L, key: &Block, round_keys: &mut RoundKeys) {
    const ROTATED: Block = [13, 14, 15, 12, 13, 14, 15, 12, 13, 14, 15, 12, 13, 14, 15, 12];
    const UP_ONE: Block = [128, 128, 128, 128, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11];
    const UP_TWO: Block = [128, 128, 128, 128, 128, 128, 128, 128, 0, 1, 2, 3, 4, 5, 6, 7];
    let (mut x, mut lanes) = (l.splat(key), [[0; 16]; MAX_LANES]);
    round_keys[0] = *key;
    for (out, constant) in round_keys[1..].iter_mut().zip([1u128, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36]) {
        let constant = l.splat(&(constant * 0x1_0000_0001_0000_0001_0000_0001).to_le_bytes());
        let word = l.last_round(l.shuffle(x, l.splat(&ROTATED)), constant);
        x = l.xor(x, l.shuffle(x, l.splat(&UP_ONE)));
        x = l.xor(l.xor(x, l.shuffle(x, l.splat(&UP_TWO))), word);
        l.store(&mut lanes, x);
        *out = lanes[0];
    }
}

#[inline(always)]
fn rounds<L: Lanes>(l: L, states: &mut [L::Vector; DEPTH], round_keys: &[Block]) {
    for key in round_keys {
        let key = l.splat(key);
        for state in &mut *states {
            *state = l.round(*state, key);
        }
    }
}

/// Work on `DEPTH` vectors of each of two inputs and of some outputs.
trait Step<L: Lanes, const OUTPUTS: usize> {
    fn run(&self, l: L, inputs: [&[Block]; 2], outputs: [&mut [Block]; OUTPUTS]);

    /// All of the outputs, which are of one length. A short last step works on padded copies.
    #[inline(always)]
    fn sweep(&self, l: L, [x, y]: [&[Block]; 2], mut outputs: [&mut [Block]; OUTPUTS]) {
        let (size, length) = (DEPTH * L::LANES, outputs[0].len());
        let (whole, rest) = (length - length % size, length % size);
        for at in (0..whole).step_by(size) {
            self.run(l, [&x[at..at + size], &y[at..at + size]], outputs.each_mut().map(|out| &mut out[at..at + size]));
        }
        if rest > 0 {
            let padded = |blocks: &[Block]| {
                let mut copy = [[0; 16]; DEPTH * MAX_LANES];
                copy[..rest].copy_from_slice(&blocks[whole..length]);
                copy
            };
            let mut copies = outputs.each_ref().map(|out| padded(out));
            self.run(l, [&padded(x), &padded(y)], copies.each_mut().map(|copy| &mut copy[..]));
            outputs.iter_mut().zip(&copies).for_each(|(out, copy)| out[whole..].copy_from_slice(&copy[..rest]));
        }
    }
}

/// From the first page's states after two rounds, and the word, to a page of a row and of the sum.
struct Counting<'a, L: Lanes> {
    round_keys: &'a RoundKeys,
    offset: L::Vector,
    mask: L::Vector,
}

impl<L: Lanes> Step<L, 2> for Counting<'_, L> {
    #[inline(always)]
    fn run(&self, l: L, [started, word]: [&[Block]; 2], [row, sum]: [&mut [Block]; 2]) {
        let mut states = [self.offset; DEPTH];
        for (index, state) in states.iter_mut().enumerate() {
            *state = l.xor(*state, l.load(&started[index * L::LANES..]));
        }
        rounds(l, &mut states, &self.round_keys[3..10]);
        let last_key = l.splat(&self.round_keys[10]);
        for (index, state) in states.into_iter().enumerate() {
            let at = index * L::LANES;
            let value = l.last_round(state, l.xor(last_key, l.and(self.mask, l.load(&word[at..]))));
            let (in_row, in_sum) = (l.xor(value, l.load(&row[at..])), l.xor(value, l.load(&sum[at..])));
            l.store(&mut row[at..], in_row);
            l.store(&mut sum[at..], in_sum);
        }
    }
}

#[inline(always)]
fn two_rounds<L: Lanes>(l: L, x: L::Vector, round_keys: &RoundKeys) -> L::Vector {
    l.round(l.round(l.xor(x, l.splat(&round_keys[0])), l.splat(&round_keys[1])), l.splat(&round_keys[2]))
}

/// The first round takes each of a counter's last four bytes to a column of its own, so no S-box of the first two
/// rounds sees more than one of them. With R the state after those, R(256·p + i) = R(i) ⊕ R(256·p) ⊕ R(0): only the
/// first page needs all ten rounds, and the others eight.
#[inline(always)]
pub fn add_streams<L: Lanes>(l: L, key: &Key, rows: &mut [Block], sum: &mut [Block], scratch: &mut Scratch) {
    let width = sum.len();
    for (seed, round_keys) in key.seeds.iter().zip(&mut scratch.round_keys) {
        schedule(l, seed, round_keys);
    }
    for (page, &round_keys) in scratch.pages.iter_mut().zip(&scratch.round_keys).take(key.seeds.len()) {
        for (started, counters) in
            page.chunks_exact_mut(L::LANES).zip(COUNTERS.chunks_exact(L::LANES)).take(width.div_ceil(L::LANES))
        {
            l.store(started, two_rounds(l, l.load(counters), &round_keys));
        }
    }
    for (start, sum) in (0..).step_by(PAGE).zip(sum.chunks_mut(PAGE)) {
        let counter = l.splat(&(start as u128).to_be_bytes());
        for (index, row) in rows.chunks_exact_mut(width).enumerate() {
            let (round_keys, started) = (&scratch.round_keys[index], &scratch.pages[index]);
            let offset = l.xor(two_rounds(l, counter, round_keys), l.splat(&started[0]));
            let step = Counting { round_keys, offset, mask: l.splat(&mask(key.bits[index])) };
            step.sweep(l, [started, &key.word[start..]], [&mut row[start..][..sum.len()], sum]);
        }
    }
}

/// From the nodes' inputs and masks to one block of each node's stream.
struct Hashing<'a, L: Lanes> {
    round_keys: &'a RoundKeys,
    /// The first and the last round key, with the block's offset in them.
    first_key: L::Vector,
    last_key: L::Vector,
    word: L::Vector,
}

impl<L: Lanes> Step<L, 1> for Hashing<'_, L> {
    #[inline(always)]
    fn run(&self, l: L, [inputs, masks]: [&[Block]; 2], [out]: [&mut [Block]; 1]) {
        let mut states = [self.first_key; DEPTH];
        for (index, state) in states.iter_mut().enumerate() {
            *state = l.xor(*state, l.load(&inputs[index * L::LANES..]));
        }
        rounds(l, &mut states, &self.round_keys[1..10]);
        for (index, state) in states.into_iter().enumerate() {
            let at = index * L::LANES;
            let added = l.xor(l.and(self.word, l.load(&masks[at..])), l.load(&out[at..]));
            l.store(&mut out[at..], l.last_round(state, l.xor(l.xor(self.last_key, l.load(&inputs[at..])), added)));
        }
    }
}

#[inline(always)]
pub fn add_fixed_key<L: Lanes>(l: L, round_keys: &RoundKeys, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
    for (index, (word, out)) in words.iter().zip(out.chunks_exact_mut(nodes.count())).enumerate() {
        let offset = l.splat(&Nodes::offset(index));
        let (first_key, last_key) = (l.xor(offset, l.splat(&round_keys[0])), l.xor(offset, l.splat(&round_keys[10])));
        let step = Hashing { round_keys, first_key, last_key, word: l.splat(word) };
        step.sweep(l, [&nodes.inputs, &nodes.masks], [out]);
    }
}

/// [`Nodes::unpack`], by byte shuffles.
#[inline(always)]
pub fn unpack<L: Lanes>(l: L, packed: &[Block], nodes: &mut Nodes) {
    const HIGH_TWICE: Block = [8, 9, 10, 11, 12, 13, 14, 15, 8, 9, 10, 11, 12, 13, 14, 15];
    const LOW_UP: Block = [128, 128, 128, 128, 128, 128, 128, 128, 0, 1, 2, 3, 4, 5, 6, 7];
    if !packed.len().is_multiple_of(L::LANES) {
        return nodes.unpack(packed);
    }
    nodes.inputs.resize(packed.len(), [0; 16]);
    nodes.masks.resize(packed.len(), [0; 16]);
    let [lowest, masks, first] = [1u128, 0xff00, 0].map(u128::to_le_bytes);
    let outputs = nodes.inputs.chunks_exact_mut(L::LANES).zip(nodes.masks.chunks_exact_mut(L::LANES));
    for (blocks, (input, mask)) in packed.chunks_exact(L::LANES).zip(outputs) {
        let bit = l.and(l.load(blocks), l.splat(&lowest));
        let seed = l.xor(l.load(blocks), bit);
        l.store(input, l.xor(l.shuffle(seed, l.splat(&HIGH_TWICE)), l.shuffle(seed, l.splat(&LOW_UP))));
        l.store(mask, l.shuffle(l.splat(&masks), l.shuffle(bit, l.splat(&first))));
    }
}
