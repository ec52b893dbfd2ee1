//! What an audit of a cascade checks, and what it cannot.

use proofmill_formats::mix::Kind;

use crate::report::{Check, checks};

checks! {
    GROUP "group" "The group is large enough"
    KEYS "keys.possession" "Each party has published well-formed keys, and proves that it holds them"
    KEYS_DISTINCT "keys.distinct" "No two parties have the same key"
    INPUT_FORMAT "inputs.format" "Each submission is a table of items of the cascade's length"
    INPUT_MEMBERS "inputs.members" "Each input's elements are canonical members of the group"
    INPUT_TRIVIAL "inputs.nontrivial" "No input has the identity where its randomness belongs"
    INPUT_PROOF "inputs.proof" "Each sender knows the randomness of its input, made for this cascade"
    INPUT_UNIQUE "inputs.unique" "No input repeats an earlier one"
    BATCH "batch" "The first router took every submission, as it is"
    FORMAT "steps.format" "Each step is a table with the cascade's columns"
    SIGNATURE "steps.signature" "Each step is signed by its party"
    CHAIN "steps.chain" "Each step follows the one before"
    DROPS "steps.drops" "Each step leaves out the bad items, and no others"
    COUNT "steps.count" "Each step gives out as many items as it kept"
    MINIMUM "steps.minimum" "No batch is smaller than the minimum"
    MEMBERS "steps.members" "Each step's elements are canonical members of the group"
    TRIVIAL "steps.nontrivial" "No output has the identity as a0 or b0"
    UNIQUE "steps.unique" "No output repeats an earlier one"
    SHUFFLE "shuffle" "Each router proves that its output holds the messages of its input"
    DECRYPTION "decryption" "Each holder of a key proves its decryption"
    COMPLETE "complete" "Every party has taken its step"
}

pub fn catalogue(kind: Kind) -> Vec<Check> {
    let applies = |check: &&Check| match check.key {
        GROUP | INPUT_MEMBERS | INPUT_TRIVIAL | INPUT_PROOF | MEMBERS => !kind.is_onion(),
        TRIVIAL | UNIQUE => kind == Kind::Universal,
        DECRYPTION => kind.is_proven(),
        _ => true,
    };
    CATALOGUE.iter().filter(applies).copied().collect()
}

pub fn limits(kind: Kind) -> Vec<&'static str> {
    let mut limits = vec![
        "That the keys are those of the intended parties: compare the identity with the one that they announced.",
        "That the senders are who their names say, or that a submission was not kept out of the folder.",
        "That any router kept its permutation secret.",
    ];
    limits.extend((!kind.is_proven()).then_some("That no router replaced items, and so traced a sender."));
    limits
}
