//! Measures text before it is parsed, in constant memory. A parsed tree can take hundreds of times the room of its text,
//! and dropping a deep one overflows the stack, so a limit on bytes alone bounds neither.

pub mod json;
pub mod toml;
