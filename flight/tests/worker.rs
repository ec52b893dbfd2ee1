//! What no desk does on purpose: to fail on one caller's rows in a batch, or to stand still in the middle of one.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{ListArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use proofmill_flight::{Caller, Code, Handler, Limits, Name, Operation, Service, Settings, Status};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";
const PANIC: u8 = 101;
const ERROR: u8 = 102;
const SHORT: u8 = 103;

/// Gives the rows back, and notes each batch's size. It calls the function before it answers.
struct Echo<'a>(Vec<usize>, &'a dyn Fn());

fn numbers(rows: &RecordBatch) -> Vec<u8> {
    let lists = rows["numbers"].as_list::<i32>().iter().flatten();
    lists.flat_map(|list| list.as_primitive::<UInt8Type>().values().to_vec()).collect()
}

impl Handler for Echo<'_> {
    /// Callers have another name for the list's items, and declare them nullable.
    fn operation(&self, _: &Name) -> Result<Operation, Status> {
        let field = Field::new_list("numbers", Field::new("element", DataType::UInt8, false), false);
        Ok(Operation { schema: Arc::new(Schema::new(vec![field])), merges: true })
    }

    fn answer(&mut self, _: &Name, rows: &RecordBatch) -> Result<RecordBatch, Status> {
        self.0.push(rows.num_rows());
        self.1();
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

fn start(limits: Limits) -> (Service, Caller) {
    let service =
        Service::listen(Settings::new((Ipv4Addr::LOCALHOST, 0).into(), TOKEN, None, limits).unwrap()).unwrap();
    let caller = Caller::connect(service.address(), TOKEN).unwrap();
    (service, caller)
}

fn send(caller: &Caller, id: u64, number: Option<u8>) -> Receiver<Result<Vec<u8>, Code>> {
    let column = Arc::new(ListArray::from_iter_primitive::<UInt8Type, _, _>([Some([number])]));
    let (rows, (sender, reply)) = (RecordBatch::try_from_iter([("numbers", column as _)]).unwrap(), channel());
    let done = move |answer: Result<RecordBatch, Status>| {
        sender.send(answer.map(|rows| numbers(&rows)).map_err(|status| status.code())).unwrap()
    };
    caller.send(&Name { desk: "echo".to_owned(), operation: "echo".to_owned() }, id, rows, Box::new(done));
    reply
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
    let (service, caller) = start(limits);
    // The first is sent twice under its id. The copy gets the same answer, and takes no place in the batch.
    let ids = [0].into_iter().chain(0..requests.len());
    let sent = Vec::from_iter(ids.map(|id| (id, send(&caller, id as u64, requests[id].0))));
    let mut echo = Echo(Vec::new(), &|| {});
    let replies = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| Vec::from_iter(sent.into_iter().map(|(id, reply)| (id, reply.recv().unwrap()))));
        service.run(&mut echo, &|| waiting.is_finished());
        waiting.join().unwrap()
    });
    for (id, answer) in replies {
        assert_eq!(answer, requests[id].1, "request {id}");
    }
    assert_eq!(echo.0[0], requests.len() - 1, "all but the one with a null were in one batch");
}

#[test]
fn a_drain_refuses_new_work_and_finishes_the_old() {
    let ((service, caller), is_over) = (start(Limits::default()), AtomicBool::new(false));
    let (address, accepted) = (service.address(), send(&caller, 1, Some(1)));
    let health = || {
        let mut connection = TcpStream::connect(address).unwrap();
        connection.write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
        std::io::read_to_string(connection).unwrap()
    };
    let in_mid_batch = || {
        is_over.store(true, Relaxed);
        assert!((0..100_000).any(|_| health().starts_with("HTTP/1.0 503")));
        assert_eq!(send(&caller, 2, Some(2)).recv().unwrap(), Err(Code::Unavailable));
    };
    service.run(&mut Echo(Vec::new(), &in_mid_batch), &|| is_over.load(Relaxed));
    assert_eq!(accepted.recv().unwrap(), Ok(vec![1]));
}
