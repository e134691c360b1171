//! The engine, and components loaded into it.

use std::{path::Path, sync::Arc};

use tidegate_model::contract::ConnectionInfo;
use wasmtime::{Config, Engine, component::Linker};

use crate::{
    CallError, Format, Guest, GuestOptions, Http, LoadError, address_space,
    cache::Cache,
    error::explain,
    guest,
    limits::{MIB, STACK_BYTES},
    shape,
    state::State,
    ticker::Ticker,
    v0_1,
};

/// Host calls, with the HTTP client and TLS beneath them, run on top of the guest's frames.
const HOST_STACK_BYTES: usize = 2 * MIB;

/// A WebAssembly engine with its compile cache. A process needs one; clones share it.
#[derive(Clone)]
pub struct Sandbox {
    linker: Arc<Linker<State>>,
    cache: Arc<Cache>,
    ticker: Arc<Ticker>,
}

impl Sandbox {
    /// Compiled code goes in a private folder under `cache_dir`. If that cannot be written, every load compiles.
    pub fn new(cache_dir: &Path) -> Result<Sandbox, LoadError> {
        Sandbox::start(cache_dir).map_err(|error| LoadError::Engine(explain(error)))
    }

    fn start(cache_dir: &Path) -> wasmtime::Result<Sandbox> {
        let mut config = Config::new();
        config.epoch_interruption(true).max_wasm_stack(STACK_BYTES).async_stack_size(STACK_BYTES + HOST_STACK_BYTES);
        // A stop is reported with the guest's own message, so the tables behind backtraces would be dead weight.
        config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
        address_space::fit_memories(&mut config);
        let engine = Engine::new(&config)?;

        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        v0_1::link(&mut linker)?;
        Ok(Sandbox {
            linker: Arc::new(linker),
            cache: Arc::new(Cache::new(&engine, cache_dir)),
            ticker: Arc::new(Ticker::start(engine)?),
        })
    }

    /// Checks and compiles a component, and runs none of it. This blocks: for seconds, on a large one's first load.
    pub fn load(&self, bytes: &[u8]) -> Result<Component, LoadError> {
        shape::check(bytes)?;
        let digest = blake3::hash(bytes).to_hex();
        let compiled = self.cache.load(&digest, bytes).map_err(|error| LoadError::Invalid(explain(error)))?;
        let linked = v0_1::Linked::new(&self.linker, &compiled)?;
        Ok(Component { digest: digest.as_str().into(), linked: Arc::new(linked), ticker: self.ticker.clone() })
    }

    /// The same, for a format guest.
    pub fn load_format(&self, bytes: &[u8]) -> Result<Format, LoadError> {
        shape::check_format(bytes)?;
        let compiled = self.cache.load(&blake3::hash(bytes).to_hex(), bytes);
        Format::link(&self.linker, &compiled.map_err(|error| LoadError::Invalid(explain(error)))?, self.ticker.clone())
    }
}

/// A connector, compiled and linked. Clones share it.
#[derive(Clone)]
pub struct Component {
    digest: Arc<str>,
    pub(crate) linked: Arc<v0_1::Linked>,
    pub(crate) ticker: Arc<Ticker>,
}

impl Component {
    /// The BLAKE3 of the component's bytes, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The connector's manifest, as unchecked TOML. The call can make no request, its clocks stand still and its
    /// randomness is fixed, so a component always gives the same answer.
    pub async fn describe(&self) -> Result<String, CallError> {
        guest::describe(self).await
    }

    /// Binds the connector to one connection. Nothing runs until the first call.
    pub fn guest(&self, connection: ConnectionInfo, http: Arc<dyn Http>, options: GuestOptions) -> Guest {
        Guest::new(self.clone(), connection, Some(http), options)
    }
}
