//! Every check. The letters are those of the equations in [`crate::shuffle`].

use crate::report::checks;
use crate::shuffle;

checks! {
    VERSION "version" "The proof directory has the version of the protocol info file"
    STRENGTH "strength" "The group and the challenges are large enough for a proof to convince"
    KEY "key" "The public key is in the group, and its base is the group's generator"
    FORMAT "format" "Each file is one canonical byte tree of the right shape"
    MEMBERS "members" "Every element is in the group"
    RANGE "range" "Every reply is below q"

    A "shuffle.A" "The commitment to the permutation opens to the batched vector"
    B "shuffle.B" "Each link of the chain follows from the one before"
    C "shuffle.C" "Each row of the committed matrix sums to one"
    D "shuffle.D" "The chain ends in the product of the batching vector"
    F "shuffle.F" "The output is the input, permuted and re-encrypted"
    KEEP "keep-list" "A pre-computed commitment is cut down to one row for each ciphertext"
    THRESHOLD "threshold" "At least as many parties shuffled as the threshold demands"
    OUTPUT "output" "The published output is the list that was proven"

    POLYNOMIAL "decryption.polynomial" "The parties' polynomial starts with the public key"
    QUORUM "decryption.quorum" "At least as many parties decrypted as the threshold demands"
    SAME_KEY "decryption.key" "The combined proof is about the public key"
    FACTORS "decryption.factors" "The combined factors were made with its secret key"
    PLAINTEXTS "decryption.plaintexts" "Each plaintext is its ciphertext's second half times its factor"
}

pub const SHUFFLE: shuffle::Checks = shuffle::Checks { members: MEMBERS, range: RANGE, a: A, b: B, c: C, d: D, f: F };
