//! Tidegate's types and decisions. Nothing here does I/O or reads a clock.

pub mod access;
pub mod bounds;
pub mod config;
pub mod contract;
pub mod effective;
pub mod filter;
pub mod id;
pub mod identity;
pub mod manifest;
pub mod principal;
pub mod record;
pub mod rows;
pub mod sync;
pub mod time;
pub mod tree;

pub use principal::Principal;
pub use time::Timestamp;
