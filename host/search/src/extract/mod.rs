//! Turns a document's bytes into Markdown, in a format guest. The host reads no more of them than a signature.

mod recipe;

use std::sync::Arc;

use bytes::Bytes;
use tidegate_model::text::{Extraction, NoText};
use tidegate_sandbox::{Format, Limits, LoadError, Sandbox};
use tokio::sync::OnceCell;

pub use recipe::{Recipe, VERSION};

/// The largest document that is read: twice the default of `max_item_mb`.
pub const MAX_BYTES: u64 = 100 << 20;

const TEXT: &str = "text";
const DOCLING: &str = "docling";

/// A fault of this build or this machine. It says nothing about the document, which can be tried again.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("this build has no `{0}` format guest")]
    Missing(&'static str),
    #[error("cannot start the `{0}` format guest: {1}")]
    Load(&'static str, LoadError),
    #[error("compiling a format guest was cut short: {0}")]
    Compiler(#[from] tokio::task::JoinError),
}

/// Clones share the compiled guests.
#[derive(Clone)]
pub struct Extractor {
    sandbox: Sandbox,
    guests: Arc<[Guest]>,
    limits: Limits,
}

struct Guest {
    name: &'static str,
    wasm: &'static [u8],
    loaded: OnceCell<Format>,
}

impl Extractor {
    /// `guests` are components by name. Each is compiled when a document first needs it.
    pub fn new(sandbox: Sandbox, guests: &'static [(&'static str, &'static [u8])]) -> Extractor {
        let guests = guests.iter().map(|&(name, wasm)| Guest { name, wasm, loaded: OnceCell::new() }).collect();
        Extractor { sandbox, guests, limits: Limits::for_formats() }
    }

    pub fn with_limits(self, limits: Limits) -> Extractor {
        Extractor { limits, ..self }
    }

    /// How a document with this name and media type is read. Either may be empty.
    pub fn recipe(name: &str, media_type: &str) -> Result<Recipe, NoText> {
        Recipe::of(name, media_type)
    }

    /// Compiles the guest that `recipe` calls for, which takes seconds the first time on a machine.
    pub async fn ready(&self, recipe: &Recipe) -> Result<(), HostError> {
        self.load(if recipe.needs_docling(None) { DOCLING } else { TEXT }).await.map(drop)
    }

    /// The inner error is the document's own, and the same recipe and bytes would give it again.
    pub async fn extract(&self, recipe: &Recipe, bytes: Bytes) -> Result<Result<Extraction, NoText>, HostError> {
        if bytes.len() as u64 > MAX_BYTES {
            return Ok(Err(NoText::TooLarge(MAX_BYTES)));
        }
        if bytes.is_empty() {
            return Ok(Ok(Extraction::default()));
        }
        let signature = infer::get(&bytes);
        // What docling does not recognise may yet be text: many a `.xls` is a web page or a CSV file.
        let guests: &[_] = if recipe.needs_docling(signature) { &[DOCLING, TEXT] } else { &[TEXT] };
        for name in guests {
            let answer = self.load(name).await?.extract(recipe.kind(), &bytes, self.limits).await;
            match answer.map_err(|error| HostError::Load(name, error))? {
                Err(NoText::UnknownType(_)) => {}
                answer => return Ok(answer),
            }
        }
        Ok(Err(recipe.why_unread(signature)))
    }

    async fn load(&self, name: &'static str) -> Result<&Format, HostError> {
        let guest = self.guests.iter().find(|guest| guest.name == name).ok_or(HostError::Missing(name))?;
        let load = || async {
            let (sandbox, wasm) = (self.sandbox.clone(), guest.wasm);
            let loaded = tokio::task::spawn_blocking(move || sandbox.load_format(wasm)).await?;
            loaded.map_err(|error| HostError::Load(name, error))
        };
        guest.loaded.get_or_try_init(load).await
    }
}
