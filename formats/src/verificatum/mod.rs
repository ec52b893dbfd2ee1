//! Verificatum's proof directories: byte trees, the protocol info file, and which file is which.

mod codec;
mod directory;
mod info;
mod shape;
mod tree;

pub use codec::Codec;
pub use directory::{Directory, INFO_FILE, is_key_file, is_part};
pub use info::{GroupName, HashName, Info, MAX_PARTIES, MAX_WIDTH};
pub use shape::{Shape, Widths, leaf, node_header};
pub use tree::{Tree, count_at, flags};
