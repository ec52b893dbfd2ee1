//! Natural numbers as 64-bit words, the lowest first, in time that depends on their lengths alone.

/// The same value, of which the compiler knows nothing. It would otherwise turn a mask back into a branch.
#[inline(always)]
#[allow(unsafe_code)]
pub fn opaque(mut value: u64) -> u64 {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags)) };
    value
}

/// All ones, or zero.
#[inline(always)]
pub fn mask(condition: bool) -> u64 {
    opaque(u64::from(condition).wrapping_neg())
}

#[inline(always)]
pub fn is_zero(x: &[u64]) -> bool {
    opaque(x.iter().fold(0, |any, word| any | word)) == 0
}

#[inline(always)]
fn padded(x: &[u64]) -> impl Iterator<Item = u64> {
    x.iter().copied().chain(std::iter::repeat(0))
}

/// Adds y to x where the mask is set, modulo the size of x. Returns the carry.
#[inline(always)]
pub fn add_if(mask: u64, x: &mut [u64], y: &[u64]) -> bool {
    let add = |carry: u128, (x, y): (&mut u64, u64)| {
        let sum = u128::from(*x) + u128::from(y & mask) + carry;
        *x = sum as u64;
        sum >> 64
    };
    x.iter_mut().zip(padded(y)).fold(0, add) != 0
}

#[inline(always)]
pub fn add(x: &mut [u64], y: &[u64]) -> bool {
    add_if(u64::MAX, x, y)
}

/// Takes y from x, modulo the size of x. Returns the borrow.
#[inline(always)]
pub fn subtract(x: &mut [u64], y: &[u64]) -> bool {
    let subtract = |borrow: i128, (x, y): (&mut u64, u64)| {
        let difference = i128::from(*x) - i128::from(y) + borrow;
        *x = difference as u64;
        difference >> 64
    };
    x.iter_mut().zip(padded(y)).fold(0, subtract) != 0
}

/// Takes y from x unless x is the smaller.
#[inline(always)]
pub fn subtract_if_possible(x: &mut [u64], y: &[u64]) {
    let borrow = subtract(x, y);
    add_if(mask(borrow), x, y);
}

/// Sets `product` to x·y, modulo its size.
#[inline(always)]
pub fn multiply(product: &mut [u64], x: &[u64], y: &[u64]) {
    product.fill(0);
    for (index, &x) in x.iter().enumerate().take(product.len()) {
        let mut carry = 0;
        for (word, &y) in product[index..].iter_mut().zip(y) {
            let sum = u128::from(x) * u128::from(y) + u128::from(*word) + u128::from(carry);
            (*word, carry) = (sum as u64, (sum >> 64) as u64);
        }
        if let Some(word) = product.get_mut(index + y.len()) {
            *word = carry;
        }
    }
}

/// Drops the lowest bit.
#[inline(always)]
pub fn halve(x: &mut [u64]) {
    x.iter_mut().rfold(0, |above, word| std::mem::replace(word, *word >> 1 | above << 63));
}

/// Sets x to y, modulo its size.
#[inline(always)]
pub fn assign(x: &mut [u64], y: &[u64]) {
    x.iter_mut().zip(padded(y)).for_each(|(x, y)| *x = y);
}

/// Sets x to a big-endian number, modulo its size.
#[inline]
pub fn read(x: &mut [u64], bytes: &[u8]) {
    let (head, whole) = bytes.as_rchunks();
    let head = head.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let mut words = whole.iter().rev().map(|&word| u64::from_be_bytes(word)).chain([head]);
    x.fill_with(|| words.next().unwrap_or(0));
}

/// Writes x big-endian, modulo the size of the bytes.
#[inline]
pub fn write(x: &[u64], bytes: &mut [u8]) {
    let (head, whole) = bytes.as_rchunks_mut();
    whole.iter_mut().rev().zip(padded(x)).for_each(|(bytes, word)| *bytes = word.to_be_bytes());
    head.copy_from_slice(&x.get(whole.len()).unwrap_or(&0).to_be_bytes()[8 - head.len()..]);
}
