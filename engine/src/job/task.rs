//! A stage as executors see it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proofmill_kernels::secret::Secrecy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Shard, Stage, Worker};
use crate::statement::Method;
use crate::{BUILD, Error, Result};

type Run<'a> = dyn Fn(&Shard, &Worker) -> Result<Vec<u8>> + Send + Sync + 'a;

/// How a stage is to be run.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Manner {
    pub method: Method,
    pub cpu_only: bool,
    /// Whether the receipts need digests: for a record's, or for a checkpoint.
    pub hashed: bool,
}

/// A [`Stage`] with its types erased.
pub struct Task<'a> {
    run: Box<Run<'a>>,
    manner: Manner,
    encoding: Vec<u8>,
    /// For a secret stage. It is dropped last, so the other fields are wiped too.
    secrecy: Option<Secrecy>,
}

/// Makes a task of a stage's encoding, if the stage has this name.
pub type Decoder = fn(&str, Manner, &[u8]) -> Option<Result<Task<'static>>>;

impl<'a> Task<'a> {
    pub fn new<S: Stage + 'a>(stage: S, manner: Manner) -> Result<Self> {
        let secrecy = S::SECRET.then(Secrecy::begin);
        let encoding = postcard::to_vec(&(BUILD, S::NAME, manner, &stage))?;
        let run = move |shard: &Shard, worker: &Worker| Ok(postcard::to_vec(&stage.run(shard, worker)?)?);
        Ok(Self { run: Box::new(run), manner, encoding, secrecy })
    }

    /// Everything that the run step depends on besides the shard, this build included.
    pub fn encoding(&self) -> &[u8] {
        &self.encoding
    }

    pub(super) fn is_secret(&self) -> bool {
        self.secrecy.is_some()
    }

    pub(super) fn manner(&self) -> Manner {
        self.manner
    }

    pub(super) fn run(&self, shard: &Shard, worker: &Worker) -> Result<Vec<u8>> {
        catch_unwind(AssertUnwindSafe(|| (self.run)(shard, worker))).unwrap_or_else(|panic| Err(Error::panicked(panic)))
    }
}

impl Task<'static> {
    /// The [`Decoder`] of one stage.
    pub fn decoder<S: Stage + DeserializeOwned + 'static>(
        name: &str,
        manner: Manner,
        stage: &[u8],
    ) -> Option<Result<Self>> {
        (name == S::NAME).then(|| Self::new(postcard::from_bytes::<S>(stage)?, manner))
    }

    pub fn decode(encoding: &[u8]) -> Result<Self> {
        let (build, rest) = postcard::take_from_bytes::<&str>(encoding)?;
        if build != BUILD {
            return Err(Error::Usage(format!("the job is from Proofmill {build}, and this worker runs {BUILD}")));
        }
        let ((name, manner), stage) = postcard::take_from_bytes::<(&str, Manner)>(rest)?;
        let task = crate::stages().find_map(|decoder| decoder(name, manner, stage));
        task.unwrap_or_else(|| Err(Error::Internal(format!("there is no stage \"{name}\""))))
    }
}
