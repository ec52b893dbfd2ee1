//! The instruction table. To teach the driver an instruction, add an arm to [`action`].

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::warp::{CARRY, LANES, Lanes, SINK, Slot, Value, Warp, ZERO, each_lane, lanes};
use crate::Fault;
use crate::memory::{Bytes, View};
use crate::order::Use;

/// Does one instruction for the active lanes.
pub type Action = Box<dyn Fn(&mut Warp, &mut Spaces) -> Result<(), Fault> + Send + Sync>;

pub struct Operands {
    pub outputs: Vec<Slot>,
    pub inputs: Vec<Slot>,
}

impl Operands {
    fn exactly<const OUTPUTS: usize, const INPUTS: usize>(&self) -> Option<([Slot; OUTPUTS], [Slot; INPUTS])> {
        Some((self.outputs[..].try_into().ok()?, self.inputs[..].try_into().ok()?))
    }
}

/// The memory that a block sees.
pub struct Spaces<'a> {
    pub global: View<'a>,
    pub parameters: Bytes,
    pub shared: Bytes,
    pub constants: Bytes,
    pub reverse: bool,
}

/// Evaluates `$body` with `$T` as the Rust type for the PTX integer type `$name`.
macro_rules! typed {
    ($name:expr, $T:ident => $body:expr) => {
        typed!($name, $T => $body;
            "u8" | "b8" => u8, "s8" => i8, "u16" | "b16" => u16, "s16" => i16,
            "u32" | "b32" => u32, "s32" => i32, "u64" | "b64" => u64, "s64" => i64)
    };
    ($name:expr, $T:ident => $body:expr; $($pattern:pat => $type:ty),*) => {
        match $name {
            $($pattern => { type $T = $type; $body })*
            _ => None,
        }
    };
}

/// The same for the types of the logical instructions.
macro_rules! bitwise {
    ($name:expr, $T:ident => $body:expr) => {
        typed!($name, $T => $body; "pred" => bool, "b16" => u16, "b32" => u32, "b64" => u64)
    };
}

