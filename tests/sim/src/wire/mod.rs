//! What lies between a client and any simulated source: a log, latency, a quota and scripted faults.

mod fault;
mod quota;
mod server;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{extract::Request, http::header::AUTHORIZATION, response::Response};
use tokio::sync::watch;

pub use fault::{Effect, Fault};
use quota::Quota;
pub(crate) use server::{Listener, RUNTIME, Server};

/// What a request is for, in terms that fit every source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Token,
    /// Finds the things to list: a site, its libraries.
    Lookup,
    Listing,
    /// One item's metadata.
    Item,
    /// Asks where an item's bytes are.
    Redirect,
    Download,
    Permissions,
    /// Which items have permissions of their own.
    Scopes,
    /// A source's own groups or users.
    Groups,
    /// Who is in one group.
    Members,
    /// Nothing that a mirror has reason to ask for.
    Other,
}

/// A source's reading of a request.
pub(crate) struct Call {
    pub kind: Kind,
    pub subject: String,
    pub cost: u32,
}

/// One origin of a simulated source.
pub(crate) trait Service: Send + Sync + 'static {
    fn classify(&self, request: &Request) -> Call;

    fn answer(&self, request: Request) -> impl Future<Output = Response> + Send;

    /// An error with this status, worded as the source would.
    fn refusal(&self, status: u16) -> Response;
}

/// One request in the log.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub kind: Kind,
    /// What the request is about, in the source's own terms: an item id, a drive id, a key.
    pub subject: String,
    /// In the source's quota units.
    pub cost: u32,
    pub method: String,
    /// The path and query, exactly as sent.
    pub target: String,
    pub has_authorization: bool,
    pub at: Instant,
    /// Absent until the request is answered.
    pub status: Option<u16>,
}

/// Shared by all origins of one source.
#[derive(Clone, Default)]
pub struct Wire(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    healed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    log: Vec<Exchange>,
    /// How much of the log `take_log` has handed out.
    taken: usize,
    latency: Duration,
    quota: Option<Quota>,
    faults: Vec<Fault>,
    stalled: usize,
}

impl Wire {
    /// Every request so far, in order of arrival.
    pub fn log(&self) -> Vec<Exchange> {
        self.state().log.clone()
    }

    /// How many requests there have been.
    pub fn requests(&self) -> usize {
        self.state().log.len()
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<Exchange> {
        let state = &mut *self.state();
        let start = std::mem::replace(&mut state.taken, state.log.len());
        state.log[start..].to_vec()
    }

    pub fn set_latency(&self, latency: Duration) {
        self.state().latency = latency;
    }

    /// Answers 429 once requests have cost more than `units` within one `window`.
    pub fn set_quota(&self, units: u32, window: Duration) {
        self.state().quota = Some(Quota::new(units, window));
    }

    /// Where several faults match a request, the earliest injected one that is still active applies.
    pub fn inject(&self, fault: Fault) {
        self.state().faults.push(fault);
    }

    /// Removes every fault, and lets stalled requests go on.
    pub fn heal(&self) {
        let mut state = self.state();
        state.faults.clear();
        state.stalled = 0;
        self.0.healed.send_replace(());
    }

    /// How many requests have met an [`Effect::Stall`] since the last healing.
    pub fn stalled(&self) -> usize {
        self.state().stalled
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }

    async fn carry(&self, service: &impl Service, request: Request) -> Response {
        let call = service.classify(&request);
        let (entry, latency, verdict, effect, mut healed) = {
            let mut state = self.state();
            let at = Instant::now();
            let verdict = state.quota.as_mut().filter(|_| call.cost > 0).map(|quota| quota.spend(call.cost, at));
            let effect = state.faults.iter_mut().find_map(|fault| fault.strike(&call));
            state.stalled += usize::from(matches!(effect, Some(Effect::Stall)));
            state.log.push(Exchange {
                kind: call.kind,
                subject: call.subject,
                cost: call.cost,
                method: request.method().to_string(),
                target: request.uri().to_string(),
                has_authorization: request.headers().contains_key(AUTHORIZATION),
                at,
                status: None,
            });
            (state.log.len() - 1, state.latency, verdict.unwrap_or_default(), effect, self.0.healed.subscribe())
        };
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        let mut response = match effect {
            _ if verdict.refused => service.refusal(429),
            Some(effect) => effect.apply(service, request, &mut healed).await,
            None => service.answer(request).await,
        };
        response.headers_mut().extend(verdict.headers);
        self.state().log[entry].status = Some(response.status().as_u16());
        response
    }
}
