//! OpenAI's `POST /v1/embeddings`.
//!
//! A vector is the sum of one fixed direction for each word, so texts that share words are near. Each model has other
//! directions. Entries come in reverse order, which `index` allows. A token is four bytes.

use std::sync::{Arc, Mutex};

use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    http::{
        StatusCode,
        header::{AUTHORIZATION, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    Kind, SECRET_MARK, Wire,
    wire::{Call, Listener, Server, Service},
};

pub const KEY_VARIABLE: &str = "SIM_OPENAI_KEY";
pub const SMALL: &str = "text-embedding-3-small";
pub const LARGE: &str = "text-embedding-3-large";
/// Takes no `dimensions`.
pub const ADA: &str = "text-embedding-ada-002";

const FIELDS: [&str; 5] = ["input", "model", "dimensions", "encoding_format", "user"];
const MAX_INPUTS: usize = 2048;
const MAX_INPUT_TOKENS: usize = 8192;
const MAX_REQUEST_TOKENS: usize = 300_000;

pub fn key() -> String {
    format!("sk-{SECRET_MARK}-embeddings")
}

/// Every request is a [`Kind::Item`].
pub struct OpenAi {
    pub wire: Wire,
    origin: String,
    state: Arc<Mutex<State>>,
    _server: Server,
}

#[derive(Default)]
struct State {
    embedded: Vec<String>,
    forced_dimensions: Option<usize>,
    refused_word: Option<&'static str>,
}

impl OpenAi {
    pub fn start() -> OpenAi {
        let (listener, wire, state) = (Listener::bind(), Wire::default(), Arc::<Mutex<State>>::default());
        let origin = listener.origin();
        OpenAi { _server: listener.serve(&wire, Api(state.clone())), wire, origin, state }
    }

    /// The `[search.embeddings]` table, to which more keys can be appended.
    pub fn config(&self, model: &str) -> String {
        format!(
            "[search.embeddings]\nurl = \"{}/v1\"\nmodel = \"{model}\"\nkey_env = \"{KEY_VARIABLE}\"\n",
            self.origin
        )
    }

    /// Every text that was given a vector since the last call.
    pub fn take_embedded(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().embedded)
    }

    /// As if every text with this word were too long.
    pub fn refuse_texts_with(&self, word: &'static str) {
        self.state.lock().unwrap().refused_word = Some(word);
    }

    /// As a compatible server does that ignores `dimensions`, or whose model was swapped.
    pub fn force_dimensions(&self, dimensions: usize) {
        self.state.lock().unwrap().forced_dimensions = Some(dimensions);
    }
}

/// Of length one.
pub fn vector(model: &str, text: &str, dimensions: usize) -> Vec<f32> {
    let (mut sum, mut direction) = (vec![0.0; dimensions], vec![0; dimensions]);
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    for word in words.chain([""]) {
        blake3::Hasher::new().update(model.as_bytes()).update(word.as_bytes()).finalize_xof().fill(&mut direction);
        sum.iter_mut().zip(&direction).for_each(|(sum, &byte)| *sum += f32::from(byte) - 127.5);
    }
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
    sum.into_iter().map(|value| value / length).collect()
}

struct Api(Arc<Mutex<State>>);

impl Service for Api {
    fn classify(&self, _: &Request) -> Call {
        Call { kind: Kind::Item, subject: String::new(), cost: 1 }
    }

    async fn answer(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if head.method != "POST" || head.uri.path() != "/v1/embeddings" {
            return error(404, &format!("Invalid URL ({} {})", head.method, head.uri.path()));
        }
        match header(AUTHORIZATION).strip_prefix("Bearer ") {
            None => return error(401, "You didn't provide an API key."),
            Some(given) if given != key() => return error(401, &format!("Incorrect API key provided: {given}.")),
            Some(_) => {}
        }
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let json = serde_json::from_slice(&body).ok().filter(|_| header(CONTENT_TYPE).starts_with("application/json"));
        match self.embed(&json.unwrap_or_default()) {
            Ok(answer) => Json(answer).into_response(),
            Err((status, message)) => error(status, &message),
        }
    }

    fn refusal(&self, status: u16) -> Response {
        error(status, if status == 429 { "Rate limit reached." } else { "The request could not be processed." })
    }
}

impl Api {
    fn embed(&self, request: &Value) -> Result<Value, (u16, String)> {
        let invalid = |message: &str| (400, message.to_owned());
        let fields = request.as_object().ok_or_else(|| invalid("We could not parse the JSON body of your request."))?;
        if let Some(field) = fields.keys().find(|field| !FIELDS.contains(&field.as_str())) {
            return Err(invalid(&format!("Unrecognized request argument supplied: {field}")));
        }
        let model = request["model"].as_str().ok_or_else(|| invalid("You must provide a model parameter."))?;
        let most = match model {
            SMALL | ADA => 1536,
            LARGE => 3072,
            _ => return Err((404, format!("The model `{model}` does not exist or you do not have access to it."))),
        };
        let dimensions = match fields.get("dimensions").map(Value::as_u64) {
            None => most,
            Some(_) if model == ADA => return Err(invalid("This model does not support specifying dimensions.")),
            Some(count) => {
                count.filter(|it| (1..=most).contains(it)).ok_or_else(|| invalid("Invalid 'dimensions'."))?
            }
        };
        let is_base64 = match fields.get("encoding_format").map_or(Some("float"), Value::as_str) {
            Some(format @ ("float" | "base64")) => format == "base64",
            _ => return Err(invalid("Invalid 'encoding_format'.")),
        };
        let inputs = request["input"].as_array().map_or(std::slice::from_ref(&request["input"]), Vec::as_slice);
        let texts: Option<Vec<&str>> = inputs.iter().map(|it| it.as_str().filter(|text| !text.is_empty())).collect();
        let texts =
            texts.filter(|it| (1..=MAX_INPUTS).contains(&it.len())).ok_or_else(|| invalid("'$.input' is invalid."))?;
        let tokens = texts.iter().map(|text| text.len().div_ceil(4));
        let total: usize = tokens.clone().sum();
        let is_refused = |word| texts.iter().any(|text| text.contains(word));
        if self.0.lock().unwrap().refused_word.is_some_and(is_refused)
            || tokens.max() > Some(MAX_INPUT_TOKENS)
            || total > MAX_REQUEST_TOKENS
        {
            return Err(invalid("The input is over this model's maximum context length."));
        }

        let dimensions = {
            let mut state = self.0.lock().unwrap();
            state.embedded.extend(texts.iter().map(|&text| text.to_owned()));
            state.forced_dimensions.unwrap_or(dimensions as usize)
        };
        let data = Value::from_iter(texts.iter().enumerate().rev().map(|(index, text)| {
            let vector = vector(model, text, dimensions);
            let bytes = || Vec::from_iter(vector.iter().flat_map(|value| value.to_le_bytes()));
            let embedding = if is_base64 { json!(BASE64_STANDARD.encode(bytes())) } else { json!(vector) };
            json!({ "object": "embedding", "index": index, "embedding": embedding })
        }));
        let usage = json!({ "prompt_tokens": total, "total_tokens": total });
        Ok(json!({ "object": "list", "data": data, "model": model, "usage": usage }))
    }
}

fn error(status: u16, message: &str) -> Response {
    let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
    let body = json!({ "error": { "message": message, "type": kind, "param": null, "code": null } });
    (StatusCode::from_u16(status).expect("a status"), Json(body)).into_response()
}