/// `None` unless the whole opcode, split at its dots, and the number of operands are known.
pub fn action(opcode: &[&str], o: &Operands) -> Option<Action> {
    match *opcode {
        ["mov", "pred"] => unary(o, |a: bool| a),
        ["mov", "b64"] if o.inputs.len() == 2 => binary(o, |a: u32, b: u32| u64::from(b) << 32 | u64::from(a)),
        ["mov", kind] => typed!(kind, T => unary(o, |a: T| a)),
        ["cvta", "to", "global", "u64"] => unary(o, |a: u64| a),
        ["cvt", to, from] => typed!(to, T => typed!(from, F => unary(o, |a: F| T::from_bits(a.to_bits())))),
        ["selp", kind] => typed!(kind, T => ternary(o, |a: T, b: T, first: bool| if first { a } else { b })),
        ["setp", "eq", kind] => typed!(kind, T => binary(o, |a: T, b: T| a == b)),
        ["setp", "ne", kind] => typed!(kind, T => binary(o, |a: T, b: T| a != b)),
        ["setp", "lt", kind] => typed!(kind, T => binary(o, |a: T, b: T| a < b)),
        ["setp", "le", kind] => typed!(kind, T => binary(o, |a: T, b: T| a <= b)),
        ["setp", "gt", kind] => typed!(kind, T => binary(o, |a: T, b: T| a > b)),
        ["setp", "ge", kind] => typed!(kind, T => binary(o, |a: T, b: T| a >= b)),

        ["add", kind] => typed!(kind, T => binary(o, T::wrapping_add)),
        ["sub", kind] => typed!(kind, T => binary(o, T::wrapping_sub)),
        ["neg", kind] => typed!(kind, T => unary(o, T::wrapping_neg)),
        ["min", kind] => typed!(kind, T => binary(o, T::min)),
        ["max", kind] => typed!(kind, T => binary(o, T::max)),
        // A GPU does not trap on a zero divisor.
        ["div", "u32"] => binary(o, |a: u32, b: u32| a.checked_div(b).unwrap_or(u32::MAX)),
        ["rem", "u32"] => binary(o, |a: u32, b: u32| a.checked_rem(b).unwrap_or(u32::MAX)),
        ["rem", "s32"] => binary(o, |a: i32, b: i32| a.checked_rem(b).unwrap_or(-1)),
        ["mul", "lo", kind] => typed!(kind, T => binary(o, T::wrapping_mul)),
        ["mad", "lo", kind] => typed!(kind, T => ternary(o, |a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c))),
        ["mul", "wide", "u16"] => binary(o, |a: u16, b: u16| u32::from(a) * u32::from(b)),
        ["mul", "wide", "s16"] => binary(o, |a: i16, b: i16| i32::from(a) * i32::from(b)),
        ["mul", "wide", "u32"] => binary(o, |a: u32, b: u32| u64::from(a) * u64::from(b)),
        ["mul", "wide", "s32"] => binary(o, |a: i32, b: i32| i64::from(a) * i64::from(b)),

        ["add", "cc", "u32"] => add_with_carry(o, ZERO, CARRY),
        ["addc", "cc", "u32"] => add_with_carry(o, CARRY, CARRY),
        ["addc", "u32"] => add_with_carry(o, CARRY, SINK),
        ["sub", "cc", "u32"] => subtract_with_borrow(o, ZERO, CARRY),
        ["subc", "cc", "u32"] => subtract_with_borrow(o, CARRY, CARRY),
        ["subc", "u32"] => subtract_with_borrow(o, CARRY, SINK),
        // Made by `translate::fuse`. A half that it leaves alone would be slow on a GPU too, and is refused.
        ["mul", "pair", "u32"] => {
            let inputs = [&o.inputs[..], &[ZERO, ZERO]].concat();
            multiply_add_pair(&Operands { outputs: o.outputs.clone(), inputs }, ZERO, SINK)
        }
        ["mad", "pair", "cc", "u32"] => multiply_add_pair(o, ZERO, CARRY),
        ["madc", "pair", "cc", "u32"] => multiply_add_pair(o, CARRY, CARRY),
        ["madc", "pair", "u32"] => multiply_add_pair(o, CARRY, SINK),

        ["and", kind] => bitwise!(kind, T => binary(o, <T as BitAnd>::bitand)),
        ["or", kind] => bitwise!(kind, T => binary(o, <T as BitOr>::bitor)),
        ["xor", kind] => bitwise!(kind, T => binary(o, <T as BitXor>::bitxor)),
        ["not", kind] => bitwise!(kind, T => unary(o, <T as Not>::not)),
        ["shl", kind] => typed!(kind, T => binary(o, T::unbounded_shl)),
        ["shr", kind] => typed!(kind, T => binary(o, T::unbounded_shr)),
        ["shf", "l", "wrap", "b32"] => {
            ternary(o, |low: u32, high: u32, by: u32| (join(low, high) << (by % 32) >> 32) as u32)
        }
        ["shf", "r", "wrap", "b32"] => ternary(o, |low: u32, high: u32, by: u32| (join(low, high) >> (by % 32)) as u32),
        ["clz", "b32"] => unary(o, u32::leading_zeros),
        ["popc", "b32"] => unary(o, u32::count_ones),
        ["prmt", "b32"] => ternary(o, permute_bytes),
        ["bfi", kind] => typed!(kind, T => insert_bits::<T>(o); "b32" => u32, "b64" => u64),

        ["activemask", "b32"] => active_mask(o),
        ["shfl", "sync", "idx", "b32"] => shuffle::<false>(o),
        ["shfl", "sync", "up", "b32"] => shuffle::<true>(o),
        ["match", "any", "sync", "b32"] => match_any(o),
        ["vote", "sync", "ballot", "b32"] => vote(o, |holds, _| holds),
        ["vote", "sync", "any", "pred"] => vote(o, |holds, _| holds != 0),
        ["vote", "sync", "all", "pred"] => vote(o, |holds, active| holds == active),
        ["redux", "sync", "max", "u32"] => reduce(o, u32::max),
        ["redux", "sync", "xor", "b32"] => reduce(o, u32::bitxor),
        ["mma", "sync", "aligned", "m16n8k32", "row", "col", "s32", a @ ("u8" | "s8"), b @ ("u8" | "s8"), "s32"] => {
            multiply_matrices(o, [a == "s8", b == "s8"])
        }

        ["ld", "global", "nc", ref shape @ ..] => action(&[&["ld", "global"], shape].concat(), o),
        ["ld", space, ref shape @ ..] => access(Use::Read, space, shape, o),
        ["st", space @ ("global" | "shared"), ref shape @ ..] => access(Use::Write, space, shape, o),
        ["atom", "global", "add", "u32"] => atomic(o, u32::wrapping_add),
        ["atom", "global", "xor", "b32"] => atomic(o, u32::bitxor),
        _ => None,
    }
}

