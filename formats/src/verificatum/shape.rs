//! The shapes of byte trees: leaf(b) = 01 ‖ be32(length) ‖ b, and node(c_1 … c_n) = 00 ‖ be32(n) ‖ c_1 ‖ … ‖ c_n.

use super::Codec;

pub const HEADER_BYTES: usize = 5;
pub const NODE: u8 = 0;
pub const LEAF: u8 = 1;

pub fn header(tag: u8, count: usize) -> [u8; HEADER_BYTES] {
    let [a, b, c, d] = u32::try_from(count).expect("a count has 32 bits").to_be_bytes();
    [tag, a, b, c, d]
}

pub fn node_header(children: usize) -> [u8; HEADER_BYTES] {
    header(NODE, children)
}

pub fn leaf(bytes: &[u8]) -> Vec<u8> {
    [&header(LEAF, bytes.len()), bytes].concat()
}

/// A tree without its values. Its *columns* are its single values and its lists, from left to right.
#[derive(Debug, Clone)]
pub enum Shape {
    Element,
    Scalar,
    Elements(usize),
    Scalars(usize),
    Node(Vec<Shape>),
}

/// A stretch of a tree's bytes.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stretch {
    Header([u8; HEADER_BYTES]),
    Column { rows: usize, scalars: bool },
}

impl Shape {
    /// A product of n equal shapes. With n = 1 it has no node.
    fn times(self, n: usize) -> Shape {
        if n == 1 { self } else { Shape::Node(vec![self; n]) }
    }

    pub(super) fn stretches(&self) -> Vec<Stretch> {
        let list = |rows, scalars| vec![Stretch::Header(node_header(rows)), Stretch::Column { rows, scalars }];
        match self {
            Shape::Element => vec![Stretch::Column { rows: 1, scalars: false }],
            Shape::Scalar => vec![Stretch::Column { rows: 1, scalars: true }],
            Shape::Elements(rows) => list(*rows, false),
            Shape::Scalars(rows) => list(*rows, true),
            Shape::Node(children) => {
                let header = Stretch::Header(node_header(children.len()));
                [header].into_iter().chain(children.iter().flat_map(Shape::stretches)).collect()
            }
        }
    }

    /// The tree with these columns, handed to `out` a piece at a time.
    ///
    /// # Panics
    /// If the columns do not fit the shape.
    pub fn emit<'a>(&self, codec: &Codec, columns: impl IntoIterator<Item = &'a [u8]>, out: &mut dyn FnMut(&[u8])) {
        let mut columns = columns.into_iter();
        for stretch in self.stretches() {
            match stretch {
                Stretch::Header(header) => out(&header),
                Stretch::Column { rows, scalars } => {
                    let (column, width) = (columns.next().expect("a column is missing"), codec.value_bytes(scalars));
                    assert_eq!(column.len(), rows * width, "a column has the wrong length");
                    column.chunks(width << 10).for_each(|values| out(&codec.wrap(values, scalars)));
                }
            }
        }
        assert!(columns.next().is_none(), "there are too many columns");
    }

    pub fn write<'a>(&self, codec: &Codec, columns: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.bytes(codec) as usize);
        self.emit(codec, columns, &mut |piece| bytes.extend(piece));
        bytes
    }

    pub fn bytes(&self, codec: &Codec) -> u64 {
        self.stretches().iter().map(|stretch| stretch.bytes(codec)).sum()
    }
}

impl Stretch {
    pub(super) fn bytes(self, codec: &Codec) -> u64 {
        match self {
            Stretch::Header(_) => HEADER_BYTES as u64,
            Stretch::Column { rows, scalars } => rows as u64 * codec.tree_bytes(scalars) as u64,
        }
    }
}

/// A ciphertext holds `width` plaintexts of `key_width` elements. A list of products is stored by column.
#[derive(Debug, Clone, Copy)]
pub struct Widths {
    pub width: usize,
    pub key_width: usize,
}

impl Widths {
    /// m, the columns of a plaintext. Column j is encrypted under position j mod `key_width` of the key.
    pub fn columns(self) -> usize {
        self.width * self.key_width
    }

    pub fn key(self, inner: Shape) -> Shape {
        inner.times(self.key_width)
    }

    pub fn public_key(self) -> Shape {
        self.key(Shape::Element).times(2)
    }

    pub fn plaintext(self, inner: Shape) -> Shape {
        self.key(inner).times(self.width)
    }

    pub fn ciphertext(self, inner: Shape) -> Shape {
        self.plaintext(inner).times(2)
    }

    /// How many nodes enclose the first list of a list of ciphertexts.
    pub fn depth(self) -> u64 {
        1 + u64::from(self.width > 1) + u64::from(self.key_width > 1)
    }
}
