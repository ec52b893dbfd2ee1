//! Flight's methods. One call is one request.

use std::sync::Arc;
use std::time::Instant;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest, HandshakeResponse,
    PollInfo, PutResult, SchemaAsIpc, SchemaResult, Ticket,
};
use arrow_ipc::writer::IpcWriteOptions;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tonic::{Request, Response, Status, Streaming};

use crate::codec::{self, Decoder};
use crate::gate::{Pass, busy};
use crate::metrics::Share;
use crate::queue::{Order, Work};
use crate::retries::{Identity, once, size};
use crate::service::Shared;
use crate::worker::guard;
use crate::{Handler, Name};

const NAME_BYTES: usize = 128;

type Items<T> = BoxStream<'static, Result<T, Status>>;
type Reply<T> = Result<Response<T>, Status>;

pub struct Calls(pub Arc<Shared>);

fn name(descriptor: Option<&FlightDescriptor>) -> Result<Name, Status> {
    match descriptor.map(|descriptor| &descriptor.path[..]) {
        Some([desk, operation]) if desk.len().max(operation.len()) <= NAME_BYTES => {
            Ok(Name { desk: desk.clone(), operation: operation.clone() })
        }
        _ => Err(Status::invalid_argument("a call starts with a descriptor whose path is a desk and an operation")),
    }
}

fn pass<T>(request: &Request<T>) -> Result<Arc<Pass>, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::internal("the call did not come through the gate"))
}

async fn received<T>(reply: oneshot::Receiver<Result<T, Status>>) -> Result<T, Status> {
    reply.await.map_err(|_| Status::internal("the service stopped before it had an answer"))?
}

fn unused<T>() -> Reply<T> {
    Err(Status::unimplemented("this service has only DoExchange, DoAction and GetSchema"))
}

impl Calls {
    /// The pass is held until the last message has left, or the time is up. A task sees to that, because the stream of a
    /// caller that has stopped reading is not polled.
    fn deliver<T: Send + 'static>(
        &self,
        messages: Vec<FlightData>,
        pass: Arc<Pass>,
        wrap: fn(FlightData) -> T,
    ) -> Reply<Items<T>> {
        pass.hold(size(&messages));
        let ((sender, mut receiver), count, time) = (mpsc::channel(1), messages.len(), self.0.limits.transfer());
        tokio::spawn(timeout(time, async move {
            for message in messages {
                sender.send(message).await.ok();
            }
            sender.closed().await;
            drop(pass);
        }));
        let late = || Status::deadline_exceeded("the answer was not read in time");
        let next = stream::poll_fn(move |context| receiver.poll_recv(context).map(Some));
        Ok(Response::new(next.take(count).map(move |message| message.map(wrap).ok_or_else(late)).boxed()))
    }

    /// Has the handler do something in its turn.
    fn errand<T: Send + 'static>(
        &self,
        pass: Arc<Pass>,
        errand: impl FnOnce(&mut dyn Handler) -> Result<T, Status> + Send + 'static,
    ) -> Result<oneshot::Receiver<Result<T, Status>>, Status> {
        let (sender, reply) = oneshot::channel();
        let work = move |handler: &mut dyn Handler| {
            let outcome = guard(|| errand(handler));
            drop(pass);
            sender.send(outcome).ok();
        };
        self.0.queue.push(Work::Errand(Box::new(work))).map(|()| reply)
    }
}

#[tonic::async_trait]
impl FlightService for Calls {
    type DoExchangeStream = Items<FlightData>;
    type DoActionStream = Items<arrow_flight::Result>;

    async fn do_exchange(&self, request: Request<Streaming<FlightData>>) -> Reply<Items<FlightData>> {
        let Shared { limits, metrics, queue, .. } = &*self.0;
        let (pass, mut identity) = (pass(&request)?, Identity::of(request.metadata(), "exchange")?);
        let (mut messages, mut decoder) = (request.into_inner(), Decoder::new(limits.request_rows));
        let mut next = messages.message().await?;
        let name = name(next.as_ref().and_then(|first| first.flight_descriptor.as_ref()))?;
        identity.add(&[name.desk.as_bytes(), name.operation.as_bytes()]);
        while let Some(data) = next {
            decoder.push(&data)?;
            identity.add(&[&data.data_header, &data.data_body]);
            next = messages.message().await?;
        }
        drop(messages);
        let (rows, bytes) = (decoder.finish()?, pass.bytes());
        let start = || {
            let place = Share::of(&metrics.queue_rows, rows.num_rows(), limits.queue_rows);
            let (place, (reply, answer)) = (place.ok_or_else(|| busy("queue_rows"))?, oneshot::channel());
            queue.push(Work::Rows(Order { name, rows, bytes, arrived: Instant::now(), place, reply }))?;
            Ok(received(answer).map(|rows| guard(|| codec::encode(&rows?))).boxed())
        };
        let promise = once(&self.0, (identity, Arc::clone(&pass)), start)?;
        self.deliver(promise.await?, pass, |message| message)
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Items<arrow_flight::Result>> {
        let (pass, mut identity) = (pass(&request)?, Identity::of(request.metadata(), "action")?);
        let Action { r#type: action, body } = request.into_inner();
        let result = match &*action {
            "health" if self.0.queue.is_closed() => return Err(Status::unavailable("the service is draining")),
            "health" => vec![FlightData::new().with_data_body(r#"{"status":"serving"}"#)],
            _ => {
                identity.add(&[action.as_bytes(), &body]);
                let start = || {
                    let reply = self.errand(Arc::clone(&pass), move |handler| handler.act(&action, &body))?;
                    Ok(received(reply).map(|body| Ok(vec![FlightData::new().with_data_body(body?)])).boxed())
                };
                let promise = once(&self.0, (identity, Arc::clone(&pass)), start)?;
                promise.await?
            }
        };
        self.deliver(result, pass, |message| arrow_flight::Result { body: message.data_body })
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let name = name(Some(request.get_ref()))?;
        let operation = received(self.errand(pass(&request)?, move |handler| handler.operation(&name))?).await?;
        let encoded = SchemaResult::try_from(SchemaAsIpc::new(&operation.schema, &IpcWriteOptions::default()));
        encoded.map(Response::new).map_err(|error| Status::internal(error.to_string()))
    }

    type HandshakeStream = Items<HandshakeResponse>;
    type ListFlightsStream = Items<FlightInfo>;
    type ListActionsStream = Items<ActionType>;
    type DoGetStream = Items<FlightData>;
    type DoPutStream = Items<PutResult>;

    async fn handshake(&self, _: Request<Streaming<HandshakeRequest>>) -> Reply<Items<HandshakeResponse>> {
        unused()
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Items<FlightInfo>> {
        unused()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Items<ActionType>> {
        unused()
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        unused()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        unused()
    }

    async fn do_get(&self, _: Request<Ticket>) -> Reply<Items<FlightData>> {
        unused()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Reply<Items<PutResult>> {
        unused()
    }
}
