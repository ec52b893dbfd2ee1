//! AES expansion, and the guards round it.

#[path = "../common/expansion.rs"]
mod plain;

use proofmill_kernels::Error;
use proofmill_kernels::expansion::{Expander, Key, Tree};

use crate::scenario::{BOTH_ORDERS, gpu, launches};

scenario!(every_block_equals_the_plain_implementation, BOTH_ORDERS, || {
    let expander = Expander::gpu(&gpu(), Default::default()).unwrap();
    for shape in [(1, 1, 0, 3), (5, 33, 0, 3), (3, 257, 0, 2), (2, 3, 0, 67), (5, 3, 1, 3), (2, 2, 4, 2), (1, 1, 8, 2)]
    {
        plain::compare(&expander, shape);
    }
});

scenario!(the_instructions_do_not_depend_on_the_secrets, [""], || {
    let expander = Expander::gpu(&gpu(), Default::default()).unwrap();
    let count = |byte: u8| {
        let (seeds, bits, word) = (&[[byte; 16]; 4], &[byte & 1; 4], &[[byte; 16]; 128]);
        let keys = [Key { first_row: 0, seeds, bits, word, tree: None }; 8];
        expander.table(0..4, 128, None).unwrap().add(&keys).unwrap();
        launches().pop().unwrap()["instructions"].as_u64().unwrap()
    };
    assert_eq!(count(0), count(0xa7));
});

const DEAD: [&str; 3] = [
    "SABOTAGE=nothing SABOTAGE_KERNEL=streams SABOTAGE_AFTER=1",
    "SABOTAGE=nothing SABOTAGE_KERNEL=trees SABOTAGE_AFTER=1",
    "SABOTAGE=nothing SABOTAGE_KERNEL=schedule",
];

scenario!(a_dead_kernel_is_found_out, DEAD, || {
    let wrong = |what: &str| Some(Error::WrongAnswer(format!("AES expansion failed {what}")));
    let (dead, expander) =
        (std::env::var("STANDIN_SABOTAGE_KERNEL").unwrap(), Expander::gpu(&gpu(), Default::default()));
    if dead == "schedule" {
        return assert_eq!(expander.err(), wrong("the known-answer test"));
    }
    // Without its check a tree has no sum, so only the probe can tell.
    let tree = Tree { extend: [1; 16], convert: [2; 16], corrections: vec![[[4; 16]; 2]], check: None };
    let key =
        Key { first_row: 0, seeds: &[[3; 16]], bits: &[1], word: &[[5; 16]], tree: (dead == "trees").then_some(&tree) };
    let added = expander.unwrap().table(0..1, if dead == "trees" { 2 } else { 1 }, None).unwrap().add(&[key]);
    assert_eq!(added.err(), wrong(if dead == "trees" { "where the table was probed" } else { "on the planted key" }));
});
