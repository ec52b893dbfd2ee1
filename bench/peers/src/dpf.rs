//! The tree DPF of the `fss-rs` crate.

use fss_rs::dpf::{Dpf, DpfImpl, PointFn};
use fss_rs::group::byte::ByteGroup;
use fss_rs::prg::Aes128MatyasMeyerOseasPrg;

const CELL_BYTES: usize = 160;
const CIPHERS: usize = 2 * CELL_BYTES / 16;

/// One key, over a power of two of cells.
pub fn expand(cells: usize) -> Option<(&'static str, f64)> {
    let levels = Some(cells.ilog2() as usize).filter(|levels| cells.is_power_of_two() && (2..=32).contains(levels))?;
    let keys: [[u8; 16]; CIPHERS] = std::array::from_fn(|index| [index as u8; 16]);
    let prg = Aes128MatyasMeyerOseasPrg::<CELL_BYTES, 1, CIPHERS>::new(&keys.each_ref());
    let dpf = DpfImpl::<4, CELL_BYTES, _>::new_with_filter(prg, levels);
    let key = dpf.r#gen(&PointFn { alpha: [0x5a; 4], beta: ByteGroup([7; CELL_BYTES]) }, [&[1; _], &[2; _]]);
    let mut table = vec![ByteGroup([0; CELL_BYTES]); cells];
    let mut cells = Vec::from_iter(&mut table);
    Some(("fss-rs 0.6", crate::best(|| dpf.full_eval(false, &key, &mut cells))))
}
