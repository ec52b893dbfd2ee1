//! The bounds on what a container may ask of us.

use crate::{Error, Result};

/// A wanted member above this size is refused before it is read.
pub const MAX_MEMBER_BYTES: u64 = 256 << 20;

/// Linux's `PATH_MAX`: no longer path could be unpacked.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// All the headers of one tar member together, pax records and GNU long names included.
pub(super) const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;

/// The history that a decoder may keep: four times that of `xz -9`, twice that of `zstd --ultra -22` or `--long`.
pub(super) const MAX_WINDOW_BYTES: u64 = 256 << 20;

/// The limits that a caller may choose.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Entries in one container, folders included.
    pub members: u64,
    /// An archive may expand to `expansion_floor` bytes plus `expansion_ratio` times its own size. Real records are
    /// mostly random numbers in hex and compress 2 to 5 times.
    pub expansion_ratio: u64,
    pub expansion_floor: u64,
    /// How much of a tar's start is held in memory, so that the next pass need not decompress it again.
    pub replay_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { members: 200_000_000, expansion_ratio: 100, expansion_floor: 256 << 20, replay_bytes: 128 << 20 }
    }
}

impl Limits {
    pub(crate) fn check_expansion(&self, archive: &str, packed: u64, unpacked: u64) -> Result<()> {
        let ratio = self.expansion_ratio;
        if unpacked > packed.saturating_mul(ratio).saturating_add(self.expansion_floor) {
            let cause = format!(
                "the archive expands absurdly: {packed} bytes of it unpack to {unpacked}, over {ratio} times as many"
            );
            return Err(Error::refused(archive, cause));
        }
        Ok(())
    }
}

pub(crate) fn check_member_size(path: &str, size: u64) -> Result<()> {
    if size > MAX_MEMBER_BYTES {
        let cause = format!("it has {size} bytes, and the limit for one file is {} MiB", MAX_MEMBER_BYTES >> 20);
        return Err(Error::refused(path, cause));
    }
    Ok(())
}
