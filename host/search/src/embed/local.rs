//! A model that runs in this process, loaded when it is first needed.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::OnceCell;

use super::{
    EmbedError, Prompts, Role, Vectors,
    bert::Bert,
    blocking,
    card::{CARD_FILES, Files, TOKENIZER, WEIGHTS},
    hub::Repository,
};

/// A blocking task cannot be stopped, so this bounds how long a shutdown waits for one.
const TEXTS_PER_TASK: usize = 64;

pub(super) struct Local {
    folder: PathBuf,
    repository: Option<Box<Repository>>,
    prompts: Prompts,
    model: OnceCell<Arc<Bert>>,
}

impl Local {
    pub fn in_folder(folder: &Path, prompts: Prompts) -> Local {
        Local { folder: folder.to_owned(), repository: None, prompts, model: OnceCell::new() }
    }

    pub fn named(repository: Repository, prompts: Prompts) -> Local {
        let local = Local::in_folder(&repository.folder, prompts);
        Local { repository: Some(Box::new(repository)), ..local }
    }

    pub async fn download(&self) -> Result<(), EmbedError> {
        match self.absent() {
            Some(repository) => repository.download().await,
            None => Ok(()),
        }
    }

    pub async fn model(&self) -> Result<&Arc<Bert>, EmbedError> {
        if let Some(repository) = self.absent() {
            return Err(EmbedError::NotDownloaded(repository.name.clone()));
        }
        let (folder, prompts) = (self.folder.clone(), self.prompts.clone());
        let load = move || {
            let files = read_files(&folder, CARD_FILES.into_iter().chain([TOKENIZER, WEIGHTS]))?;
            Bert::load(&files, prompts).map(Arc::new)
        };
        self.model.get_or_try_init(|| blocking(load)).await.map_err(|problem| self.unusable(problem))
    }

    pub async fn embed(&self, texts: &[String], role: Role) -> Result<Vectors, EmbedError> {
        let mut vectors = Vec::new();
        for texts in texts.chunks(TEXTS_PER_TASK) {
            let (model, texts) = (self.model().await?.clone(), texts.to_vec());
            vectors
                .extend(blocking(move || model.embed(&texts, role)).await.map_err(|problem| self.unusable(problem))?);
        }
        Ok(vectors)
    }

    fn absent(&self) -> Option<&Repository> {
        self.repository.as_deref().filter(|_| !self.model.initialized() && !self.folder.exists())
    }

    fn unusable(&self, problem: String) -> EmbedError {
        EmbedError::Model { name: format!("in {}", self.folder.display()), problem }
    }
}

pub(super) fn read_files(folder: &Path, names: impl IntoIterator<Item = &'static str>) -> Result<Files, String> {
    if !folder.is_dir() {
        return Err("there is no such folder; check `folder`".to_owned());
    }
    let read = |name| match fs::read(folder.join(name)) {
        Ok(bytes) => Some(Ok((name, bytes))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        Err(cause) => Some(Err(format!("cannot read {name}: {cause}; check its permissions"))),
    };
    names.into_iter().filter_map(read).collect()
}
