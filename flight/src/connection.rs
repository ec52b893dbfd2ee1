//! Accepting connections: only so many, and a stranger's only for a short time.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{BoxFuture, Fuse, FusedFuture};
use futures::{FutureExt, Stream, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tonic::transport::server::Connected;

use crate::metrics::Share;
use crate::service::Shared;

/// A connection that has not shown the token by then is closed, so that silent ones cannot keep every place.
const PROBATION: Duration = Duration::from_secs(10);
/// It is also closed after so many requests without it, each of whose answers would wait in memory.
const STRANGERS_REQUESTS: usize = 32;
/// After a failure to accept, such as a lack of file descriptors.
const PAUSE: Duration = Duration::from_millis(50);

/// Whether a call on the connection has had the token. Each request carries it.
#[derive(Default)]
pub struct Trust {
    is_granted: AtomicBool,
    requests: AtomicUsize,
    dismissal: Notify,
}

impl Trust {
    pub fn note_request(&self, has_token: bool) {
        if has_token {
            self.is_granted.store(true, Relaxed);
        } else if self.requests.fetch_add(1, Relaxed) == STRANGERS_REQUESTS {
            self.dismissal.notify_one();
        }
    }
}

pub struct Connection {
    socket: TcpStream,
    trust: Arc<Trust>,
    probation: Fuse<BoxFuture<'static, ()>>,
    _place: Share,
}

/// When all places are taken, the oldest stranger makes room.
pub fn accept(listener: TcpListener, shared: Arc<Shared>) -> impl Stream<Item = io::Result<Connection>> {
    let strangers = VecDeque::<Weak<Trust>>::new();
    stream::unfold((listener, shared, strangers), |(listener, shared, mut strangers)| async {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(PAUSE).await;
                continue;
            };
            strangers.retain(|trust| trust.upgrade().is_some_and(|trust| !trust.is_granted.load(Relaxed)));
            let place = Share::of(&shared.metrics.connections, 1, shared.limits.connections).or_else(|| {
                shared.metrics.refused_connections.inc();
                strangers.pop_front()?.upgrade()?.dismissal.notify_one();
                Share::of(&shared.metrics.connections, 1, usize::MAX)
            });
            if let (Some(place), Ok(())) = (place, socket.set_nodelay(true)) {
                let (trust, time) = (Arc::new(Trust::default()), PROBATION.min(shared.limits.transfer()));
                strangers.push_back(Arc::downgrade(&trust));
                let watched = Arc::clone(&trust);
                let probation = async move { timeout(time, watched.dismissal.notified()).await.unwrap_or(()) };
                let connection = Connection { socket, trust, probation: probation.boxed().fuse(), _place: place };
                return Some((Ok(connection), (listener, shared, strangers)));
            }
        }
    })
}

impl Connection {
    fn socket(&mut self, context: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        let is_trusted = self.trust.is_granted.load(Relaxed);
        match is_trusted || !self.probation.is_terminated() && self.probation.poll_unpin(context).is_pending() {
            true => Ok(Pin::new(&mut self.socket)),
            false => Err(io::ErrorKind::TimedOut.into()),
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = Arc<Trust>;

    fn connect_info(&self) -> Arc<Trust> {
        Arc::clone(&self.trust)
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
