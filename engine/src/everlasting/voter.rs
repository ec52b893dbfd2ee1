//! What a voter does with a published election.

use std::path::Path;
use std::sync::Arc;

use proofmill_formats::everlasting::Manifest;
use proofmill_kernels::matrix::Matrix;
use proofmill_kernels::secret::Randomness;

use super::credential::SecretFile;
use super::election::{Election, Hash};
use super::prover::{Manner, Prover};
use crate::job::{Machine, Monitor};
use crate::{Error, Result};

/// An election, ready for any number of ballots.
pub struct Booth {
    election: Election,
    matrix: Matrix,
    machine: Machine,
}

impl Booth {
    /// `machine` has no GPU. This does not check the roll against its coefficients; an audit does.
    pub fn open(board: &Path, machine: Machine, monitor: &Monitor) -> Result<Self> {
        let (_, board, election) = super::open(board, false, monitor)?;
        let (manifest, coefficients) = (&election.manifest, board.coefficients.bytes);
        let miscounted = coefficients.len() != (manifest.roll as usize + 1) * manifest.group.p_bytes();
        if let Some(flaw) =
            election.parameters().key_flaw(manifest).or(miscounted.then_some("its coefficients do not fit its roll"))
        {
            return Err(Error::Usage(format!("no ballot can be cast in this election: {flaw}")));
        }
        let p = election.parameters().p();
        let matrix = machine.install(|device| Matrix::new(device.processor(), p, Arc::new(coefficients)))?;
        Ok(Self { election, matrix, machine })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.election.manifest
    }

    pub fn hash(&self) -> Hash {
        self.election.hash
    }

    /// A ballot's file, for the option with this index.
    pub fn cast(&self, credential: &Path, choice: u32) -> Result<Vec<u8>> {
        let (election, manifest) = (&self.election, self.manifest());
        if choice as usize >= manifest.options.len() {
            return Err(Error::Usage("the election has no such option".to_owned()));
        }
        let credential = SecretFile::Credential.read(credential, manifest.group, manifest.elections + 1)?;
        self.machine.install(|device| {
            let prover = Prover { election, device, manner: Manner::Honest(&self.matrix) };
            prover.cast(&credential, choice, &mut Randomness::system())
        })
    }
}