/// Makes an action of `work`, compiled for AVX2 where the host has it.
fn vectorised(work: impl Fn(&mut Warp) -> Result<(), Fault> + Send + Sync + 'static) -> Option<Action> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(work: &impl Fn(&mut Warp) -> Result<(), Fault>, warp: &mut Warp) -> Result<(), Fault> {
            work(warp)
        }
        #[allow(unsafe_code)]
        // SAFETY: the host has AVX2.
        return Some(Box::new(move |warp, _| unsafe { with_avx2(&work, warp) }));
    }
    Some(Box::new(move |warp, _| work(warp)))
}

/// An action that cannot fail. The body must be inlined for [`vectorised`] to reach it.
macro_rules! act {
    (|$warp:ident| $body:block) => {
        vectorised(
            #[inline(always)]
            move |$warp| {
                $body;
                Ok(())
            },
        )
    };
}

fn unary<A: Value, D: Value>(o: &Operands, f: impl Fn(A) -> D + Send + Sync + 'static) -> Option<Action> {
    let ([d], [a]) = o.exactly()?;
    act!(|warp| {
        let a = warp.read(a);
        warp.write(d, each_lane(|lane| f(a[lane])));
    })
}

fn binary<A: Value, B: Value, D: Value>(o: &Operands, f: impl Fn(A, B) -> D + Send + Sync + 'static) -> Option<Action> {
    let ([d], [a, b]) = o.exactly()?;
    act!(|warp| {
        let (a, b) = (warp.read(a), warp.read(b));
        warp.write(d, each_lane(|lane| f(a[lane], b[lane])));
    })
}

