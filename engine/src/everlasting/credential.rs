//! The secrets that are kept in files: a voter's credential, and the key that opens encrypted votes.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use proofmill_formats::Error as FormatError;
use proofmill_formats::everlasting::{Level, MAX_ELECTIONS};
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::Kernels;
use proofmill_kernels::cpu::Isa;
use proofmill_kernels::secret::{Randomness, SecretBase, SecretBytes, Secrets};

use super::parameters::Parameters;
use crate::job::{Device, Machine};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum SecretFile {
    /// α, then a β for each election.
    Credential,
    Key,
}

impl SecretFile {
    /// The line before the numbers, which are big-endian and as wide as q.
    fn heading(self, level: Level) -> String {
        format!("{} {} 1\n", level.name(), self.name())
    }

    fn name(self) -> &'static str {
        ["credential", "key"][self as usize]
    }

    pub fn write(self, out: &Path, level: Level, secrets: &Secrets) -> Result<()> {
        let (heading, numbers) = (self.heading(level), secrets.to_be_bytes(level.q_bytes()));
        let content = SecretBytes::from([heading.as_bytes(), numbers.expose()].concat());
        Ok(DraftFile::private(out)?.save(content.expose())?)
    }

    pub fn read(self, path: &Path, level: Level, count: usize) -> Result<Secrets> {
        let (heading, width) = (self.heading(level), level.q_bytes());
        let mut bytes = SecretBytes::zeros(heading.len() + count * width);
        let mut read = || {
            let mut file = File::open(path)?;
            let fits = file.metadata()?.len() == bytes.expose().len() as u64;
            fits.then(|| file.read_exact(bytes.expose_mut())).transpose()
        };
        read().map_err(|error| FormatError::io(path.display(), error))?;
        let Some(numbers) = bytes.expose().strip_prefix(heading.as_bytes()) else {
            let served = if let SecretFile::Credential = self {
                format!(" for {} election(s)", count - 1)
            } else {
                String::new()
            };
            return Err(Error::Usage(format!(
                "{} is not a {} of {}{served}",
                path.display(),
                self.name(),
                level.name()
            )));
        };
        Ok(Secrets::from_be_bytes(&Parameters::of(level).zq, numbers, width))
    }
}

/// Π h_(first + i)^secret_i.
fn public_part(parameters: &Parameters, first: usize, secrets: &Secrets, kernels: &Kernels) -> Result<Vec<u8>> {
    let exponents = Vec::from_iter((0..secrets.rows()).map(|row| secrets.slice(row..row + 1)));
    let terms =
        Vec::from_iter((first..).map(|i| SecretBase::Fixed(parameters.h(i))).take(exponents.len()).zip(&exponents));
    Ok(kernels.secret_powers(None, &terms)?.reveal())
}

/// In constant time: a key that turns out to be the wrong one stays secret.
pub fn public_key(parameters: &Parameters, key: &Secrets) -> Result<Vec<u8>> {
    public_part(parameters, 0, key, &*Device::cpu(Isa::best(), Arc::default()).kernels(&parameters.gq)?)
}

fn create(
    file: SecretFile,
    out: &Path,
    level: Level,
    (first, count): (usize, usize),
    machine: &Machine,
) -> Result<Vec<u8>> {
    let parameters = Parameters::of(level);
    machine.install(|device| {
        let secrets = Secrets::random_nonzero(&parameters.zq, count, &mut Randomness::system());
        let public = public_part(parameters, first, &secrets, &*device.kernels(&parameters.gq)?)?;
        file.write(out, level, &secrets).map(|()| public)
    })
}

/// Writes a new private credential, and returns the public one: u = h_1^α·Π h_(l + 1)^β_l.
pub fn register(out: &Path, level: Level, elections: usize, machine: &Machine) -> Result<Vec<u8>> {
    if !(1..=MAX_ELECTIONS).contains(&elections) {
        return Err(Error::Usage(format!("a credential serves from 1 to {MAX_ELECTIONS} elections")));
    }
    create(SecretFile::Credential, out, level, (1, elections + 1), machine)
}

/// Writes a new private key, and returns the public one: h_0^key.
pub fn make_key(out: &Path, level: Level, machine: &Machine) -> Result<Vec<u8>> {
    create(SecretFile::Key, out, level, (0, 1), machine)
}
