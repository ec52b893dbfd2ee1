//! Starting, running and draining.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::gate::Gate;
use crate::metrics::Metrics;
use crate::queue::Queue;
use crate::retries::Retries;
use crate::settings::Token;
use crate::{Handler, Limits, Settings, connection, lock, worker};

const POLL: Duration = Duration::from_millis(20);
/// After the last answer, for its last bytes to leave. An idle client may never acknowledge the end of its connection.
const PARTING: Duration = Duration::from_secs(2);

pub(crate) struct Shared {
    pub token: Token,
    pub limits: Limits,
    pub queue: Queue,
    pub retries: Mutex<Retries>,
    pub metrics: Metrics,
}

pub(crate) fn runtime() -> io::Result<Runtime> {
    let threads = (std::thread::available_parallelism()?.get() / 4).clamp(1, 4);
    Builder::new_multi_thread().worker_threads(threads).thread_name("flight").enable_all().build()
}

/// A front end that listens. What it accepts waits for [`Service::run`].
pub struct Service {
    shared: Arc<Shared>,
    address: SocketAddr,
    scheme: &'static str,
    close: oneshot::Sender<()>,
    server: JoinHandle<Result<(), tonic::transport::Error>>,
    runtime: Runtime,
}

impl Service {
    pub fn listen(Settings { address, token, limits, server, scheme }: Settings) -> io::Result<Self> {
        let (runtime, (close, closed)) = (runtime()?, oneshot::channel());
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let (address, queue, retries) = (listener.local_addr()?, Queue::default(), Mutex::default());
        let shared = Arc::new(Shared { token, limits, queue, retries, metrics: Metrics::new() });
        let (gate, connections) = (Gate::new(Arc::clone(&shared)), connection::accept(listener, Arc::clone(&shared)));
        let server = runtime.spawn(server.serve_with_incoming_shutdown(gate, connections, closed.map(drop)));
        Ok(Self { shared, address, scheme, close, server, runtime })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The address as Flight's clients write it.
    pub fn location(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Runs the handler on this thread. Once `is_over` says so, new work is refused, and this returns when all that was
    /// accepted has been answered.
    pub fn run(self, handler: &mut dyn Handler, is_over: &(dyn Fn() -> bool + Sync)) {
        let Self { shared, close, server, runtime, .. } = self;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over() && !server.is_finished() {
                    std::thread::sleep(POLL);
                    lock(&shared.retries).forget_old(&shared);
                }
                shared.queue.close();
            });
            worker::run(&shared, handler);
        });
        drop(close);
        let answered = async {
            while shared.metrics.calls.get() > 0 {
                sleep(POLL).await;
            }
        };
        runtime.block_on(async {
            timeout(shared.limits.transfer(), answered).await.ok();
            timeout(PARTING, server).await.ok();
        });
    }
}
