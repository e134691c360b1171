//! Gives the indexed passages their vectors, and finds passages by meaning.
//!
//! It follows the text index and not the feed, so a slow or failing model holds up no search by words.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};
use tidegate_engine::CancellationToken;
use tidegate_model::{config::Embeddings, id::digest, lock};

use crate::{
    Progress, Result,
    embed::{Embedder, Query},
    index::{Place, Ranked, Selection, Snapshot},
    vectors::{self, Key, VectorError, VectorIndex},
};

/// The stage can pause after each step.
const PASSAGES_PER_STEP: usize = 256;

pub struct Semantic {
    config: Embeddings,
    ca_file: Option<PathBuf>,
    folder: PathBuf,
    pub embedder: Embedder,
    /// By tenant.
    indexes: Mutex<HashMap<String, Arc<dyn VectorIndex>>>,
}

/// The parts of the text index that need no second look. Losing it costs only that look.
#[derive(Default, Serialize, Deserialize)]
struct Embedded {
    /// Of the model and the place where its vectors are kept.
    digest: String,
    parts: BTreeSet<String>,
    /// Earlier models' vectors have been dropped.
    is_sole_model: bool,
}

pub fn vectors_folder(search_folder: &Path) -> PathBuf {
    search_folder.join("vectors")
}

/// It lies among the vectors, so that deleting their folder has all embedded again.
fn embedded_file(search_folder: &Path) -> PathBuf {
    vectors_folder(search_folder).join("embedded.json")
}

impl Semantic {
    pub fn new(config: &Embeddings, ca_file: Option<&Path>, search_folder: &Path, cache_dir: &Path) -> Semantic {
        Semantic {
            embedder: Embedder::new(config, ca_file, cache_dir),
            config: config.clone(),
            ca_file: ca_file.map(Path::to_owned),
            folder: search_folder.into(),
            indexes: Mutex::default(),
        }
    }

    pub fn is_for(&self, config: &Embeddings, ca_file: Option<&Path>) -> bool {
        (&self.config, self.ca_file.as_deref()) == (config, ca_file)
    }

    pub fn index(&self, tenant: &str) -> Arc<dyn VectorIndex> {
        let data_dir = self.folder.parent().expect("the search folder is in the data folder");
        let open =
            || vectors::open(&self.config, self.ca_file.as_deref(), data_dir, &vectors_folder(&self.folder), tenant);
        lock(&self.indexes).entry(tenant.into()).or_insert_with(open).clone()
    }

    /// Embeds each passage that has no vector. Returns false if it paused first. It asks `may_go_on` before each step.
    pub async fn fill(
        &self,
        snapshot: &dyn Snapshot,
        progress: &Mutex<Progress>,
        pause: &CancellationToken,
        may_go_on: &dyn Fn() -> bool,
    ) -> std::result::Result<bool, Box<dyn std::error::Error>> {
        // That may be a download.
        let Some(model) = pause.run_until_cancelled(self.embedder.prepare()).await.transpose()? else {
            return Ok(false);
        };
        let (parts, file) = (snapshot.parts(), embedded_file(&self.folder));
        let digest = format!("{:x}", digest(&[format!("{model} {:?}", self.config.pgvector).as_bytes()]));
        let noted = fs::read(&file).ok().and_then(|json| serde_json::from_slice::<Embedded>(&json).ok());
        let mut done = noted.filter(|it| it.digest == digest).unwrap_or(Embedded { digest, ..Embedded::default() });
        done.parts.retain(|part| parts.contains(part));
        let note = |done: &Embedded| {
            fs::create_dir_all(vectors_folder(&self.folder)).and_then(|()| fs::write(&file, serde_json::to_vec(done)?))
        };
        *lock(progress) = Progress { is_embedding: true, ..Progress::default() };
        for part in parts {
            if done.parts.contains(&part) {
                continue;
            }
            let mut tenants = BTreeMap::<String, HashMap<Key, Place>>::new();
            snapshot.each_vector(&part, &mut |group, key, place| {
                _ = tenants.entry(group.tenant.clone()).or_default().insert(key, place);
            });
            for (tenant, places) in tenants {
                let index = self.index(&tenant);
                let mut missing = index.missing(model, places.keys().copied().collect()).await?;
                missing.sort_unstable_by_key(|key| places[key].address);
                lock(progress).total += missing.len() as u64;
                for keys in missing.chunks(PASSAGES_PER_STEP) {
                    if pause.is_cancelled() || !may_go_on() {
                        return Ok(false);
                    }
                    let texts = keys
                        .iter()
                        .filter_map(|key| snapshot.passage(places[key]).map(|it| it.chunk.embedded()).transpose());
                    for (key, refusal) in
                        vectors::fill(&*index, &self.embedder, texts.collect::<Result<_>>()?).await?.refused
                    {
                        tracing::warn!(
                            tenant,
                            "a passage of {} is found by its words alone: {refusal}",
                            places[&key].record
                        );
                    }
                    lock(progress).done += keys.len() as u64;
                }
            }
            done.parts.insert(part);
            note(&done)?;
        }
        if !done.is_sole_model {
            let mut tenants = BTreeSet::new();
            snapshot.each_record(&mut |_, group, _| _ = tenants.insert(group.tenant.clone()));
            for tenant in tenants {
                self.index(&tenant).drop_other_models(model).await?;
            }
            note(&Embedded { is_sole_model: true, ..done })?;
        }
        Ok(true)
    }

    /// The selected passages with the `count` nearest vectors, best first, and whether there may be more.
    pub async fn nearest(
        &self,
        tenant: &str,
        query: &Query,
        selection: &dyn Selection,
        count: usize,
    ) -> std::result::Result<(Vec<Ranked>, bool), VectorError> {
        let mut allowed = Vec::new();
        selection.each_vector(&mut |key, _| allowed.push(key));
        let neighbours = self.index(tenant).nearest(query, allowed, count).await?;
        let scores: HashMap<_, _, foldhash::fast::RandomState> =
            neighbours.iter().map(|it| (it.key, it.similarity)).collect();
        let mut found = Vec::new();
        selection.each_vector(&mut |key, place| found.extend(scores.get(&key).map(|&score| Ranked { score, place })));
        found.sort_unstable();
        Ok((found, neighbours.len() == count))
    }
}