fn ternary<A: Value, C: Value>(o: &Operands, f: impl Fn(A, A, C) -> A + Send + Sync + 'static) -> Option<Action> {
    let ([d], [a, b, c]) = o.exactly()?;
    act!(|warp| {
        let (a, b, c) = (warp.read(a), warp.read(b), warp.read(c));
        warp.write(d, each_lane(|lane| f(a[lane], b[lane], c[lane])));
    })
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn add_with_carry(o: &Operands, carry_in: Slot, carry_out: Slot) -> Option<Action> {
    let ([d], [a, b]) = o.exactly()?;
    act!(|warp| {
        let (a, b, carry) = (warp.read::<u32>(a), warp.read::<u32>(b), warp.read::<u32>(carry_in));
        let sum = each_lane(|lane| a[lane].wrapping_add(b[lane]).wrapping_add(carry[lane]));
        warp.write(d, sum);
        warp.write(carry_out, each_lane(|lane| (a[lane] & b[lane] | (a[lane] | b[lane]) & !sum[lane]) >> 31));
    })
}

fn subtract_with_borrow(o: &Operands, borrow_in: Slot, borrow_out: Slot) -> Option<Action> {
    let ([d], [a, b]) = o.exactly()?;
    act!(|warp| {
        let (a, b, borrow) = (warp.read::<u32>(a), warp.read::<u32>(b), warp.read::<u32>(borrow_in));
        let rest = each_lane(|lane| a[lane].wrapping_sub(b[lane]).wrapping_sub(borrow[lane]));
        warp.write(d, rest);
        warp.write(borrow_out, each_lane(|lane| (!a[lane] & b[lane] | (!a[lane] | b[lane]) & rest[lane]) >> 31));
    })
}

/// carry:high:low = a·b + high:low + carry. Nearly all the time goes here.
fn multiply_add_pair(o: &Operands, carry_in: Slot, carry_out: Slot) -> Option<Action> {
    let ([low, high], [a, b, low_addend, high_addend]) = o.exactly()?;
    act!(|warp| {
        // Two lanes to a word, so that the host's vectors need no rearranging. No sum here exceeds 64 bits.
        let read = |slot| bytemuck::cast::<Lanes<u32>, [u64; LANES / 2]>(warp.read(slot));
        let inputs = [read(a), read(b), read(low_addend), read(high_addend), read(carry_in)];
        let mut outputs = [[0u64; LANES / 2]; 3];
        for word in 0..LANES / 2 {
            for shift in [0, 32] {
                let input = |index: usize| inputs[index][word] >> shift & 0xffff_ffff;
                let lower = input(0).wrapping_mul(input(1)).wrapping_add(input(2)).wrapping_add(input(4));
                let upper = (lower >> 32).wrapping_add(input(3));
                outputs[0][word] |= (lower & 0xffff_ffff) << shift;
                outputs[1][word] |= (upper & 0xffff_ffff) << shift;
                outputs[2][word] |= upper >> 32 << shift;
            }
        }
        warp.write::<u32>(low, bytemuck::cast(outputs[0]));
        warp.write::<u32>(high, bytemuck::cast(outputs[1]));
        warp.write::<u32>(carry_out, bytemuck::cast(outputs[2]));
    })
}

/// Each of the selector's four low nibbles picks one of eight bytes, or with its top bit that byte's sign.
fn permute_bytes(low: u32, high: u32, selector: u32) -> u32 {
    let bytes = join(low, high).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
        let byte = bytes[(selector >> shift & 7) as usize];
        if selector >> shift & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

fn insert_bits<T: Value>(o: &Operands) -> Option<Action> {
    let ([d], [field, base, start, length]) = o.exactly()?;
    act!(|warp| {
        let (field, base) = (warp.read::<T>(field), warp.read::<T>(base));
        let (start, length) = (warp.read::<u8>(start), warp.read::<u8>(length));
        let insert = |lane: usize| {
            let place = |bits: u64| bits.unbounded_shl(start[lane].into());
            let mask = place(!u64::MAX.unbounded_shl(length[lane].into()));
            T::from_bits(base[lane].to_bits() & !mask | place(field[lane].to_bits()) & mask)
        };
        warp.write(d, each_lane(insert));
    })
}

/// Reads the lane with the given index or, if `UP`, the one that many places below.
fn shuffle<const UP: bool>(o: &Operands) -> Option<Action> {
    let ([d, in_range], [values, index, control, _members]) =
        o.exactly().or_else(|| o.exactly().map(|([d], inputs)| ([d, SINK], inputs)))?;
    vectorised(
        #[inline(always)]
        move |warp| {
            let (values, index, control) =
                (warp.read::<u32>(values), warp.read::<u32>(index), warp.read::<u32>(control));
            // The control word holds a mask of the lane bits that stay as they are, and a limit for the others.
            let within = |lane: usize, bits: u32| {
                let kept = control[lane] >> 8;
                (lane as u32 & kept | bits & !kept) % LANES as u32
            };
            let wanted = each_lane(|lane| match UP {
                true => lane as i32 - (index[lane] % LANES as u32) as i32,
                false => within(lane, index[lane]) as i32,
            });
            let limit = each_lane(|lane| within(lane, control[lane]) as i32);
            let valid = each_lane(|lane| if UP { wanted[lane] >= limit[lane] } else { wanted[lane] <= limit[lane] });
            let source = each_lane(|lane| if valid[lane] { wanted[lane] as u32 } else { lane as u32 });
            if warp.active != !0 && lanes(warp.active).any(|lane| warp.active >> source[lane] & 1 == 0) {
                return Err("a shuffle reads a lane that takes no part in it".to_owned());
            }
            warp.write(d, each_lane(|lane| values[source[lane] as usize % LANES]));
            warp.write(in_range, valid);
            Ok(())
        },
    )
}

fn active_mask(o: &Operands) -> Option<Action> {
    let ([d], []) = o.exactly()?;
    act!(|warp| { warp.write(d, [warp.active; LANES]) })
}

/// `tally` is given the lanes in which the predicate holds, and all that vote.
fn vote<D: Value>(o: &Operands, tally: fn(u32, u32) -> D) -> Option<Action> {
    let ([d], [predicate, _members]) = o.exactly()?;
    act!(|warp| { warp.write(d, [tally(warp.holds(predicate), warp.active); LANES]) })
}

/// Gives each lane the mask of those that hold the same value.
fn match_any(o: &Operands) -> Option<Action> {
    let ([d], [a, _members]) = o.exactly()?;
    act!(|warp| {
        let (a, active) = (warp.read::<u32>(a), warp.active);
        let peers = |lane: usize| (0..LANES).fold(0, |mask, other| mask | u32::from(a[other] == a[lane]) << other);
        warp.write(d, each_lane(|lane| peers(lane) & active));
    })
}

fn reduce(o: &Operands, combine: fn(u32, u32) -> u32) -> Option<Action> {
    let ([d], [a, _members]) = o.exactly()?;
    act!(|warp| {
        let a = warp.read::<u32>(a);
        warp.write(d, [lanes(warp.active).map(|lane| a[lane]).reduce(combine).unwrap_or_default(); LANES]);
    })
}

/// d = a·b + c, for 16×32 and 32×8 bytes. Lane 4g + t holds, of a, rows g and g + 8 at columns 4t to 4t + 3 and then 16
/// further on; of b, the same places of column g; and of c and d, columns 2t and 2t + 1 of rows g and g + 8.
fn multiply_matrices(o: &Operands, signed: [bool; 2]) -> Option<Action> {
    let (d, [a0, a1, a2, a3, b0, b1, c @ ..]) = o.exactly::<4, 10>()?;
    vectorised(
        #[inline(always)]
        move |warp| {
            if warp.active != !0 {
                return Err("a matrix product needs every lane of the warp".to_owned());
            }
            let lines = |halves: [Slot; 2], signed: bool| -> [[i16; 32]; 8] {
                let halves = halves.map(|slot| warp.read::<u32>(slot));
                let byte = |g: usize, k: usize| (halves[k / 16][4 * g + k % 16 / 4] >> (k % 4 * 8)) as u8;
                std::array::from_fn(|g| each_lane(|k| if signed { byte(g, k) as i8 as i16 } else { byte(g, k).into() }))
            };
            let (rows, columns) = ([[a0, a2], [a1, a3]].map(|a| lines(a, signed[0])), lines([b0, b1], signed[1]));
            for (index, (d, c)) in d.into_iter().zip(c.map(|slot| warp.read::<i32>(slot))).enumerate() {
                let entry = |lane: usize| {
                    let factors = rows[index / 2][lane / 4].iter().zip(&columns[lane % 4 * 2 + index % 2]);
                    factors.fold(c[lane], |sum, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)))
                };
                warp.write(d, each_lane(entry));
            }
            Ok(())
        },
    )
}

