//! The desks of one service, as the front end calls them.

use arrow_array::RecordBatch;
use itertools::Itertools;
use proofmill_flight::{Handler, Name, Operation, Status};
use proofmill_formats::{Error as FileError, json};
use serde_json::{Value, json};

use super::config::Desks;
use crate::job::Session;
use crate::{Error, ErrorKind, VERSION};

const MAX_ARGUMENT_VALUES: usize = 1 << 21;

pub struct Office<'s> {
    session: &'s Session,
    desks: Desks,
}

fn status(error: Error) -> Status {
    match (&error, error.kind()) {
        (Error::Input(FileError::Io { .. }), _) | (_, ErrorKind::Device | ErrorKind::Other) => {
            Status::internal(error.to_string())
        }
        (_, ErrorKind::Input | ErrorKind::Usage) => Status::invalid_argument(error.to_string()),
    }
}

impl<'s> Office<'s> {
    pub fn new(session: &'s Session, desks: Desks) -> Self {
        Self { session, desks }
    }

    fn find(&self, desk: &str) -> Result<(), Status> {
        let known = || self.desks.keys().join(", ");
        let unknown = || Status::not_found(format!("there is no desk {desk:.80?}: choose among {}", known()));
        self.desks.contains_key(desk).then_some(()).ok_or_else(unknown)
    }

    fn status(&self) -> Value {
        let (work, desks) = (self.session.work(), self.desks.keys().collect_vec());
        json!({"version": VERSION, "desks": desks, "devices": work.devices, "warnings": work.warnings})
    }
}

impl Handler for Office<'_> {
    fn operation(&self, Name { desk: name, operation }: &Name) -> Result<Operation, Status> {
        let desk = self.find(name).map(|()| &self.desks[name])?;
        let unknown = || Status::not_found(format!("the desk {name} has no operation {operation:.80?}"));
        Ok(Operation { schema: desk.schema(operation).ok_or_else(unknown)?, merges: desk.merges(operation) })
    }

    fn answer(&mut self, name: &Name, rows: &RecordBatch) -> Result<RecordBatch, Status> {
        let desk = self.desks.get_mut(&name.desk).expect("its operation has been found");
        desk.answer(self.session, &name.operation, rows).map_err(status)
    }

    fn act(&mut self, action: &str, body: &[u8]) -> Result<Vec<u8>, Status> {
        let result = match action.split_once('/') {
            None if action == "status" => self.status(),
            None => return Err(Status::not_found("an action is \"health\", \"status\" or \"DESK/ACTION\"")),
            Some((name, action)) => {
                let desk = self.find(name).map(|()| self.desks.get_mut(name).expect("it has been found"))?;
                let arguments = if body.is_empty() { Ok(json!({})) } else { json::typed(body, MAX_ARGUMENT_VALUES) };
                let arguments = arguments.map_err(|flaw| status(flaw.in_file("the action's body").into()))?;
                desk.act(self.session, action, arguments).map_err(status)?
            }
        };
        Ok(result.to_string().into())
    }
}
