//! A server with OpenAI's embeddings API.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{StreamExt, TryStreamExt, stream};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tidegate_egress::{Service, read_secret};
use tidegate_model::config::{EmbeddingEndpoint, MAX_DIMENSIONS};
use tokio::sync::OnceCell;

use super::{EmbedError, ModelId, Prompts, Refused, Role, Vectors, finish};

const REQUESTS_AT_ONCE: usize = 4;
/// Of the widest vector, as indented JSON.
const MAX_VECTOR_BYTES: usize = MAX_DIMENSIONS as usize * 40;
/// What a server answers when an input is to blame. llama.cpp and Ollama answer 500 to one that is too long.
const REJECTIONS: [u16; 4] = [400, 413, 422, 500];
/// No model refuses this, so a server that does would refuse anything.
const HARMLESS: &str = "test";

pub(super) struct Endpoint {
    pub id: ModelId,
    config: EmbeddingEndpoint,
    prompts: Prompts,
    ca_file: Option<PathBuf>,
    service: OnceCell<Service>,
    /// As configured, or else as first answered.
    dimensions: OnceLock<usize>,
}

enum Answer {
    Vectors(Vec<Vec<f32>>),
    /// With the server's words, which may quote the input.
    Rejected(u16, String),
}

impl Endpoint {
    pub fn new(config: &EmbeddingEndpoint, prompts: Prompts, ca_file: Option<&Path>) -> Endpoint {
        // The address counts, since a server with one model answers to any name.
        let dimensions = config.dimensions.unwrap_or_default().to_string();
        let id = ModelId::of(
            [config.url.as_str(), &config.model, &dimensions, prompts.of(Role::Passage)].map(str::as_bytes),
        );
        Endpoint {
            id,
            config: config.clone(),
            prompts,
            ca_file: ca_file.map(Path::to_owned),
            service: OnceCell::new(),
            dimensions: config.dimensions.map(|count| OnceLock::from(count as usize)).unwrap_or_default(),
        }
    }

    pub async fn embed(&self, texts: &[String], role: Role) -> Result<Vectors, EmbedError> {
        let texts = Vec::from_iter(texts.iter().map(|text| format!("{}{text}", self.prompts.of(role))));
        let batches =
            Vec::from_iter(texts.chunks(self.config.batch_size as usize).map(|batch| self.embed_batch(batch)));
        stream::iter(batches).buffered(REQUESTS_AT_ONCE).try_concat().await
    }

    /// Halves a rejected batch until the texts to blame stand alone.
    async fn embed_batch(&self, batch: &[String]) -> Result<Vectors, EmbedError> {
        let (mut vectors, mut pending) = (Vec::new(), vec![(batch, false)]);
        while let Some((texts, is_last_try)) = pending.pop() {
            let status = match self.ask(texts).await? {
                Answer::Vectors(answered) => {
                    vectors.extend(answered.into_iter().map(|vector| finish(vector, true)));
                    continue;
                }
                Answer::Rejected(status, _) => status,
            };
            if let Answer::Rejected(status, words) = self.ask(&[HARMLESS.to_owned()]).await? {
                let remedy = if status == 500 { "its own log may say why" } else { "check `model` and `dimensions`" };
                return Err(EmbedError::Endpoint(format!("answers any text with status {status}{words}; {remedy}")));
            }
            if texts.len() > 1 {
                let (first, second) = texts.split_at(texts.len() / 2);
                pending.extend([(second, false), (first, false)]);
            } else if is_last_try {
                vectors.push(Err(Refused(format!("the endpoint refuses it with status {status}; it may be too long"))));
            } else {
                // The server may have recovered just before the harmless text.
                pending.push((texts, true));
            }
        }
        Ok(vectors)
    }

    async fn ask(&self, texts: &[String]) -> Result<Answer, EmbedError> {
        let EmbeddingEndpoint { url, model, key, dimensions, timeout, .. } = &self.config;
        let service = self.service.get_or_try_init(|| async { Service::new(self.ca_file.as_deref()) }).await?;
        // Read each time, so that a file that changes takes effect at once.
        let key = key.as_ref().map(read_secret).transpose()?;
        let mut request = json!({ "model": model, "input": texts, "encoding_format": "base64" });
        if let Some(dimensions) = dimensions {
            request["dimensions"] = json!(dimensions);
        }
        let limit = texts.len() * MAX_VECTOR_BYTES;
        let (status, body) = service.post(url, key.as_ref(), request.to_string().into(), *timeout, limit).await?;
        let remedy = match status {
            200 => return self.read(&body, texts.len()).map(Answer::Vectors).map_err(EmbedError::Endpoint),
            _ if REJECTIONS.contains(&status) => return Ok(Answer::Rejected(status, complaint(&body, key.as_ref()))),
            300..=399 => "redirects are not followed, so put the final address in `url`",
            401 | 403 if key.is_none() => "name its key with `key_env`",
            401 | 403 => "check the key, and that it may use this model",
            404 | 405 => "check `model`, and that `url` is the API's base, which often ends in /v1",
            429 => "check the account's quota",
            _ => "its own log may say why",
        };
        Err(EmbedError::Endpoint(format!("answered with status {status}; {remedy}")))
    }

