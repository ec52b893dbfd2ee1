//! Every check, with its number in each generation of the specification.
//!
//! The numbers are those of specification 1.1 (dialects 0.95 and 1.0), the College Park verifier requirements (1.91)
//! and specification 2.0.0. An id that starts with `X` is a check that no specification lists but an audit needs.

use proofmill_formats::electionguard::Generation;

use crate::report::{Check, CheckId};

macro_rules! checks {
    ($($name:ident [$v1:literal $v191:literal $v2:literal] $title:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }
        $(pub const $name: CheckId = CheckId(Position::$name as u16);)*
        const TABLE: &[([&str; 3], &str)] = &[$(([$v1, $v191, $v2], $title)),*];
    };
}

// An empty id: that generation has no such check.
checks! {
    VERSION ["" "" "1.A"] "The protocol version is known"
    GROUP ["1" "1.B-E" "1.B-E"] "The group is the standard one"
    STRENGTH ["X.strength" "X.strength" "X.strength"] "The group is large enough for its proofs to convince"
    MANIFEST ["X.manifest" "X.manifest" "X.manifest"] "The manifest's ids and sequence orders are unambiguous"
    PARAMETER_HASH ["" "" "1.F"] "The parameter hash is correct"
    MANIFEST_HASH ["X.manifest-hash" "X.manifest-hash" "1.G"] "The manifest hash is correct"
    BASE_HASH ["X.base-hash" "1.I" "1.H"] "The base hash is correct"

    GUARDIANS ["X.guardians" "X.guardians" "X.guardians"] "There are n distinct guardians, each with k commitments"
    KEY_MEMBERS ["X.key-members" "2.A" "2.A"] "Guardians' commitments are in the group"
    KEY_RANGE ["X.key-range" "2.B" "2.B"] "Key proofs' responses are below q"
    KEY_CHALLENGE ["2.A" "2.C" "2.C"] "Key proofs answer the right challenge"
    KEY_EQUATION ["2.B" "" ""] "Key proofs' equations hold"
    KEY_NOT_ONE ["" "X.key-not-one" "3.A"] "No guardian's key is 1, nor is the joint key"
    JOINT_KEY ["3.A" "3" "3.B"] "The joint key is the product of the guardians' keys"
    COMMITMENT_HASH ["X.commitment-hash" "X.commitment-hash" ""] "The commitment hash covers all guardians' commitments"
    EXTENDED_HASH ["3.B" "4.B" "4.A"] "The extended base hash is correct"

    FORMAT ["X.format" "X.format" "X.format"] "Ballot files are well formed"
    ELECTION_ID ["X.election-id" "X.election-id" "X.election-id"] "Ballots and tallies name this election"
    STYLE ["X.style" "X.style" "X.style"] "Ballots have exactly their style's contests and selections"
    DESCRIPTION_HASH ["X.description-hash" "X.description-hash" ""] "Ballots carry the manifest's description hashes"
    PREENCRYPTED ["" "" "15-18"] "No ballot needs the checks for pre-encrypted ballots"

    SELECTION_MEMBERS ["4.A" "5.D" "5.A"] "Selections' elements are in the group"
    SELECTION_BRANCHES ["" "" "5.B"] "Selection proofs have one branch for each allowed value"
    SELECTION_RANGE ["4.C" "5.E" "5.C"] "Selection proofs' scalars are below q"
    SELECTION_CHALLENGE ["4.B" "5.F" "5.D"] "Selection proofs answer the right challenge"
    SELECTION_SUM ["4.D" "" ""] "Selection proofs' challenges add up"
    SELECTION_A0 ["4.E" "" ""] "Selection proofs satisfy g^v0 = a0·α^c0"
    SELECTION_A1 ["4.F" "" ""] "Selection proofs satisfy g^v1 = a1·α^c1"
    SELECTION_B0 ["4.G" "" ""] "Selection proofs satisfy K^v0 = b0·β^c0"
    SELECTION_B1 ["4.H" "" ""] "Selection proofs satisfy g^c1·K^v1 = b1·β^c1"

    PLACEHOLDERS ["5.A" "" ""] "Contests have as many placeholders as votes allowed"
    ACCUMULATION ["5.B" "X.accumulation" ""] "Contests' stated totals are the products of their selections"
    LIMIT_BRANCHES ["" "" "6.B"] "Limit proofs have one branch for each allowed total"
    LIMIT_RANGE ["5.C" "" "6.C"] "Limit proofs' scalars are below q"
    LIMIT_MEMBERS ["5.D" "" ""] "Limit proofs' commitments are in the group"
    LIMIT_CHALLENGE ["5.E" "6" "6.D"] "Limit proofs answer the right challenge"
    LIMIT_A ["5.F" "" ""] "Limit proofs satisfy g^v = a·A^c"
    LIMIT_B ["5.G" "" ""] "Limit proofs satisfy g^(L·c)·K^v = b·B^c"

    CONTEST_HASH ["" "7.A" "7.A"] "Contest hashes are correct"
    CODE ["6.A" "7.B" "7.B"] "Confirmation codes follow from their ballots"
    UNIQUE_CODE ["6.B" "7.C" "7.C"] "No confirmation code occurs twice"
    CHAIN ["" "" "7.D-G"] "Confirmation codes form closed chains, if the election chains them"
    UNIQUE_ID ["X.unique-id" "X.unique-id" "X.unique-id"] "No ballot id occurs twice"
    UNIQUE_CIPHERTEXT ["X.unique-ciphertext" "X.unique-ciphertext" "X.unique-ciphertext"] "No ciphertext occurs twice"

    TOTAL_A ["7.A" "8.A" "8.A"] "The encrypted tally's A is the product over the cast ballots"
    TOTAL_B ["7.B" "8.B" "8.B"] "The encrypted tally's B is the product over the cast ballots"
    CAST_IDS ["" "X.cast-ids" "X.cast-ids"] "The encrypted tally lists exactly the cast ballots"
    OPENED_SET ["X.opened" "X.opened" "X.opened"] "Exactly the challenged ballots are opened, once each"
    RESTATED ["X.restated" "X.restated" "X.restated"] "Decryptions restate the ciphertexts that they open"
    SHARES ["X.shares" "" ""] "Each decryption has one share of every guardian, recovered by a quorum if absent"
    RECOVERY_KEY ["X.recovery-key" "" ""] "Recovery keys follow from the guardians' commitments"

    TALLY_RANGE ["8.A" "9.A" "9.A"] "Tally: decryption proofs' responses are below q"
    TALLY_MEMBERS ["8.B" "" ""] "Tally: shares and their commitments are in the group"
    TALLY_CHALLENGE ["8.C" "9.C" "9.B"] "Tally: decryption proofs answer the right challenge"
    TALLY_A ["8.D" "" ""] "Tally: shares satisfy g^v = a·K_i^c"
    TALLY_B ["8.E" "" ""] "Tally: shares satisfy A^v = b·M_i^c"
    TALLY_PART_RANGE ["9.A" "" ""] "Tally: recovered parts' responses are below q"
    TALLY_PART_MEMBERS ["9.B" "" ""] "Tally: recovered parts and their commitments are in the group"
    TALLY_PART_CHALLENGE ["9.C" "" ""] "Tally: recovered parts answer the right challenge"
    TALLY_PART_A ["9.D" "" ""] "Tally: recovered parts satisfy g^v = a·G_il^c"
    TALLY_PART_B ["9.E" "" ""] "Tally: recovered parts satisfy A^v = b·M_il^c"
    LAGRANGE ["10.A" "" ""] "The published Lagrange coefficients are those of the present guardians"
    TALLY_RECOVERED ["10.B" "" ""] "Tally: absent guardians' shares follow from their parts"
    TALLY_SHARE_PRODUCT ["11.A" "" ""] "Tally: B is the value times the shares"
    TALLY_VALUE ["11.B" "10.A" "10.A"] "Tally: each value encodes its count"
    TALLY_LABELS ["11.C-F" "10.B-E" "10.B-E"] "Tally: the contests and selections are exactly the manifest's"
    TALLY_BOUND ["X.tally-bound" "X.tally-bound" "X.tally-bound"] "Tally: no count exceeds what the cast ballots allow"
    TALLY_DATA_RANGE ["" "" "11.A"] "Tally: contest data proofs' responses are below q"
    TALLY_DATA_CHALLENGE ["" "" "11.B"] "Tally: contest data proofs answer the right challenge"

    OPENED_RANGE ["12.A" "12.A" "12.A"] "Opened ballots: decryption proofs' responses are below q"
    OPENED_MEMBERS ["12.B" "" ""] "Opened ballots: shares and their commitments are in the group"
    OPENED_CHALLENGE ["12.C" "12.C" "12.B"] "Opened ballots: decryption proofs answer the right challenge"
    OPENED_A ["12.D" "" ""] "Opened ballots: shares satisfy g^v = a·K_i^c"
    OPENED_B ["12.E" "" ""] "Opened ballots: shares satisfy A^v = b·M_i^c"
    OPENED_PART_RANGE ["13.A" "" ""] "Opened ballots: recovered parts' responses are below q"
    OPENED_PART_MEMBERS ["13.B" "" ""] "Opened ballots: recovered parts and their commitments are in the group"
    OPENED_PART_CHALLENGE ["13.C" "" ""] "Opened ballots: recovered parts answer the right challenge"
    OPENED_PART_A ["13.D" "" ""] "Opened ballots: recovered parts satisfy g^v = a·G_il^c"
    OPENED_PART_B ["13.E" "" ""] "Opened ballots: recovered parts satisfy A^v = b·M_il^c"
    OPENED_RECOVERED ["14.B" "" ""] "Opened ballots: absent guardians' shares follow from their parts"
    OPENED_SHARE_PRODUCT ["15.A" "" ""] "Opened ballots: B is the value times the shares"
    OPENED_VALUE ["15.B" "13.A" "13.A"] "Opened ballots: each value encodes its mark"
    OPENED_MARK ["16.A" "13.B" "13.B"] "Opened ballots: each mark is within its limit"
    OPENED_TOTAL ["16.B" "13.C" "13.C"] "Opened ballots: each contest is within its limit"
    OPENED_LABELS ["16.C-E" "13.D-F" "13.D-F"] "Opened ballots: the contests and selections are exactly the ballot's"
    OPENED_DATA_RANGE ["" "" "14.A"] "Opened ballots: contest data proofs' responses are below q"
    OPENED_DATA_CHALLENGE ["" "" "14.B"] "Opened ballots: contest data proofs answer the right challenge"
}

/// The checks of one generation, in the report's order.
pub fn catalogue(generation: Generation) -> Vec<Check> {
    let numbered = TABLE.iter().enumerate().map(|(position, (ids, title))| Check {
        key: CheckId(position as u16),
        id: ids[generation as usize],
        title,
    });
    numbered.filter(|check| !check.id.is_empty()).collect()
}
