//! `proofmill serve`: record batches in, and a row out for each row in. `docs/service.md` describes it.
//!
//! The crate `proofmill_flight` takes the calls. Here they reach the protocols' [`Desk`]s, which share one session.

pub(crate) mod ballots;
mod config;
mod desk;
mod office;
mod reencryption;
pub(crate) mod rows;
mod timing;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

pub use config::Config;
pub use desk::Desk;
pub(crate) use desk::{MAX_NAME_BYTES, arguments, check_name, no_such_action};
use office::Office;
use proofmill_flight::Service;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::job::pieces::InPieces;
use crate::job::{Decoder, Session, Task};
use crate::request::path;
use crate::{Error, Result};

pub(crate) const STAGES: &[Decoder] =
    &[Task::decoder::<InPieces<crate::columns::Call>>, Task::decoder::<InPieces<reencryption::Reencryption>>];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Order {
    Init {
        #[serde(deserialize_with = "path")]
        folder: PathBuf,
        listen: Option<String>,
    },
    /// On Ray this runs in another process than the one that gets the signals. So the two meet in the folder `control`:
    /// the service writes its location to `ready`, and drains once there is a `drain`.
    Serve {
        #[serde(deserialize_with = "path")]
        folder: PathBuf,
        #[serde(deserialize_with = "path")]
        control: PathBuf,
        listen: Option<String>,
    },
    Time(timing::Trial),
}

impl Order {
    pub fn run(self, session: &Session) -> Result<Value> {
        let figures = match self {
            Order::Init { folder, listen } => config::init(&folder, listen.as_deref()).map(|()| Value::Null),
            Order::Serve { folder, control, listen } => serve(&folder, &control, listen, session).map(|()| Value::Null),
            Order::Time(trial) => trial.run(session),
        }?;
        Ok(json!({ "figures": figures, "warnings": session.work().warnings }))
    }
}

fn serve(folder: &Path, control: &Path, listen: Option<String>, session: &Session) -> Result<()> {
    let mut config = Config::load(folder)?;
    config.listen = listen.unwrap_or(config.listen);
    let settings = config.settings(folder)?;
    let mut office = Office::new(session, config.open_desks(folder, session)?);
    let unable = |error| Error::Usage(format!("cannot listen on {}: {error}", config.listen));
    let (service, stop) = (Service::listen(settings).map_err(unable)?, session.monitor().stop_flag());
    config::write_private(&control.join("ready"), &service.location())?;
    service.run(&mut office, &|| stop.load(Relaxed) || control.join("drain").exists());
    session.monitor().check_stop()
}
