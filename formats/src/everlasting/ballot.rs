//! A ballot: lists of big-endian numbers, as a file.

use std::ops::Range;
use std::slice::ChunksExact;

use super::Level;
use crate::json::{Flaw, Read};

const MAGIC: &[u8] = b"everlasting ballot 1\n";
/// Four times the longest that can be valid.
pub const MAX_BALLOT_BYTES: usize = 1 << 20;

/// What a number is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An option's index.
    Choice,
    Gp,
    Gq,
    Zp,
    Zq,
}

impl Kind {
    pub fn bytes(self, level: Level) -> usize {
        match self {
            Kind::Choice => 4,
            Kind::Gp => level.p_bytes() + 1,
            Kind::Gq | Kind::Zp => level.p_bytes(),
            Kind::Zq => level.q_bytes(),
        }
    }
}

/// What the lengths of a ballot's lists depend on.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub level: Level,
    /// m + 1.
    pub variables: usize,
    /// The exponents in d: s, α and each β.
    pub exponents: usize,
    pub encrypted: bool,
}

macro_rules! fields {
    (|$shape:ident| $($field:ident $name:literal $kind:ident $count:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Field { $($field),* }

        impl Field {
            /// In the order of a file: the statement and the commitments, then from `ABar` on the responses.
            pub const ALL: &[Field] = &[$(Field::$field),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn kind(self) -> Kind {
                [$(Kind::$kind),*][self as usize]
            }

            /// How many numbers it has in a valid ballot.
            pub fn count(self, $shape: Shape) -> usize {
                match self { $(Field::$field => $count),* }
            }
        }
    };
}

fields! { |shape|
    Choice "choice" Choice usize::from(!shape.encrypted);
    Ciphertext "ciphertext" Gq 2 * usize::from(shape.encrypted);
    D "d" Gq 1;
    UHat "u_hat" Gq 1;
    C "c" Gp shape.variables;
    CBar "c_bar" Gp shape.variables;
    CTilde "c_tilde" Gp shape.variables;
    CHat "c_hat" Gp shape.variables - 1;
    CPrime "c_prime" Gp 1;
    RoundC "round_c" Gp shape.level.rounds();
    RoundD "round_d" Gq shape.level.rounds();
    T "t" Gq 2 + usize::from(shape.encrypted);
    ABar "a_bar" Zp shape.variables;
    RBar "r_bar" Zp shape.variables;
    RHat "r_hat" Zp shape.variables - 1;
    RTilde "r_tilde" Zp 1;
    UPrime "u_prime" Zp 1;
    RPrime "r_prime" Zp 1;
    RoundExponents "round_exponents" Zq shape.exponents * shape.level.rounds();
    RoundRho "round_rho" Zp shape.level.rounds();
    Z "z" Zq shape.exponents + usize::from(shape.encrypted);
}

/// The file is a line that names the format, then for each field its length in four bytes and its numbers.
pub struct Ballot {
    level: Level,
    bytes: Vec<u8>,
    fields: Vec<Range<usize>>,
}

impl Ballot {
    /// A ballot to which the fields are then pushed in their order.
    pub fn new(level: Level) -> Self {
        Self { level, bytes: MAGIC.to_vec(), fields: Vec::new() }
    }

    pub fn push(&mut self, field: Field, numbers: &[u8]) {
        assert_eq!(field as usize, self.fields.len(), "the fields come in their order");
        self.bytes.extend((numbers.len() as u32).to_be_bytes());
        self.fields.push(self.bytes.len()..self.bytes.len() + numbers.len());
        self.bytes.extend(numbers);
    }

    /// Reads whole numbers into each field, however many there are.
    pub fn parse(bytes: Vec<u8>, level: Level) -> Read<Self> {
        if !bytes.starts_with(MAGIC) || bytes.len() > MAX_BALLOT_BYTES {
            return Err(Flaw::new("it is not a ballot of version 1 within the limit of 1 MiB"));
        }
        let (mut fields, mut end) = (Vec::new(), MAGIC.len());
        for field in Field::ALL {
            let length = bytes[end..].first_chunk().map(|&length| u32::from_be_bytes(length) as usize);
            let Some(length) = length.filter(|length| end + 4 + length <= bytes.len()) else {
                return Err(Flaw::new(format_args!("it is cut short in {}", field.name())));
            };
            if length % field.kind().bytes(level) != 0 {
                return Err(Flaw::new(format_args!(
                    "{} does not hold whole numbers of {}",
                    field.name(),
                    level.name()
                )));
            }
            fields.push(end + 4..end + 4 + length);
            end += 4 + length;
        }
        if end < bytes.len() {
            Err(Flaw::new("bytes follow its last field"))
        } else {
            Ok(Self { level, bytes, fields })
        }
    }

    pub fn check_lengths(&self, shape: Shape) -> Read<()> {
        Field::ALL.iter().try_for_each(|&field| match (self.numbers(field).len(), field.count(shape)) {
            (found, due) if found == due => Ok(()),
            (found, due) => Err(Flaw::new(format_args!("{} has {found} numbers instead of {due}", field.name()))),
        })
    }

    pub fn field(&self, field: Field) -> &[u8] {
        &self.bytes[self.fields[field as usize].clone()]
    }

    pub fn numbers(&self, field: Field) -> ChunksExact<'_, u8> {
        self.field(field).chunks_exact(field.kind().bytes(self.level))
    }

    /// # Panics
    /// If the field has no such number.
    pub fn number(&self, field: Field, index: usize) -> &[u8] {
        self.numbers(field).nth(index).expect("the lengths have been checked")
    }

    /// The file up to the responses, which is what the challenges depend on.
    pub fn commitments(&self) -> &[u8] {
        &self.bytes[..self.fields[Field::ABar as usize - 1].end]
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}
