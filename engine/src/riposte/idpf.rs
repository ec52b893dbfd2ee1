//! The IDPF of the VDAF draft, made of the tree code that writes use, against the draft's vectors.

use num_bigint::BigUint;
use proofmill_kernels::cpu::Isa;
use proofmill_kernels::expansion::tree::{Correction, Node, Nodes, Stream, correct};
use proofmill_kernels::expansion::{Block, Expander, xor, xor_if};
use serde_json::Value;
use turboshake::CTurboShake128;
use turboshake::digest::{ExtendableOutput, Update, XofReader};

use super::tree::fixed_key;

/// `XofTurboShake128`, with its tag and nonce.
struct Shake(Vec<u8>, Vec<u8>);

impl Shake {
    fn fill(&self, seed: &[u8], out: &mut [u8]) {
        let mut shake = CTurboShake128::<1>::default();
        let parts = [&(self.0.len() as u16).to_le_bytes(), &self.0[..], &[seed.len() as u8], seed, &self.1];
        parts.into_iter().for_each(|part| shake.update(part));
        shake.finalize_xof().read(out);
    }
}

impl Stream for Shake {
    fn add(&self, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
        for index in 0..nodes.count() {
            let (node, mut blocks) = (nodes.get(index), words.to_vec());
            self.fill(&node.seed, blocks.as_flattened_mut());
            xor_if(node.bit, blocks.as_flattened_mut(), words.as_flattened());
            out[index..].iter_mut().step_by(nodes.count()).zip(blocks).for_each(|(out, block)| xor(out, &block));
        }
    }
}

fn stream_of(stream: &dyn Stream, seed: Block, blocks: usize) -> Vec<Block> {
    let mut out = vec![[0; 16]; blocks];
    stream.add(&Nodes::new(&[Node { seed, bit: 0 }]), &out.clone(), &mut out);
    out
}

struct Level {
    extend: Box<dyn Stream>,
    convert: Box<dyn Stream>,
    modulus: BigUint,
    width: usize,
}

impl Level {
    fn all(aes: &Expander, file: &Value, nonce: &[u8]) -> Vec<Self> {
        let level = |last: bool| {
            let [extend, convert] = [0, 1].map(|usage| -> Box<dyn Stream> {
                let tag = [&[18, 1, 0, 0, 0, 0, 0, usage][..], &hex(&file["ctx"])].concat();
                if last {
                    Box::new(Shake(tag, nonce.to_vec()))
                } else {
                    Box::new(aes.fixed_key(fixed_key(&tag, nonce)))
                }
            });
            let (modulus, width) =
                if last { ((BigUint::from(1u8) << 255) - 19u8, 32) } else { (0xffff_ffff_0000_0001u64.into(), 8) };
            Self { extend, convert, modulus, width }
        };
        (0..file["bits"].as_u64().unwrap()).rev().map(|below| level(below == 0)).collect()
    }

    /// Replaces the seed, and returns two field elements.
    fn convert(&self, node: &mut Node) -> Vec<BigUint> {
        let stream = stream_of(&*self.convert, node.seed, 9);
        node.seed = stream[0];
        let numbers = stream[1..].as_flattened().chunks(self.width).map(BigUint::from_bytes_le);
        numbers
            .map(|number| number % (BigUint::from(1u8) << self.modulus.bits()))
            .filter(|x| *x < self.modulus)
            .take(2)
            .collect()
    }

    fn encode(&self, value: BigUint, negated: bool) -> Vec<u8> {
        let value = value % &self.modulus;
        let mut bytes = if negated { (&self.modulus - value) % &self.modulus } else { value }.to_bytes_le();
        bytes.resize(self.width, 0);
        bytes
    }
}

fn hex(text: &Value) -> Vec<u8> {
    const_hex::decode(text.as_str().unwrap()).unwrap()
}

fn root(key: &Value, bit: u8) -> Node {
    Node { seed: hex(key).as_chunks().0[0], bit }
}

