//! What every HTTP request meets first: the token before a byte of its body is read, and then the budgets.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use arrow_flight::flight_service_server::FlightServiceServer;
use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyStream, StreamBody};
use tokio::time::{Instant, timeout_at};
use tonic::body::Body;
use tonic::codegen::http::{self, HeaderValue, Request, Response, StatusCode, header};
use tonic::codegen::{BoxFuture, Service};
use tonic::{Code, Status};

use crate::calls::Calls;
use crate::connection::Trust;
use crate::metrics::{self, Share};
use crate::service::Shared;
use crate::{Limits, lock};

/// A call's part of the budgets. It is held by the call, by its work and by its answer, whichever lasts longest.
pub struct Pass {
    bytes: Mutex<Share>,
    _call: Share,
}

impl Pass {
    fn receive(&self, more: usize, limits: &Limits) -> Result<(), Status> {
        let mut bytes = lock(&self.bytes);
        match (bytes.grow(more), limits.request_bytes) {
            (_, most) if bytes.amount() > most => {
                Err(Status::out_of_range(format!("a request has at most {most} bytes")))
            }
            (all, _) if all > limits.queue_bytes => Err(busy("queue_bytes")),
            _ => Ok(()),
        }
    }

    /// An answer is never refused, but it leaves less room for new requests.
    pub fn hold(&self, bytes: usize) {
        lock(&self.bytes).grow(bytes);
    }

    pub fn bytes(&self) -> usize {
        lock(&self.bytes).amount()
    }
}

pub fn busy(limit: &str) -> Status {
    Status::unavailable(format!("the service is busy, at its limit {limit}: nothing was done, so try again"))
}

#[derive(Clone)]
pub struct Gate {
    shared: Arc<Shared>,
    flight: FlightServiceServer<Calls>,
}

impl Gate {
    pub fn new(shared: Arc<Shared>) -> Self {
        let flight = FlightServiceServer::new(Calls(Arc::clone(&shared)));
        Self { flight: flight.max_decoding_message_size(shared.limits.request_bytes), shared }
    }

    fn authenticate(&self, request: &Request<Body>) -> Result<(), Status> {
        let missing = || Status::unauthenticated("there is no token: send the header \"authorization: Bearer TOKEN\"");
        if !self.shared.token.is_in(request.headers().get(header::AUTHORIZATION).ok_or_else(missing)?.as_bytes()) {
            return Err(Status::unauthenticated("the token is wrong"));
        }
        Ok(())
    }

    fn page(&self, path: &str, entry: Result<(), Status>) -> Response<Body> {
        let plain = |status, text: &str| (status, "text/plain", format!("{text}\n"));
        let (status, kind, text) = match path {
            "/health" if self.shared.queue.is_closed() => plain(StatusCode::SERVICE_UNAVAILABLE, "draining"),
            "/health" => plain(StatusCode::OK, "serving"),
            "/metrics" => match entry {
                Ok(()) => (StatusCode::OK, metrics::CONTENT_TYPE, self.shared.metrics.text()),
                Err(refusal) => plain(StatusCode::UNAUTHORIZED, refusal.message()),
            },
            _ => plain(StatusCode::NOT_FOUND, "this is an Arrow Flight service, with the pages /health and /metrics"),
        };
        let mut response = Response::new(Body::new(text));
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }

    /// The request with its [`Pass`], and with a body that is charged to it as it arrives.
    fn admit(&self, mut request: Request<Body>) -> Result<Request<Body>, Status> {
        let (limits, metrics) = (self.shared.limits, &self.shared.metrics);
        let call = Share::of(&metrics.calls, 1, limits.calls).ok_or_else(|| busy("calls"))?;
        let bytes = Share::of(&metrics.queue_bytes, 0, limits.queue_bytes).ok_or_else(|| busy("queue_bytes"))?;
        let (pass, deadline) =
            (Arc::new(Pass { bytes: bytes.into(), _call: call }), Instant::now() + limits.transfer());
        request.extensions_mut().insert(Arc::clone(&pass));
        let next = move |(mut frames, pass): (BodyStream<Body>, Arc<Pass>)| async move {
            let frame = match timeout_at(deadline, frames.next()).await.transpose()? {
                Ok(Ok(frame)) => pass.receive(frame.data_ref().map_or(0, Bytes::len), &limits).map(|()| frame),
                // The library would take a cancellation for the end, and half a request would be run.
                Ok(Err(_)) => Err(Status::aborted("the request was cut short")),
                Err(_) => Err(Status::deadline_exceeded(format!(
                    "the request had not ended after {} s: close the call's sending side after the last batch",
                    limits.transfer_seconds
                ))),
            };
            Some((frame, (frames, pass)))
        };
        Ok(request.map(|body| Body::new(StreamBody::new(stream::unfold((BodyStream::new(body), pass), next)))))
    }

    async fn answer(mut self, request: Request<Body>) -> Result<Response<Body>, Infallible> {
        let entry = self.authenticate(&request);
        request.extensions().get::<Arc<Trust>>().inspect(|trust| trust.note_request(entry.is_ok()));
        if request.method() != http::Method::POST {
            return Ok(self.page(request.uri().path(), entry));
        }
        let start = Instant::now();
        let response = match entry.and_then(|()| self.admit(request)) {
            Ok(request) => self.flight.call(request).await?,
            Err(refusal) => refusal.into_http(),
        };
        // An answer is whole before it starts to leave, so only its own lateness is not among the headers.
        let code =
            response.headers().get(Status::GRPC_STATUS).map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
        self.shared.metrics.requests.get_or_create(&vec![("status", format!("{code:?}"))]).inc();
        if code == Code::Ok {
            self.shared.metrics.request_seconds.observe(start.elapsed().as_secs_f64());
        }
        Ok(response)
    }
}

impl Service<Request<Body>> for Gate {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Response<Body>, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.clone().answer(request))
    }
}