    fn read(&self, body: &[u8], count: usize) -> Result<Vec<Vec<f32>>, String> {
        let vectors = in_order(body, count)
            .ok_or("did not answer with one vector for each text; check that `url` serves OpenAI's embeddings API")?;
        let expected = *self.dimensions.get_or_init(|| vectors[0].len());
        match vectors.iter().find(|vector| vector.len() != expected) {
            Some(odd) => Err(format!(
                "answered with {} dimensions where {expected} were expected; check `model` and `dimensions`",
                odd.len()
            )),
            None => Ok(vectors),
        }
    }
}

/// The answer's vectors, by their `index`.
fn in_order(body: &[u8], count: usize) -> Option<Vec<Vec<f32>>> {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        data: Vec<Entry<'a>>,
    }
    #[derive(Deserialize)]
    struct Entry<'a> {
        index: Option<usize>,
        #[serde(borrow)]
        embedding: &'a RawValue,
    }

    let mut vectors = vec![None; count];
    for (position, entry) in serde_json::from_slice::<List<'_>>(body).ok()?.data.into_iter().enumerate() {
        if vectors.get_mut(entry.index.unwrap_or(position))?.replace(decode(entry.embedding.get())?).is_some() {
            return None;
        }
    }
    vectors.into_iter().collect()
}

/// Some servers answer with numbers, whichever encoding was asked for.
fn decode(json: &str) -> Option<Vec<f32>> {
    let vector = if json.starts_with('"') {
        let bytes = BASE64_STANDARD.decode(serde_json::from_str::<String>(json).ok()?).ok()?;
        let (values, []) = bytes.as_chunks() else { return None };
        values.iter().copied().map(f32::from_le_bytes).collect()
    } else {
        serde_json::from_str::<Vec<f32>>(json).ok()?
    };
    (1..=MAX_DIMENSIONS as usize).contains(&vector.len()).then_some(vector)
}

/// The server's message in brackets, or nothing if it holds any stretch of the key.
fn complaint(body: &[u8], key: Option<&SecretString>) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = ["/error/message", "/error", "/message"].iter().find_map(|place| json.pointer(place)?.as_str());
    let words: String = message.unwrap_or_default().chars().filter(|c| !c.is_control()).take(300).collect();
    let quotes_key = key.map(|key| key.expose_secret().as_bytes()).is_some_and(|key| {
        key.windows(key.len().min(4)).any(|stretch| words.as_bytes().windows(stretch.len()).any(|it| it == stretch))
    });
    if words.is_empty() || quotes_key { String::new() } else { format!(" ({words})") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_needs_exactly_one_vector_for_each_text() {
        let read = |data: Value| in_order(json!({ "data": data }).to_string().as_bytes(), 2);
        let entry = |index: Value, embedding: Value| json!({ "index": index, "embedding": embedding });
        let (one, two) = (|index| entry(json!(index), json!([1])), entry(json!(1), json!("AAAAQA==")));
        assert_eq!(read(json!([two, one(0)])), Some(vec![vec![1.0], vec![2.0]]));
        assert_eq!(read(json!([{ "embedding": [1] }, two])), Some(vec![vec![1.0], vec![2.0]]));
        for wrong in [
            json!([one(0)]),
            json!([one(0), one(0), two]),
            json!([one(0), one(2)]),
            json!([two, entry(json!(0), json!([]))]),
            json!([two, entry(json!(0), json!("AAAAQAA="))]),
            json!([two, entry(json!(0), json!([null]))]),
        ] {
            assert_eq!(read(wrong.clone()), None, "{wrong}");
        }
    }

    #[test]
    fn a_complaint_that_quotes_part_of_the_key_is_dropped() {
        let key = SecretString::from("sk-0123456789");
        let say = |message| complaint(json!({ "error": { "message": message } }).to_string().as_bytes(), Some(&key));
        assert_eq!(say("No such\u{1b} model"), " (No such model)");
        assert_eq!(say("Bad key: ****6789"), "");
    }
}
