//! A warp's registers, each a vector of 32 lanes.

pub const LANES: usize = 32;
pub type Lanes<T> = [T; LANES];

/// Bit i stands for lane i.
pub type Mask = u32;

/// A register's place. Literals and special registers have one too, so that all operands are alike.
pub type Slot = usize;

/// The carry flag, 0 or 1.
pub const CARRY: Slot = 0;
/// Always zero.
pub const ZERO: Slot = 1;
/// Takes results that nobody wants.
pub const SINK: Slot = 2;
/// The special registers, in the slots from [`FIRST_SPECIAL`] on.
pub const SPECIAL: [&str; 5] = ["%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", "%laneid"];
pub const FIRST_SPECIAL: Slot = 3;

/// What a register holds before it is written. Zero would let a missing initialisation pass.
const UNWRITTEN: u64 = 0xa5c3_96e1_d2b4_8779;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Words(Lanes<u32>);

/// Only 64-bit values have a high half. Keeping the halves apart keeps the 32-bit registers dense in the cache.
#[derive(Clone)]
pub struct Warp {
    low: Vec<Words>,
    high: Vec<Words>,
    /// The lanes that run the current instruction. No other lane's registers change.
    pub active: Mask,
    /// The instructions that it has run so far.
    pub issued: u64,
}

impl Warp {
    pub fn new() -> Self {
        let mut warp = Self { low: Vec::new(), high: Vec::new(), active: !0, issued: 0 };
        for value in [1, 0, 0].into_iter().chain(SPECIAL.map(|_| 0)) {
            warp.add_slot(Some(value));
        }
        warp
    }

    pub fn add_slot(&mut self, value: Option<u64>) -> Slot {
        let value = value.unwrap_or(UNWRITTEN);
        self.low.push(Words([value as u32; LANES]));
        self.high.push(Words([(value >> 32) as u32; LANES]));
        self.low.len() - 1
    }

    #[inline(always)]
    pub fn read<T: Value>(&self, slot: Slot) -> Lanes<T> {
        let (low, high) = (&self.low[slot].0, if T::WIDE { &self.high[slot].0 } else { &[0; LANES] });
        each_lane(|lane| T::from_bits(u64::from(high[lane]) << 32 | u64::from(low[lane])))
    }

    #[inline(always)]
    pub fn write<T: Value>(&mut self, slot: Slot, values: Lanes<T>) {
        blend(&mut self.low[slot].0, each_lane(|lane| values[lane].to_bits() as u32), self.active);
        if T::WIDE {
            blend(&mut self.high[slot].0, each_lane(|lane| (values[lane].to_bits() >> 32) as u32), self.active);
        }
    }

    /// The active lanes in which a predicate holds.
    #[inline(always)]
    pub fn holds(&self, predicate: Slot) -> Mask {
        (0..LANES).fold(0, |mask, lane| mask | (self.low[predicate].0[lane] & 1) << lane) & self.active
    }
}

#[inline(always)]
fn blend(old: &mut Lanes<u32>, new: Lanes<u32>, mask: Mask) {
    *old = if mask == !0 { new } else { each_lane(|lane| if mask & 1 << lane != 0 { new[lane] } else { old[lane] }) };
}

/// Like [`std::array::from_fn`], but always inlined, so that the loop uses the caller's vector instructions.
#[inline(always)]
pub fn each_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); LANES];
    for (lane, place) in values.iter_mut().enumerate() {
        *place = value(lane);
    }
    values
}

pub fn lanes(mask: Mask) -> impl DoubleEndedIterator<Item = usize> {
    (0..LANES).filter(move |lane| mask >> lane & 1 == 1)
}

/// A type that a register can hold. A narrow one lies in the low bits, extended as its sign demands.
pub trait Value: Copy + Default + 'static {
    const WIDE: bool = size_of::<Self>() == 8;
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

impl Value for bool {
    fn from_bits(bits: u64) -> Self {
        bits & 1 == 1
    }

    fn to_bits(self) -> u64 {
        self.into()
    }
}

macro_rules! integer_values {
    ($($type:ty)*) => {$(
        impl Value for $type {
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }

            fn to_bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer_values!(u8 i8 u16 i16 u32 i32 u64 i64);