/// A load or a store. `shape` is the type, after the vector's length if there is one.
fn access(what: Use, space: &str, shape: &[&str], o: &Operands) -> Option<Action> {
    let (count, kind) = match *shape {
        [kind] => (1, kind),
        ["v2", kind] => (2, kind),
        ["v4", kind] => (4, kind),
        _ => return None,
    };
    let locate: Locate = match space {
        "global" => |spaces, address, what| spaces.global.locate(address, what),
        "param" => |spaces, address, _| Ok((&spaces.parameters, address)),
        "const" => |spaces, address, _| Ok((&spaces.constants, address)),
        "shared" => |spaces, address, _| Ok((&spaces.shared, address % (1 << 32))),
        _ => return None,
    };
    let (&[base, offset], stored) = o.inputs.split_first_chunk()?;
    let registers = [&o.outputs[..], stored].concat();
    if registers.len() != count || (what == Use::Read) != stored.is_empty() {
        return None;
    }
    let (size, extend) =
        typed!(kind, T => Some((size_of::<T>(), (|bits| T::from_bits(bits).to_bits()) as fn(u64) -> u64)))?;

    Some(Box::new(move |warp, spaces| {
        let (base, offset) = (warp.read::<u64>(base), warp.read::<u64>(offset));
        let mut values: Vec<Lanes<u64>> = registers.iter().map(|&slot| warp.read(slot)).collect();
        let mut order = lanes(warp.active);
        while let Some(lane) = if spaces.reverse { order.next_back() } else { order.next() } {
            let (memory, at) = locate(spaces, base[lane].wrapping_add(offset[lane]), what)?;
            check_alignment(at, size * count)?;
            for (values, at) in values.iter_mut().zip((at..).step_by(size)) {
                let mut bytes = values[lane].to_le_bytes();
                match what {
                    Use::Read => memory.read(at, &mut bytes[..size])?,
                    Use::Write => memory.write(at, &bytes[..size])?,
                }
                values[lane] = extend(u64::from_le_bytes(bytes));
            }
        }
        if what == Use::Read {
            registers.iter().zip(values).for_each(|(&slot, values)| warp.write(slot, values));
        }
        Ok(())
    }))
}

fn atomic(o: &Operands, combine: fn(u32, u32) -> u32) -> Option<Action> {
    let ([d], [base, offset, addend]) = o.exactly()?;
    Some(Box::new(move |warp, spaces| {
        let (base, offset, addend) = (warp.read::<u64>(base), warp.read::<u64>(offset), warp.read::<u32>(addend));
        let mut old = [[0; 4]; LANES];
        let mut order = lanes(warp.active);
        while let Some(lane) = if spaces.reverse { order.next_back() } else { order.next() } {
            let (memory, at) = spaces.global.locate(base[lane].wrapping_add(offset[lane]), Use::Write)?;
            check_alignment(at, 4)?;
            memory.read(at, &mut old[lane])?;
            memory.write(at, &combine(u32::from_le_bytes(old[lane]), addend[lane]).to_le_bytes())?;
        }
        warp.write(d, old.map(u32::from_le_bytes));
        Ok(())
    }))
}

fn check_alignment(at: u64, bytes: usize) -> Result<(), Fault> {
    if at.is_multiple_of(bytes as u64) {
        Ok(())
    } else {
        Err(format!("a misaligned access of {bytes} bytes at offset {at}"))
    }
}

type Locate = for<'a> fn(&'a mut Spaces, u64, Use) -> Result<(&'a Bytes, u64), Fault>;
