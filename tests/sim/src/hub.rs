//! Hugging Face's `resolve` addresses, for one private model.
//!
//! A small file redirects within the hub, and its ETag is its Git object id. Weights redirect to a second origin,
//! which refuses a token and has ETags of its own. A HEAD is a [`Kind::Item`] and a GET a [`Kind::Download`], about the
//! file's name.

use std::{collections::BTreeMap, sync::Arc};

use aws_lc_rs::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use axum::{
    extract::Request,
    http::{StatusCode, header::AUTHORIZATION},
    response::{IntoResponse, Response},
};

use crate::{
    Kind, SECRET_MARK, Wire,
    wire::{Call, Listener, Server, Service},
};

pub const MODEL: &str = "acme/encoder";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

pub fn token() -> String {
    format!("hf_{SECRET_MARK}")
}

pub struct Hub {
    pub wire: Wire,
    pub origin: String,
    _servers: [Server; 2],
}

impl Hub {
    /// `storage_host` is the name for 127.0.0.1 that redirects to the second origin use.
    pub fn start(files: BTreeMap<&'static str, Vec<u8>>, storage_host: &str) -> Hub {
        let (front, back, wire, files) = (Listener::bind(), Listener::bind(), Wire::default(), Arc::new(files));
        let (origin, storage) = (front.origin(), back.origin().replace("127.0.0.1", storage_host));
        let front = front.serve(&wire, Origin { files: files.clone(), storage: Some(storage) });
        Hub { _servers: [front, back.serve(&wire, Origin { files, storage: None })], wire, origin }
    }
}

struct Origin {
    files: Arc<BTreeMap<&'static str, Vec<u8>>>,
    /// `None` in the storage itself.
    storage: Option<String>,
}

impl Service for Origin {
    fn classify(&self, request: &Request) -> Call {
        let subject = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
        Call { kind: if request.method() == "HEAD" { Kind::Item } else { Kind::Download }, subject, cost: 1 }
    }

    async fn answer(&self, request: Request) -> Response {
        let (path, given) = (request.uri().path(), request.headers().get(AUTHORIZATION));
        let Some(storage) = &self.storage else {
            return match self.files.get(&path[1..]).filter(|_| given.is_none()) {
                Some(bytes) => ([("etag", format!("\"{}\"", hex(&SHA256, b"")))], bytes.clone()).into_response(),
                None => self.refusal(400),
            };
        };
        let cached = path.strip_prefix(&format!("/api/resolve-cache/models/{MODEL}/"));
        let wanted = cached.or(path.strip_prefix(&format!("/{MODEL}/resolve/"))).and_then(|it| it.split_once('/'));
        let Some((revision, name)) = wanted.filter(|_| given.is_some_and(|it| *it == format!("Bearer {}", token())))
        else {
            return self.refusal(401);
        };
        let Some(bytes) = self.files.get(name).filter(|_| ["main", COMMIT].contains(&revision)) else {
            return self.refusal(404);
        };
        let commit = ("x-repo-commit", COMMIT.to_owned());
        if name.ends_with(".safetensors") {
            let linked =
                [("x-linked-etag", format!("\"{}\"", hex(&SHA256, bytes))), ("x-linked-size", bytes.len().to_string())];
            (StatusCode::FOUND, linked, [commit, ("location", format!("{storage}/{name}"))]).into_response()
        } else if cached.is_some() {
            let id = hex(&SHA1_FOR_LEGACY_USE_ONLY, &[format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat());
            ([commit, ("etag", format!("W/\"{id}\""))], bytes.clone()).into_response()
        } else {
            let location = ("location", format!("/api/resolve-cache/models/{MODEL}/{COMMIT}/{name}"));
            (StatusCode::TEMPORARY_REDIRECT, [commit, location], "Temporary Redirect").into_response()
        }
    }

    fn refusal(&self, status: u16) -> Response {
        StatusCode::from_u16(status).expect("a status").into_response()
    }
}

fn hex(algorithm: &'static Algorithm, bytes: &[u8]) -> String {
    digest(algorithm, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
