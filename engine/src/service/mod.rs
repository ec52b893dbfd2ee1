//! `proofmill serve`: record batches in, and a row out for each row in.

mod desk;

pub use desk::Desk;
