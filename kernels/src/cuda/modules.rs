//! The compiled kernels. A GPU loads a module when it first needs it.

/// What the build script made of one file in `cuda/`. Both forms are empty in a build without CUDA.
pub struct Module {
    pub name: &'static str,
    pub ptx: &'static str,
    /// For cards of [`CUBIN_CAPABILITY`].
    pub cubin: &'static [u8],
}

pub const CUBIN_CAPABILITY: (u32, u32) = (9, 0);

macro_rules! embed {
    ($name:literal) => {
        Module {
            name: $name,
            ptx: include_str!(concat!(env!("OUT_DIR"), "/", $name, ".ptx")),
            cubin: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".cubin")),
        }
    };
}

pub static MODP: Module = embed!("modp");
pub static SORT: Module = embed!("sort");
pub static SCAN: Module = embed!("scan");
pub static EXPANSION: Module = embed!("expansion");
pub static MATRIX: Module = embed!("matrix");
pub static P256: Module = embed!("p256");
pub static P384: Module = embed!("p384");
pub static EDWARDS25519: Module = embed!("edwards25519");
pub static BLS12_381: Module = embed!("bls12_381");
