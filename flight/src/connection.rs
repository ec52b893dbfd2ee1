//! Accepting connections: only so many, and a stranger's only for a short time.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{Stream, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep};
use tonic::transport::server::Connected;

use crate::metrics::Share;
use crate::service::Shared;

/// A connection that has not shown the token by then is closed, so that silent ones cannot keep every place.
const PROBATION: Duration = Duration::from_secs(10);
/// After a failure to accept, such as a lack of file descriptors.
const PAUSE: Duration = Duration::from_millis(50);

/// Whether a call on the connection has had the token. Each request carries it.
#[derive(Clone, Default)]
pub struct Trust(Arc<AtomicBool>);

impl Trust {
    pub fn grant(&self) {
        self.0.store(true, Relaxed);
    }
}

pub struct Connection {
    socket: TcpStream,
    trust: Trust,
    probation: Pin<Box<Sleep>>,
    _place: Share,
}

pub fn accept(listener: TcpListener, shared: Arc<Shared>) -> impl Stream<Item = io::Result<Connection>> {
    stream::unfold((listener, shared), |(listener, shared)| async {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(PAUSE).await;
                continue;
            };
            let Some(place) = Share::of(&shared.metrics.connections, 1, shared.limits.connections) else {
                shared.metrics.refused_connections.inc();
                continue;
            };
            if socket.set_nodelay(true).is_ok() {
                let probation = Box::pin(sleep(PROBATION.min(shared.limits.transfer())));
                let connection = Connection { socket, trust: Trust::default(), probation, _place: place };
                return Some((Ok(connection), (listener, shared)));
            }
        }
    })
}

impl Connection {
    fn socket(&mut self, context: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        match self.trust.0.load(Relaxed) || self.probation.as_mut().poll(context).is_pending() {
            true => Ok(Pin::new(&mut self.socket)),
            false => Err(io::ErrorKind::TimedOut.into()),
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = Trust;

    fn connect_info(&self) -> Trust {
        self.trust.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket(context)?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_shutdown(context)
    }
}
