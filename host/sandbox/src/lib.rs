//! Runs connectors and format guests under limits.
//!
//! A [`Sandbox`] loads a [`Component`], and a component bound to one connection is a [`Guest`]. A guest gets
//! the contract's `get` and `emit`, clocks, randomness and a bounded log. The rest of WASI is linked, since
//! language runtimes import it, but it leads nowhere: no files, environment, sockets or name lookup.
//!
//! A [`Format`] guest reads one document. It gets no `get` or `emit`, and may not even import sockets.
//!
//! The sandbox bounds what a guest costs (see [`Limits`]). It does not judge what a guest asks for or says:
//! that is for the [`Http`] behind it and for whoever takes its changes. Compiling is bounded only by
//! [`MAX_COMPONENT_BYTES`], so load only components that an operator chose.

mod address_space;
mod cache;
mod error;
mod format;
mod guest;
mod http;
mod limits;
mod load;
mod log;
mod memory;
mod meter;
mod shape;
mod state;
mod ticker;
mod v0_1;
mod wasi;
mod weight;

pub use address_space::fit_allocator;
pub use error::{CallError, Cause, LoadError, Stop};
pub use format::Format;
pub use guest::{Guest, GuestOptions};
pub use http::{Http, PendingResponse, QuotaWait};
pub use limits::{Limits, MAX_COMPONENT_BYTES};
pub use load::{Component, Sandbox};
pub use shape::check as check_shape;
