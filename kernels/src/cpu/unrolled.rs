//! Loops whose index is a constant in every round.

/// A `for` loop up to a constant, unrolled. The compiler does not unroll nests of this size unasked.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19)
    };
    ($index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        const { assert!($count <= [$($value),*].len()) };
        let mut body = $crate::cpu::unrolled::closure(#[inline(always)] |$index| $body);
        $(if const { $value < $count } { body($value) })*
    }};
}
pub(super) use unrolled;

/// Only a closure that is an argument may have an attribute.
#[inline(always)]
pub fn closure<F: FnMut(usize)>(body: F) -> F {
    body
}
