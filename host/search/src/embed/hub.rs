//! Fetches a model from Hugging Face, or from a mirror of it.
//!
//! Files gather in a folder beside the model's, under a lock, and that folder takes the model's name once all of them
//! are checked and on disk. So a model's folder is whole if it exists.

use std::{
    env, io,
    path::{Path, PathBuf},
    time::Duration,
};

use aws_lc_rs::digest;
use secrecy::SecretString;
use tidegate_egress::{Service, ServiceError};
use tidegate_model::config::credential_url;
use tokio::{fs, io::AsyncWriteExt};
use url::Url;

use super::{
    EmbedError,
    card::{self, CARD_FILES, Card, TOKENIZER, WEIGHTS},
    local::read_files,
};

const HUGGING_FACE: &str = "https://huggingface.co";
/// Twice the weights of the largest BERT models.
const MAX_FILE_BYTES: u64 = 4 << 30;
const LOCK_POLL: Duration = Duration::from_millis(100);

pub(super) struct Repository {
    pub name: String,
    pub folder: PathBuf,
    pub hub: String,
    pub token: Option<SecretString>,
    pub ca_file: Option<PathBuf>,
}

/// What the hub says of a file before it is fetched.
struct Listing {
    commit: String,
    /// SHA-256 for a large file, and Git's object id for a small one.
    digest: String,
    size: u64,
}

enum Problem {
    Hub(String),
    Unusable(String),
    Disk(io::Error),
}

impl From<io::Error> for Problem {
    fn from(cause: io::Error) -> Problem {
        Problem::Disk(cause)
    }
}

impl From<ServiceError> for Problem {
    fn from(error: ServiceError) -> Problem {
        Problem::Hub(error.to_string())
    }
}

impl Repository {
    pub fn from_environment(name: &str, ca_file: Option<&Path>, cache_dir: &Path) -> Repository {
        let variable = |name| env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        Repository {
            name: name.to_owned(),
            folder: cache_dir.join("models").join(name),
            hub: variable("HF_ENDPOINT").unwrap_or_else(|| HUGGING_FACE.to_owned()),
            token: variable("HF_TOKEN").map(Into::into),
            ca_file: ca_file.map(Path::to_owned),
        }
    }

    pub async fn download(&self) -> Result<(), EmbedError> {
        let service = Service::new(self.ca_file.as_deref())?;
        self.install(&service).await.map_err(|problem| match problem {
            Problem::Hub(problem) => EmbedError::Download { name: self.name.clone(), problem },
            Problem::Unusable(problem) => EmbedError::Model { name: self.name.clone(), problem },
            Problem::Disk(cause) => EmbedError::Cache { path: self.folder.clone(), cause },
        })
    }

    async fn install(&self, service: &Service) -> Result<(), Problem> {
        // No model's name starts with a dot.
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        let [lock, partial] = ["lock", "partial"].map(|ending| self.folder.with_file_name(format!(".{name}.{ending}")));
        fs::create_dir_all(self.folder.with_file_name("")).await?;
        let lock = std::fs::File::create(lock)?;
        while let Err(error) = lock.try_lock() {
            match error {
                std::fs::TryLockError::WouldBlock => tokio::time::sleep(LOCK_POLL).await,
                std::fs::TryLockError::Error(cause) => return Err(cause.into()),
            }
        }
        if self.folder.exists() {
            return Ok(());
        }
        if partial.exists() {
            fs::remove_dir_all(&partial).await?;
        }

        // The first answer fixes the commit, so that the files belong together.
        let mut revision = "main".to_owned();
        for file in CARD_FILES {
            if let Some(listing) = self.list(service, &revision, file).await? {
                self.fetch(service, &listing, file, &partial).await?;
                revision = listing.commit;
            }
        }
        if !partial.exists() {
            return Err(Problem::Hub("the hub has no such model; check `model`".to_owned()));
        }
        read_files(&partial, CARD_FILES).and_then(|files| Card::read(&files)).map_err(Problem::Unusable)?;
        for file in [TOKENIZER, WEIGHTS] {
            let listing = self.list(service, &revision, file).await?;
            let listing = listing.ok_or_else(|| Problem::Unusable(card::missing(file)))?;
            tracing::info!("downloading {file} of {} ({} MB)", self.name, listing.size.div_ceil(1_000_000));
            self.fetch(service, &listing, file, &partial).await?;
        }
        fs::File::open(&partial).await?.sync_all().await?;
        Ok(fs::rename(partial, &self.folder).await?)
    }

