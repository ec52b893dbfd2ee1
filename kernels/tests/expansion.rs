//! AES expansion on each instruction set of this processor.

#[path = "common/expansion.rs"]
mod plain;

use proofmill_kernels::cpu::Isa;
use proofmill_kernels::expansion::Expander;

#[test]
fn every_block_equals_the_plain_implementation() {
    for isa in Isa::available() {
        let expander = Expander::cpu(isa, Default::default()).unwrap();
        // Just below, on and above a vector, a step, a page, a tile and a pass. The longest row has 258 pages.
        for word in [1, 2, 3, 15, 16, 17, 31, 32, 33, 255, 256, 257, 600] {
            [1, 3, 4, 5, 37].into_iter().for_each(|rows| plain::compare(&expander, (rows, word, 0, 3)));
        }
        for shape in [(1, 65_800, 0, 1), (6, 20, 0, 33), (6, 20, 0, 34), (3, 2, 2, 66), (2, 10, 8, 2)] {
            plain::compare(&expander, shape);
        }
        for depth in 1..=8 {
            [(1, 1), (5, 3)].into_iter().for_each(|(rows, word)| plain::compare(&expander, (rows, word, depth, 3)));
        }
    }
}
