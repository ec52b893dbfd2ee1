//! What no desk does on purpose: a panic, an error or a wrong number of answers, for one caller's rows in a batch.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::mpsc::channel;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{ListArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use proofmill_flight::{Caller, Code, Handler, Limits, Name, Operation, Service, Settings, Status};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";
const PANIC: u8 = 101;
const ERROR: u8 = 102;
const SHORT: u8 = 103;

/// Gives the rows back, and notes each batch's size.
struct Echo(Vec<usize>);

fn numbers(rows: &RecordBatch) -> Vec<u8> {
    let lists = rows["numbers"].as_list::<i32>().iter().flatten();
    lists.flat_map(|list| list.as_primitive::<UInt8Type>().values().to_vec()).collect()
}

impl Handler for Echo {
    /// Callers have another name for the list's items, and declare them nullable.
    fn operation(&self, _: &Name) -> Result<Operation, Status> {
        let field = Field::new_list("numbers", Field::new("element", DataType::UInt8, false), false);
        Ok(Operation { schema: Arc::new(Schema::new(vec![field])), merges: true })
    }

    fn answer(&mut self, _: &Name, rows: &RecordBatch) -> Result<RecordBatch, Status> {
        self.0.push(rows.num_rows());
        match numbers(rows).into_iter().max() {
            Some(PANIC) => panic!("a bug"),
            Some(ERROR) => Err(Status::invalid_argument("an error")),
            Some(SHORT) => Ok(rows.slice(1, rows.num_rows() - 1)),
            _ => Ok(rows.clone()),
        }
    }

    fn act(&mut self, _: &str, _: &[u8]) -> Result<Vec<u8>, Status> {
        unreachable!("no action is sent")
    }
}

#[test]
fn one_callers_rows_harm_no_other() {
    let requests = [
        (Some(1), Ok(vec![1])),
        (Some(PANIC), Err(Code::Internal)),
        (Some(2), Ok(vec![2])),
        (Some(ERROR), Err(Code::InvalidArgument)),
        (Some(SHORT), Err(Code::Internal)),
        (None, Err(Code::InvalidArgument)),
        (Some(3), Ok(vec![3])),
    ];
    let limits = Limits { batch_rows: requests.len(), batch_milliseconds: 60_000, ..Limits::default() };
    let service =
        Service::listen(Settings::new((Ipv4Addr::LOCALHOST, 0).into(), TOKEN, None, limits).unwrap()).unwrap();
    let (caller, (sender, replies)) = (Caller::connect(service.address(), TOKEN).unwrap(), channel());
    let name = Name { desk: "echo".to_owned(), operation: "echo".to_owned() };
    // The first is sent twice under its id. The copy gets the same answer, and takes no place in the batch.
    for (id, (number, _)) in [(0, &requests[0])].into_iter().chain(requests.iter().enumerate()) {
        let column = Arc::new(ListArray::from_iter_primitive::<UInt8Type, _, _>([Some([*number])]));
        let (rows, sender) = (RecordBatch::try_from_iter([("numbers", column as _)]).unwrap(), sender.clone());
        caller.send(&name, id as u64, rows, Box::new(move |answer| sender.send((id, answer)).unwrap()));
    }
    let mut echo = Echo(Vec::new());
    let replies = std::thread::scope(|scope| {
        let count = requests.len() + 1;
        let waiting = scope.spawn(move || Vec::from_iter(replies.iter().take(count)));
        service.run(&mut echo, &|| waiting.is_finished());
        waiting.join().unwrap()
    });
    for (id, answer) in replies {
        assert_eq!(answer.map(|rows| numbers(&rows)).map_err(|status| status.code()), requests[id].1, "request {id}");
    }
    assert_eq!(echo.0[0], requests.len() - 1, "all but the one with a null were in one batch");
}
