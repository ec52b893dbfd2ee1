//! Why a message or a ticket is refused.

use serde::{Deserialize, Serialize};

/// A server gives the first of these that applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    Malformed,
    Span,
    Identity,
    Epoch,
    Group,
    Proof,
    Signature,
    Absent,
    Spent,
    Registered,
    Expired,
    Early,
    Reused,
}

impl Refusal {
    /// The word in an answer.
    pub fn code(self) -> &'static str {
        self.texts().0
    }

    pub fn reason(self) -> &'static str {
        self.texts().1
    }

    fn texts(self) -> (&'static str, &'static str) {
        match self {
            Self::Malformed => ("malformed", "It has the wrong kind or length, or a number that is out of range."),
            Self::Span => ("span", "It covers too few epochs, or more than the server allows."),
            Self::Identity => ("identity", "A, M or a token is the identity."),
            Self::Epoch => ("epoch", "It is not for the server's epoch."),
            Self::Group => ("group", "One of its points is not the canonical encoding of a member of G1."),
            Self::Proof => ("proof", "Its proof fails."),
            Self::Signature => ("signature", "It does not bear the service's signature."),
            Self::Absent => ("absent", "It extends a token that is not logged in."),
            Self::Spent => ("spent", "One of its tokens was already spent."),
            Self::Registered => ("registered", "The account already has another credential."),
            Self::Expired => ("expired", "Its last epoch has ended."),
            Self::Early => ("early", "Its epochs have not begun, and it extends no session here."),
            Self::Reused => ("reused", "It was already admitted."),
        }
    }
}
