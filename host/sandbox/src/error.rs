//! Why a component did not load, or a call gave no answer.

use std::{fmt, time::Duration};

use tidegate_model::contract::Failure;
use wasmtime::{Trap, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

use crate::{
    limits::{HANDLES, Limits, MAX_COMPONENT_BYTES, MIB, STACK_BYTES},
    log::printable,
    v0_1::{PACKAGE, VERSION},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("the file is not a WebAssembly component; a connector is a `.wasm` file built for wasm32-wasip2")]
    NotAComponent,
    #[error(
        "the file is a core WebAssembly module, not a component; build it for wasm32-wasip2, or wrap it with \
         `wasm-tools component new`"
    )]
    CoreModule,
    #[error(
        "the component is too large: {}, and the limit is {}; build it in release mode, without debug information",
        Size(*.0), Size(MAX_COMPONENT_BYTES)
    )]
    TooLarge(usize),
    #[error(
        "the component imports `{}`, which Tidegate does not offer; a connector may import only {PACKAGE} and \
         WASI 0.2 without wasi:http",
        .0.join("`, `")
    )]
    ForeignImports(Vec<String>),
    #[error(
        "the component targets contract version {0}, and this Tidegate knows {VERSION}; upgrade Tidegate, or build \
         the connector against {PACKAGE}@{VERSION}"
    )]
    UnknownVersion(String),
    #[error("the component does not export `{0}`; build it against the `connector` world of {PACKAGE}@{VERSION}")]
    MissingExport(String),
    #[error("the component does not fit the contract: {0}; build it against an unchanged {PACKAGE}@{VERSION}")]
    Mismatch(String),
    #[error("the component is not a format guest: {0}; build it against wit/format")]
    NotAFormat(String),
    #[error("the component is damaged or invalid: {0}; download or build it again")]
    Invalid(String),
    #[error("the WebAssembly engine cannot run on this machine: {0}")]
    Engine(String),
}

/// An error with its causes, on one safe line. The engine's messages may quote the component.
pub(crate) fn explain(error: impl fmt::Display) -> String {
    printable(&format!("{error:#}"))
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The guest's own answer.
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// A trap, or an overrun limit. It is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Stop {
    pub cause: Cause,
    /// The last lines that the call wrote to stderr, where runtimes put a panic message or a traceback.
    pub last_output: String,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the connector {}", self.cause)?;
        if !self.last_output.is_empty() {
            write!(f, "; its last output was: {}", self.last_output)?;
        }
        Ok(())
    }
}

/// What stopped a call. A limit's variant holds the limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error("overran its memory limit of {}", Size(*.0))]
    Memory(usize),
    #[error("overran its stack limit of {}", Size(STACK_BYTES))]
    Stack,
    #[error("overran its CPU time limit of {0:?} a call")]
    CpuTime(Duration),
    #[error("overran its wall time limit of {0:?} a call")]
    WallTime(Duration),
    #[error("overran its limit of {0} requests a call")]
    Requests(usize),
    #[error("overran its limit of {0} emitted changes a call")]
    EmittedChanges(usize),
    #[error("overran its limit of {} emitted in a call", Size(*.0))]
    EmittedBytes(usize),
    #[error("overran its limit of {} for one result, request or batch of changes", Size(*.0))]
    ValueBytes(usize),
    #[error("overran its limit of {HANDLES} open handles")]
    Handles,
    #[error("exited with status {0}")]
    Exited(i32),
    #[error("crashed ({0})")]
    Crashed(String),
}

impl Cause {
    /// As it reads for a format guest, whose one call is one document.
    pub(crate) fn for_a_document(&self) -> String {
        match self {
            Cause::CpuTime(limit) => format!("overran its CPU time limit of {limit:?}"),
            Cause::WallTime(limit) => format!("overran its wall time limit of {limit:?}"),
            Cause::ValueBytes(limit) => format!("made more than {} of text and attachments", Size(*limit)),
            cause => cause.to_string(),
        }
    }

    pub(crate) fn of(error: &wasmtime::Error, limits: &Limits) -> Cause {
        let root = explain(error.root_cause());
        if let Some(cause) = error.downcast_ref::<Cause>() {
            cause.clone()
        } else if let Some(I32Exit(status)) = error.downcast_ref() {
            Cause::Exited(*status)
        } else if let Some(Trap::StackOverflow) = error.downcast_ref() {
            Cause::Stack
        } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
            Cause::Handles
        } else if root.contains("fuel allocated for hostcalls") {
            // Wasmtime keeps this error's type private. A probe pins its text.
            Cause::ValueBytes(limits.value_bytes)
        } else {
            Cause::Crashed(root)
        }
    }
}

struct Size(usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes if bytes < MIB => write!(f, "{bytes} bytes"),
            bytes => write!(f, "{} MiB", bytes.div_ceil(MIB)),
        }
    }
}
