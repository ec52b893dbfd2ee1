//! The groups and generators, all derived from hashes.
//!
//! q, p = 2kq + 1 and P = 2p + 1 are prime. Gq is the subgroup of order q modulo p, and Gp is Z_P*/{±1}, of order p.

use std::sync::OnceLock;

use num_bigint::BigUint;
use proofmill_formats::everlasting::{Level, MAX_ELECTIONS, Manifest};
use proofmill_kernels::Group;
use proofmill_kernels::secret::Ring;
use shake::{ExtendableOutput, Shake256, Update};

pub struct Parameters {
    pub level: Level,
    pub gp: Group,
    pub gq: Group,
    pub zp: Ring,
    pub zq: Ring,
    /// g_0 and g_1, as squares modulo P. The sign of a product of their powers then tells nothing.
    pub squares: [Vec<u8>; 2],
    h: [OnceLock<Vec<u8>>; MAX_ELECTIONS + 2],
}

/// The first bytes of SHAKE256, big-endian.
pub fn shake(input: &[u8], bytes: usize) -> BigUint {
    let mut output = vec![0; bytes];
    Shake256::default().chain(input).finalize_xof_into(&mut output);
    BigUint::from_bytes_be(&output)
}

/// The hash for a prime's tag, with its top bit set.
fn start(name: &str, bytes: usize) -> BigUint {
    let mut number = shake(format!("everlasting/{name}/{}", 8 * bytes).as_bytes(), bytes);
    number.set_bit(8 * bytes as u64 - 1, true);
    number
}

/// A number modulo `modulus` from a tag, to the given power. The hash has 256 bits to spare.
fn hash_into(level: Level, name: &str, label: &str, exponent: &BigUint, modulus: &BigUint) -> BigUint {
    let tag = format!("everlasting/{name}/{}/{label}", 8 * level.p_bytes());
    let element = shake(tag.as_bytes(), level.p_bytes() + 32).modpow(exponent, modulus);
    assert!(element.bits() > 1, "a hash is 0 or 1 with negligible probability");
    element
}

impl Parameters {
    pub fn of(level: Level) -> &'static Self {
        static ALL: [OnceLock<Parameters>; 2] = [const { OnceLock::new() }; 2];
        ALL[level as usize].get_or_init(|| Self::derive(level))
    }

    fn derive(level: Level) -> Self {
        // Where the searches end: for the next prime q, and for the first p = 1 mod 2q that is prime with 2p + 1.
        let (q_steps, p_steps) = match level {
            Level::Standard => (295u32, 1_337_643u32),
            Level::Paper => (9, 60_824),
        };
        let (q, first) = (start("q", level.q_bytes()) + q_steps, start("p", level.p_bytes()));
        let p = (first / (&q * 2u8) + p_steps) * &q * 2u8 + 1u8;
        let big_p = &p * 2u8 + 1u8;
        let g = ["0", "1"].map(|index| hash_into(level, "g", index, &2u8.into(), &big_p));
        let h_0 = hash_into(level, "h", "0", &(&p / &q), &p);
        let gp = Group::up_to_sign(big_p, g[0].clone()).expect("a square has order p");
        let (zp, zq, squares) = (Ring::new(&p), Ring::new(&q), g.map(|g| gp.encode(&g)));
        let gq = Group::modp(p, q, h_0).expect("the cofactor's power has order q");
        Self { level, gp, gq, zp, zq, squares, h: Default::default() }
    }

    pub fn p(&self) -> &BigUint {
        self.gq.modulus()
    }

    pub fn q(&self) -> &BigUint {
        self.gq.order()
    }

    /// g_i in Gp.
    pub fn g(&self, index: usize) -> Vec<u8> {
        self.gp.drop_signs(self.squares[index].clone())
    }

    /// h_0 blinds a commitment, h_1 carries α, and h_(l + 1) carries β_l.
    pub fn h(&self, index: usize) -> &[u8] {
        self.h[index].get_or_init(|| if index == 0 { self.gq.generator() } else { self.in_gq("h", &index.to_string()) })
    }

    /// ĥ.
    pub fn election_base(&self, election: &str, index: usize) -> Vec<u8> {
        self.in_gq("election", &format!("{index}/{election}"))
    }

    /// Why the key for an election's votes cannot be used, if it has one.
    pub fn key_flaw(&self, manifest: &Manifest) -> Option<&'static str> {
        let unusable = manifest.key().is_some_and(|key| !self.gq.contains(&key) || key == self.gq.identity());
        unusable.then_some("the key for the votes is outside Gq, or is 1")
    }

    fn in_gq(&self, name: &str, label: &str) -> Vec<u8> {
        self.gq.encode(&hash_into(self.level, name, label, &(self.p() / self.q()), self.p()))
    }
}
