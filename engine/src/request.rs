//! The jobs that run through a [`Session`], and so on any executor.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::job::Session;
use crate::{Error, Result};

/// A job and its arguments. Inputs and keys are named by path, so that another process can be handed the request.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Request {
    Verify {
        #[serde(deserialize_with = "path")]
        path: PathBuf,
    },
    Dpf(crate::riposte::Command),
    TimeSecrets(crate::secret_benchmark::Order),
    Verificatum(crate::verificatum::Order),
    Mix(crate::mix::Request),
    Service(crate::service::Order),
}

impl Request {
    /// The result is an object with a list `warnings`.
    pub fn run(self, session: &Session) -> Result<Value> {
        session.options().on_own_threads(|| self.dispatch(session))
    }

    fn dispatch(self, session: &Session) -> Result<Value> {
        match self {
            Request::Verify { path } => to_value(crate::verify(&path, session)?),
            Request::Dpf(command) => to_value(command.run(session)?),
            Request::TimeSecrets(order) => order.run(session),
            Request::Verificatum(order) => to_value(order.run(session)?),
            Request::Mix(request) => to_value(request.run(session)?),
            Request::Service(order) => order.run(session),
        }
    }
}

pub(crate) fn to_value(result: impl serde::Serialize) -> Result<Value> {
    serde_json::to_value(result).map_err(|error| Error::Internal(format!("a result cannot be coded: {error}")))
}

/// A path travels as `{"bytes": [...]}`, because it need not be UTF-8.
pub(crate) fn path<'de, D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<PathBuf, D::Error> {
    #[derive(Deserialize)]
    struct Path {
        bytes: Vec<u8>,
    }
    Ok(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(Path::deserialize(deserializer)?.bytes).into())
}