fn check_streams(aes: &Expander, vector: &dyn Fn(&str) -> Value) {
    let file = vector("XofFixedKeyAes128");
    let stream = aes.fixed_key(fixed_key(&hex(&file["dst"]), &hex(&file["binder"])));
    let expected = hex(&file["expanded_vec_field128"]);
    assert_eq!(stream_of(&stream, root(&file["seed"], 0).seed, expected.len() / 16).as_flattened(), expected);
    let (file, mut seed) = (vector("XofTurboShake128"), [0; 32]);
    Shake(hex(&file["dst"]), hex(&file["binder"])).fill(&hex(&file["seed"]), &mut seed);
    assert_eq!(seed[..], hex(&file["derived_seed"]));
}

fn check_generation(aes: &Expander, file: &Value) {
    let (levels, mut path) =
        (Level::all(aes, file, &hex(&file["nonce"])), [0, 1].map(|p| root(&file["keys"][p], p as u8)));
    let (mut bits, mut seeds, mut words) = (vec![0; levels.len().div_ceil(4)], Vec::new(), Vec::new());
    for (index, level) in levels.iter().enumerate() {
        let [left, right] =
            correct(&mut path, &*level.extend, file["alpha"][index].as_bool().unwrap().into()).map(Node::unpack);
        bits[index / 4] |= (left.bit | right.bit << 1) << (index % 4 * 2);
        seeds.extend(left.seed);
        let [w0, w1] = path.each_mut().map(|node| level.convert(node));
        for place in 0..2 {
            let beta: BigUint =
                file["beta_inner"].get(index).unwrap_or(&file["beta_leaf"])[place].as_str().unwrap().parse().unwrap();
            words.extend(level.encode(beta + &level.modulus - &w0[place] + &w1[place], path[1].bit == 1));
        }
    }
    assert_eq!([bits, seeds, words].concat(), hex(&file["public_share"]));
}

fn check_evaluation(aes: &Expander, file: &Value) {
    let (report, query) = (&file["reports"][0], hex(&file["agg_param"]));
    let (levels, public) = (Level::all(aes, file, &hex(&report["nonce"])), hex(&report["public_share"]));
    let (bits, rest) = public.split_at(levels.len().div_ceil(4));
    let (seeds, words) = rest.split_at(16 * levels.len());
    let last = usize::from(u16::from_be_bytes([query[0], query[1]]));
    let correction = |index: usize| -> Correction {
        [0, 1].map(|side| {
            Node { seed: seeds.as_chunks().0[index], bit: bits[index / 4] >> (index % 4 * 2 + side) & 1 }.pack()
        })
    };
    for party in 0..2 {
        let share = |prefix: &[u8]| {
            let (mut node, mut value, mut children) =
                (root(&report["input_shares"][party], party as u8), BigUint::ZERO, Vec::new());
            for (index, level) in levels[..=last].iter().enumerate() {
                Nodes::new(&[node]).descend(&*level.extend, &correction(index), &mut children);
                node = Node::unpack(children[usize::from(prefix[index / 8] >> (7 - index % 8) & 1)]);
                value = level.convert(&mut node).remove(0);
            }
            let word = BigUint::from_bytes_le(&words[16 * last..][..levels[last].width]);
            levels[last].encode(value + word * node.bit, party == 1)
        };
        let shares = Vec::from_iter(query[6..].chunks(last / 8 + 1).flat_map(share));
        assert!(!shares.is_empty() && shares == hex(&report["out_shares"][party]));
    }
}

#[test]
fn the_vectors_of_the_draft_pass() {
    let Ok(records) = std::env::var("PROOFMILL_RECORDS") else {
        return eprintln!("skipped: PROOFMILL_RECORDS is not set");
    };
    let vector =
        |name: &str| serde_json::from_slice(&std::fs::read(format!("{records}/idpf/{name}.json")).unwrap()).unwrap();
    for isa in Isa::available() {
        let aes = Expander::cpu(isa, Default::default()).unwrap();
        check_streams(&aes, &vector);
        check_generation(&aes, &vector("IdpfBBCGGI21_0"));
        (0..6).for_each(|index| check_evaluation(&aes, &vector(&format!("Poplar1_{index}"))));
    }
}
