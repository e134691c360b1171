//! Turns passages and queries into vectors, whose inner product says how alike they are.

mod bert;
mod card;
mod endpoint;
mod hub;
mod local;
#[cfg(test)]
mod tests;

use std::{
    fmt, io,
    path::{Path, PathBuf},
    time::Duration,
};

use endpoint::Endpoint;
use local::Local;
use tidegate_egress::{ServiceError, SetupError};
use tidegate_model::config::{EmbeddingModel, Embeddings};

/// Somebody is waiting, and text search can answer without a vector.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Stands for all that decides a passage's vector. Vectors under different ids are never compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModelId(pub u64);

impl ModelId {
    fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> ModelId {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        ModelId(first_word(hasher.finalize()))
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub model: ModelId,
    pub vector: Vec<f32>,
}

/// Why one passage has no vector, while others do. It holds none of the passage.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

/// Nothing can be embedded for now.
#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("the embeddings endpoint {0}")]
    Endpoint(String),
    #[error("cannot reach the embeddings endpoint: {0}")]
    Unreachable(#[from] ServiceError),
    #[error("cannot download the model {name}: {problem}")]
    Download { name: String, problem: String },
    #[error("the model {0} is not downloaded yet; indexing fetches it")]
    NotDownloaded(String),
    #[error("cannot use the model {name}: {problem}")]
    Model { name: String, problem: String },
    #[error("cannot keep the model in {}: {cause}; check the folder's permissions and free space", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error("the query was not embedded within {} seconds", QUERY_TIMEOUT.as_secs())]
    Late,
    #[error("the query cannot be embedded: {0}")]
    Query(Refused),
}

type Vectors = Vec<Result<Vec<f32>, Refused>>;

#[derive(Clone, Copy)]
enum Role {
    Query,
    Passage,
}

/// What goes before a text.
#[derive(Clone, Debug, Default, PartialEq)]
struct Prompts {
    query: Option<String>,
    passage: Option<String>,
}

impl Prompts {
    fn of(&self, role: Role) -> &str {
        match role {
            Role::Query => &self.query,
            Role::Passage => &self.passage,
        }
        .as_deref()
        .unwrap_or_default()
    }
}

pub struct Embedder(Backend);

enum Backend {
    Local(Local),
    Endpoint(Box<Endpoint>),
}

impl Embedder {
    /// Reads nothing yet, so a model that cannot be had fails only the calls that need it.
    pub fn new(config: &Embeddings, ca_file: Option<&Path>, cache_dir: &Path) -> Embedder {
        let prompts = Prompts { query: config.query_prefix.clone(), passage: config.passage_prefix.clone() };
        Embedder(match &config.model {
            EmbeddingModel::Named(name) => {
                Backend::Local(Local::named(hub::Repository::from_environment(name, ca_file, cache_dir), prompts))
            }
            EmbeddingModel::Folder(folder) => Backend::Local(Local::in_folder(folder, prompts)),
            EmbeddingModel::Endpoint(endpoint) => {
                Backend::Endpoint(Box::new(Endpoint::new(endpoint, prompts, ca_file)))
            }
        })
    }

    /// Downloads and loads a local model, the first time.
    pub async fn prepare(&self) -> Result<ModelId, EmbedError> {
        if let Backend::Local(local) = &self.0 {
            local.download().await?;
        }
        self.id().await
    }

    /// One result for each passage, in their order.
    pub async fn embed_passages(&self, passages: &[String]) -> Result<Vectors, EmbedError> {
        self.prepare().await?;
        self.embed(passages, Role::Passage).await
    }

    /// Never waits for a download.
    pub async fn embed_query(&self, query: &str) -> Result<Query, EmbedError> {
        let (model, queries) = (self.id().await?, [query.to_owned()]);
        let embedded = self.embed(&queries, Role::Query);
        let mut vectors = match &self.0 {
            Backend::Local(_) => embedded.await?,
            Backend::Endpoint(_) => {
                tokio::time::timeout(QUERY_TIMEOUT, embedded).await.map_err(|_| EmbedError::Late)??
            }
        };
        let vector = vectors.remove(0).map_err(EmbedError::Query)?;
        Ok(Query { model, vector })
    }

    async fn id(&self) -> Result<ModelId, EmbedError> {
        match &self.0 {
            Backend::Local(local) => Ok(local.model().await?.id),
            Backend::Endpoint(endpoint) => Ok(endpoint.id),
        }
    }

    async fn embed(&self, texts: &[String], role: Role) -> Result<Vectors, EmbedError> {
        match &self.0 {
            Backend::Local(local) => local.embed(texts, role).await,
            Backend::Endpoint(endpoint) => endpoint.embed(texts, role).await,
        }
    }
}

pub(crate) fn first_word(hash: blake3::Hash) -> u64 {
    u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
}

pub(crate) fn length(vector: impl IntoIterator<Item = f32>) -> f32 {
    vector.into_iter().map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt() as f32
}

/// Refuses a vector that could not be ranked. With `is_cosine`, scales it to a length of one.
fn finish(mut vector: Vec<f32>, is_cosine: bool) -> Result<Vec<f32>, Refused> {
    let length = length(vector.iter().copied());
    if !length.is_normal() {
        return Err(Refused("its vector is all zeros, or holds something that is not a number".to_owned()));
    }
    if is_cosine {
        vector.iter_mut().for_each(|value| *value /= length);
    }
    Ok(vector)
}

/// Runs `work` off the threads that serve requests.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and drops this task next.
        Err(_) => std::future::pending().await,
    }
}