    async fn list(&self, service: &Service, revision: &str, file: &str) -> Result<Option<Listing>, Problem> {
        let (status, headers) = service.head(&self.url(revision, file)?, self.token.as_ref()).await?;
        match status {
            404 => return Ok(None),
            200..=399 => {}
            _ => return Err(refusal(status)),
        }
        // A large file is kept elsewhere, and the redirect to it describes it.
        let header = |names: &[&str]| names.iter().find_map(|name| headers.get(*name)?.to_str().ok());
        let hex = |names| {
            let text = header(names)?.trim_start_matches("W/").trim_matches('"').to_ascii_lowercase();
            (matches!(text.len(), 40 | 64) && text.chars().all(|c| c.is_ascii_hexdigit())).then_some(text)
        };
        let size = header(&["x-linked-size", "content-length"]).and_then(|size| size.parse().ok());
        match (hex(&["x-repo-commit"]), hex(&["x-linked-etag", "etag"]), size) {
            (_, _, Some(MAX_FILE_BYTES..)) => {
                Err(Problem::Hub(format!("its {file} is over {} GiB; choose a smaller model", MAX_FILE_BYTES >> 30)))
            }
            (Some(commit), Some(digest), Some(size)) => Ok(Some(Listing { commit, digest, size })),
            _ => Err(Problem::Hub(format!("the hub gives no commit, checksum or size for {file}; check HF_ENDPOINT"))),
        }
    }

    async fn fetch(&self, service: &Service, listing: &Listing, file: &str, into: &Path) -> Result<(), Problem> {
        let mut download = service.get(&self.url(&listing.commit, file)?, self.token.as_ref()).await?;
        if download.status() != 200 {
            return Err(refusal(download.status()));
        }
        let path = into.join(file);
        fs::create_dir_all(path.with_file_name("")).await?;
        let (mut copy, mut size) = (fs::File::create(path).await?, 0);
        let is_git_id = listing.digest.len() == 40;
        let mut hasher =
            digest::Context::new(if is_git_id { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 });
        if is_git_id {
            hasher.update(format!("blob {}\0", listing.size).as_bytes());
        }
        while size <= listing.size
            && let Some(chunk) = download.chunk().await?
        {
            size += chunk.len() as u64;
            hasher.update(&chunk);
            copy.write_all(&chunk).await?;
        }
        if String::from_iter(hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}"))) != listing.digest {
            return Err(Problem::Hub(format!("{file} does not match its checksum; try again, or check the proxy")));
        }
        copy.flush().await?;
        Ok(copy.sync_all().await?)
    }

    fn url(&self, revision: &str, file: &str) -> Result<Url, Problem> {
        credential_url(&format!("{}/{}/resolve/{revision}/{file}", self.hub.trim_end_matches('/'), self.name))
            .map_err(|complaint| Problem::Hub(format!("HF_ENDPOINT {complaint}")))
    }
}

fn refusal(status: u16) -> Problem {
    // The hub does not tell a stranger whether a model is private or absent.
    let remedy = match status {
        401 | 403 => "check `model`, and set HF_TOKEN if it is private or gated",
        _ => "try again later, or download it yourself and set `folder`",
    };
    Problem::Hub(format!("the hub answered with status {status}; {remedy}"))
}
