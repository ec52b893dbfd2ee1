//! What all proofs of one directory share: the group, the widths, the key and the oracle.

use proofmill_formats::json::Flaw;
use proofmill_formats::source::File;
use proofmill_formats::verificatum::{Codec, GroupName, Info, MAX_WIDTH, Shape, Tree, Widths, count_at};
use proofmill_kernels::{Curve, Group};
use rayon::prelude::*;

use super::generators::Generators;
use super::oracle::{Oracle, Piece};
use crate::job::{Monitor, Session};
use crate::{Result, groups};

/// The generator's counter has 32 bits, and a draw takes up to 32 of its blocks.
pub const MAX_ROWS: usize = 50_000_000;
/// The least n_e and n_v that the mix-net itself accepts.
const STANDARD_BITS: usize = 256;

pub const CURVES: [(Curve, [&str; 3]); 4] = [
    (Curve::P192, ["P-192", "secp192r1", "prime192v1"]),
    (Curve::P256, ["P-256", "secp256r1", "prime256v1"]),
    (Curve::P384, ["P-384", "secp384r1", "secp384r1"]),
    (Curve::P521, ["P-521", "secp521r1", "secp521r1"]),
];

pub struct Setting<'a> {
    pub info: &'a Info,
    pub group: Group,
    pub codec: Codec,
    pub widths: Widths,
    pub oracle: Oracle<'a>,
}

/// The two halves of the public key, each with a column for every position of the key width.
pub struct Key {
    pub bases: Vec<Vec<u8>>,
    pub values: Vec<Vec<u8>>,
}

impl<'a> Setting<'a> {
    /// `path` is that of the protocol info file.
    pub fn new((info, path): (&'a Info, &str), auxsid: &str, width: usize, monitor: &'a Monitor) -> Result<Self> {
        let group = match &info.group {
            GroupName::Modular { p, q, g } => groups::modular(p.clone(), q.clone(), g.clone()),
            GroupName::Curve(name) => match CURVES.iter().find(|(_, names)| names.contains(&name.as_str())) {
                Some((curve, _)) => Ok(Group::curve(*curve).uncompressed()),
                None => Err(format!("the curve {name:.40} is not supported: only P-192, P-256, P-384 and P-521")),
            },
        };
        let group = group.map_err(|why| Flaw::new(why).in_file(path))?;
        if !(1..=MAX_WIDTH).contains(&width.saturating_mul(info.key_width)) {
            return Err(Flaw::new(format_args!("width times key width must be from 1 to {MAX_WIDTH}"))
                .in_file(path)
                .into());
        }
        let codec = Codec::new(group.modulus().bits(), group.order().bits(), group.as_curve().is_some());
        let (widths, oracle) = (Widths { width, key_width: info.key_width }, Oracle::new(info, auxsid, codec, monitor));
        Ok(Self { info, group, codec, widths, oracle })
    }

    /// Why the proofs would not convince, if they would not.
    pub fn weakness(&self) -> Option<String> {
        let shortest = self.info.batching_bits.min(self.info.challenge_bits);
        match () {
            () if self.group.is_weak() => Some("The group is too small.".to_owned()),
            () if shortest < STANDARD_BITS => {
                Some(format!("A challenge has only {shortest} bits, not {STANDARD_BITS}."))
            }
            () => None,
        }
    }

    /// In full, so that no other group reads the same.
    pub fn group_name(&self) -> String {
        match &self.info.group {
            GroupName::Curve(name) => name.clone(),
            GroupName::Modular { p, q, g } => groups::rfc3526_name(p, g)
                .unwrap_or_else(|| format!("{} bits: p = {p:x}, q = {q:x}, g = {g:x}", p.bits())),
        }
    }

    /// At least the first `count` of the h_i.
    pub fn generators(&self, session: &Session, count: usize) -> Result<Generators> {
        Generators::derive(session, &self.group, &self.oracle.generators(self.group.modulus().bits())?, count)
    }

    /// A file without which nothing can be judged.
    fn require<'f>(&self, file: File<'f>, shape: &Shape) -> Result<Tree<'f>> {
        Ok(Tree::open(file, shape, self.codec)?.map_err(|why| Flaw::new(why).in_file(file.path()))?)
    }

    pub fn read_key(&self, file: File) -> Result<Key> {
        let (tree, positions) = (self.require(file, &self.widths.public_key())?, self.widths.key_width);
        Ok(Key { bases: tree.values(0..positions)?, values: tree.values(positions..2 * positions)? })
    }

    pub fn key_flaw(&self, key: &Key) -> Option<String> {
        match () {
            () if key.bases.iter().any(|base| *base != self.group.generator()) => {
                Some("its base is not the group's generator")
            }
            () if !key.values.par_iter().all(|value| self.group.contains(value)) => Some("it is not in the group"),
            () => None,
        }
        .map(str::to_owned)
    }

    /// The list of input ciphertexts, and N.
    pub fn read_input<'f>(&self, file: File<'f>) -> Result<(Tree<'f>, usize)> {
        let Widths { width, key_width } = self.widths;
        let Some(rows) = count_at(file, self.widths.depth())? else {
            let why = format!("it is not a list of ciphertexts of width {width} and key width {key_width}");
            return Err(Flaw::new(why).in_file(file.path()).into());
        };
        let tree = self.require(file, &self.ciphertexts(rows))?;
        if !(1..=MAX_ROWS).contains(&rows) {
            return Err(Flaw::new(format_args!("it must hold from 1 to {MAX_ROWS} ciphertexts"))
                .in_file(file.path())
                .into());
        }
        Ok((tree, rows))
    }

    pub fn ciphertexts(&self, rows: usize) -> Shape {
        self.widths.ciphertext(Shape::Elements(rows))
    }

    /// The commitment node(B, A', B', C', D', F') and the reply node(k_A, k_B, k_C, k_D, k_E, k_F). The proof about a
    /// pre-computed commitment has the first five of each.
    pub fn proof_shapes(&self, rows: usize, with_ciphertexts: bool) -> [Shape; 2] {
        use Shape::{Element, Elements, Scalar, Scalars};
        let commitment = [Elements(rows), Element, Elements(rows), Element, Element, self.widths.ciphertext(Element)];
        let reply = [Scalar, Scalars(rows), Scalar, Scalar, Scalars(rows), self.widths.plaintext(Scalar)];
        [commitment, reply].map(|children| Shape::Node(children[..5 + usize::from(with_ciphertexts)].to_vec()))
    }

    /// pk_j for each of the 2m columns: the key, widened to a ciphertext.
    pub fn widen(&self, key: &Key) -> Vec<Vec<u8>> {
        [&key.bases, &key.values]
            .into_iter()
            .flat_map(|half| half.iter().cycle().take(self.widths.columns()))
            .cloned()
            .collect()
    }

    /// node(g, h, u, pk, W, W'), or without ciphertexts node(g, h, u).
    pub fn statement<'p>(
        &self,
        [h, u]: [Piece<'p>; 2],
        ciphertexts: Option<(&'p [Vec<u8>], [Piece<'p>; 2])>,
    ) -> Vec<Piece<'p>> {
        let g = Piece::Bytes(self.codec.wrap(&self.group.generator(), false));
        let Some((keys, [input, output])) = ciphertexts else { return vec![Piece::Node(3), g, h, u] };
        let key = Piece::Columns(self.widths.ciphertext(Shape::Element), keys.iter().map(Vec::as_slice).collect());
        vec![Piece::Node(6), g, h, u, key, input, output]
    }
}
