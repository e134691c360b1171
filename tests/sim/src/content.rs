//! The bytes of a simulated file.

use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;

const CHUNK_BYTES: u64 = 256 << 10;

/// Literal bytes, or a recipe for bytes that are never all in memory.
#[derive(Clone, Debug)]
pub enum Content {
    Literal(Bytes),
    /// Incompressible, and different for each seed.
    Generated {
        seed: u64,
        size: u64,
    },
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Content::Literal(bytes) => bytes.len() as u64,
            Content::Generated { size, .. } => *size,
        }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.chunks().collect::<Vec<_>>().concat()
    }

    /// In hex, as a record's `contentHash` has it.
    pub fn blake3(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for chunk in self.chunks() {
            hasher.update(&chunk);
        }
        hasher.finalize().to_string()
    }

    pub(crate) fn chunks(&self) -> Box<dyn Iterator<Item = Bytes> + Send> {
        match *self {
            Content::Literal(ref bytes) => Box::new(std::iter::once(bytes.clone())),
            Content::Generated { seed, size } => {
                let mut stream = blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof();
                Box::new((0..size).step_by(CHUNK_BYTES as usize).map(move |offset| {
                    let mut chunk = vec![0; CHUNK_BYTES.min(size - offset) as usize];
                    stream.fill(&mut chunk);
                    chunk.into()
                }))
            }
        }
    }

    pub(crate) fn body(&self) -> Body {
        Body::from_stream(futures_util::stream::iter(self.chunks().map(Ok::<_, Infallible>)))
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Content {
        text.to_owned().into()
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Content {
        Content::Literal(bytes.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Content {
        Content::Literal(text.into())
    }
}
