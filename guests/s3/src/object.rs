//! From a listed object to an item.

use serde::{Deserialize, Serialize};
use tidegate_sdk::json::{self, Text};
use tidegate_sdk::{Access, Body, Change, Connection, Content, Failure, Item, ItemNote, Principal};
use tidegate_sdk::{Request, Result, SourceMeta, url};

use crate::listing::Object;

const NOT_ADDRESSABLE: &str = "the key has a `.` or `..` segment or a NUL, which no URL can safely name; rename it";

#[derive(Serialize, Deserialize)]
pub struct Locator<'a> {
    #[serde(borrow)]
    pub bucket: Text<'a>,
    pub key: Text<'a>,
    etag: Option<Text<'a>>,
}

impl Locator<'_> {
    /// Asks for the very version that was listed, so that bytes and metadata always belong together.
    pub fn download(&self) -> Result<Content> {
        self.download_from(self.path())
    }

    fn download_from(&self, path: String) -> Result<Content> {
        if !url::is_addressable(&self.key) {
            return Err(Failure::Unsupported(NOT_ADDRESSABLE.into()));
        }
        let request = Request::new("s3", path);
        Ok(Content::from(match self.etag.as_deref() {
            Some(etag) => request.header("If-Match", etag),
            None => request,
        }))
    }

    fn path(&self) -> String {
        format!("/{}/{}", self.bucket, url::path(&self.key))
    }
}

pub struct Bucket<'a> {
    pub name: &'a str,
    endpoint: &'a str,
    host: &'a str,
}

impl<'a> Bucket<'a> {
    pub fn new(connection: &'a Connection, name: &'a str) -> Result<Bucket<'a>> {
        let missing = || Failure::Config("the endpoint `s3` has no URL; set `endpoints.s3`".into());
        let endpoint = connection.endpoint("s3").ok_or_else(missing)?;
        Ok(Bucket { name, endpoint, host: url::host(endpoint).ok_or_else(missing)? })
    }

    /// `None` for a folder marker.
    pub fn change(&self, object: Object) -> Option<Change> {
        let Object { key, key_is_text, size, etag, modified_at, owner } = object;
        if key.is_empty() || (key.ends_with('/') && size == Some(0)) {
            return None;
        }
        let name = [self.name, "/", &key].concat();
        let external_id = [self.host, "/", &name].concat();
        let place =
            Locator { bucket: self.name.into(), key: key.as_str().into(), etag: etag.as_deref().map(Text::from) };
        let locator = json::encode(&place);
        if !key_is_text {
            // `a%FF` could also be a real key. With no bucket after the host, this id is no object's.
            let external_id = format!("{}//{name}", self.host);
            return Some(Change::ItemSkipped(ItemNote::new(external_id, locator, "the key is not UTF-8")));
        }
        let path = place.path();
        let source_url = Some([self.endpoint, &path].concat());
        let Ok(content) = place.download_from(path) else {
            return Some(Change::ItemSkipped(ItemNote::new(external_id, locator, NOT_ADDRESSABLE)));
        };
        let Some(size) = size else {
            return Some(Change::ItemFailed(ItemNote::new(external_id, locator, "the listing gives no valid size")));
        };
        let meta = SourceMeta {
            source_url,
            modified_at,
            owner: owner.map(Principal::Local),
            ..SourceMeta::new(external_id, name)
        };
        // The storage class is left out: a move to an archive must not ask for a download that would be refused.
        let fingerprint = etag.map(|etag| etag + ":" + &size.to_string());
        let body = Body { media_type: None, size: Some(size), fingerprint, content: Some(content) };
        Some(Change::Item(Item { meta, access: Access::NotExposed, body: Some(body), locator }))
    }
}
