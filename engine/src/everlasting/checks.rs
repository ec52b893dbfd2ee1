//! The checks of a board.

crate::report::checks! {
    STRENGTH "strength" "The groups are large enough to rely on"
    ROLL_SIZE "roll-size" "The roll has as many entries as the election says"
    ROLL_MEMBERS "roll-members" "Each credential on the roll is in Gq and is not 1"
    ROLL_DISTINCT "roll-distinct" "No credential is on the roll twice"
    COEFFICIENTS "coefficients" "The polynomial's roots are exactly the roll"
    KEY "key" "The key for the votes, if there is one, is in Gq and is not 1"
    OPENING "opening" "The private key, if votes are encrypted, is published and is the right one"
    FORMAT "format" "Each ballot has the right lengths, and its numbers are in range"
    CREDENTIAL "credential" "d and the election credential are in Gq, and the latter is not 1"
    VOTE "vote" "Each vote is for an option, and if encrypted is its sender's own"
    ON_ROLL "roll-proof" "The committed credential is on the roll"
    REPRESENTATION "representation-proof" "The sender knows the committed credential's secrets"
    SAME_SECRET "election-credential-proof" "The election credential comes from those secrets"
    BOARD "board" "The board is closed, and has exactly the ballots with which it was closed"
}
