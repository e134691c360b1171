//! A process that moves only when it is told to, so that a test decides every interleaving.
//!
//! It has a runtime of its own, with one thread for blocking work. That thread waits at a gate while the tasks run,
//! and the tasks wait while it runs. A turn thus ends after each transaction and each step of writing a pack, and
//! dropping the process between two turns is a crash there.

use std::sync::{Arc, Barrier};

use futures_util::FutureExt;
use tokio::{
    runtime::{Builder, Runtime},
    sync::Notify,
    task::JoinHandle,
};

pub struct Process<T> {
    runtime: Runtime,
    task: JoinHandle<T>,
    idle: Arc<Notify>,
    gate: Arc<Barrier>,
}

impl<T: Send + 'static> Process<T> {
    pub fn start(work: impl Future<Output = T> + Send + 'static) -> Process<T> {
        let idle = Arc::new(Notify::new());
        let parked = idle.clone();
        let mut builder = Builder::new_current_thread();
        builder.enable_time().max_blocking_threads(1).on_thread_park(move || parked.notify_one());
        let runtime = builder.build().unwrap();
        let process = Process { task: runtime.spawn(work), runtime, idle, gate: Arc::new(Barrier::new(2)) };
        process.close_gate();
        process.gate.wait();
        process
    }

    /// The blocking thread meets the test twice: when all that was queued before is done, and to go on.
    fn close_gate(&self) {
        let gate = self.gate.clone();
        self.runtime.spawn_blocking(move || (gate.wait(), gate.wait()));
    }

    pub fn can_move(&self) -> bool {
        self.runtime.metrics().global_queue_depth() > 0
    }

    /// Runs the tasks until they all wait, and then the blocking work that they asked for. Returns the result, once
    /// there is one.
    pub fn take_turn(&mut self) -> Option<T> {
        self.runtime.block_on(self.idle.notified());
        self.close_gate();
        self.gate.wait();
        self.gate.wait();
        (&mut self.task).now_or_never().map(Result::unwrap)
    }
}

impl<T> Drop for Process<T> {
    fn drop(&mut self) {
        self.gate.wait();
    }
}
