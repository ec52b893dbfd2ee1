//! A client that loads a service on this machine, for timing it.

use std::io;
use std::net::SocketAddr;

use arrow_array::RecordBatch;
use arrow_flight::FlightDescriptor;
use arrow_flight::flight_service_client::FlightServiceClient;
use tokio::runtime::Runtime;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::codec::{self, Decoder};
use crate::{Name, REQUEST_ID};

pub struct Caller {
    channel: Channel,
    authorization: String,
    runtime: Runtime,
}

impl Caller {
    pub fn connect(address: SocketAddr, token: &str) -> io::Result<Self> {
        let runtime = crate::service::runtime()?;
        let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(io::Error::other)?;
        let channel = runtime.block_on(endpoint.connect()).map_err(io::Error::other)?;
        Ok(Self { channel, authorization: format!("Bearer {token}"), runtime })
    }

    /// Returns at once. `done` is called on another thread.
    pub fn send(
        &self,
        name: &Name,
        id: u64,
        rows: RecordBatch,
        done: Box<dyn FnOnce(Result<RecordBatch, Status>) + Send>,
    ) {
        let (mut client, authorization) = (FlightServiceClient::new(self.channel.clone()), self.authorization.parse());
        let descriptor = FlightDescriptor::new_path(vec![name.desk.clone(), name.operation.clone()]);
        let call = async move {
            let mut messages = codec::encode(&rows)?;
            messages[0].flight_descriptor = Some(descriptor);
            let mut request = Request::new(futures::stream::iter(messages));
            let authorization = authorization.map_err(|_| Status::unauthenticated("the token is not ASCII"))?;
            request.metadata_mut().insert("authorization", authorization);
            request.metadata_mut().insert(REQUEST_ID, id.into());
            let (mut answer, mut decoder) = (client.do_exchange(request).await?.into_inner(), Decoder::new(usize::MAX));
            while let Some(data) = answer.message().await? {
                decoder.push(&data)?;
            }
            decoder.finish()
        };
        self.runtime.spawn(async { done(call.await) });
    }
}
