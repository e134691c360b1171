//! An open store.

use std::{path::Path, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use tidegate_model::{config::Connection, record::Record};
use tidegate_store::{Blobs, EmbeddedStore, Store, StoreError, Use};

use crate::{Reader, Result};

#[derive(Clone)]
pub struct Mirror {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) blobs: Blobs,
}

impl Mirror {
    /// Opens the mirror in `data_dir`, creating it if need be. Blocks briefly.
    pub fn open(data_dir: &Path) -> Result<Mirror> {
        let store: Arc<dyn Store> = Arc::new(EmbeddedStore::open(data_dir)?);
        tidegate_egress::Vault::share(data_dir, &store);
        Ok(Mirror { blobs: Blobs::open(data_dir, store.clone())?, store })
    }

    /// `None` if nothing has been synced into `data_dir` yet.
    pub fn open_existing(data_dir: &Path) -> Result<Option<Mirror>> {
        EmbeddedStore::exists(data_dir)?.then(|| Mirror::open(data_dir)).transpose()
    }

    /// The mirror as it is now. `connections` is the whole config, whose audiences apply even before a run.
    pub fn reader(&self, connections: &[Connection]) -> Result<Reader> {
        Reader::new(self, connections)
    }

    /// Streams a record's bytes. If they do not have its hash, the stream ends in an error.
    pub fn content(&self, record: &Record) -> Result<BoxStream<'static, Result<Bytes>>> {
        if record.size == 0 {
            return Ok(stream::empty().boxed());
        }
        let hold = self.blobs.holds.hold(Use::Reading)?;
        let location = self.store.read()?.blobs(&record.tenant, &[record.content_hash])?.pop().flatten();
        let location =
            location.ok_or_else(|| StoreError::Damaged(format!("the content of {} is missing", record.id)))?;
        let parts = self.blobs.read(location, record.content_hash, record.size).err_into();
        Ok(parts.inspect(move |_| _ = &hold).boxed())
    }

    /// Runs blocking store calls off the async threads.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || work(store.as_ref())).await?
    }
}
