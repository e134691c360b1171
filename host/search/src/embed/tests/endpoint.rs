use std::fs;

use tempfile::TempDir;
use tidegate_model::config::Draft;
use tidegate_sim::{
    Effect, Fault, Kind, SECRET_MARK,
    openai::{self, ADA, LARGE, OpenAi, SMALL},
};

use super::*;

struct Fixture {
    api: OpenAi,
    folder: TempDir,
}

impl Fixture {
    fn new() -> Fixture {
        let fixture = Fixture { api: OpenAi::start(), folder: TempDir::new().unwrap() };
        fixture.set_key(&format!("\u{feff}{}\r\n", openai::key()));
        fixture
    }

    fn set_key(&self, key: &str) {
        fs::write(self.folder.path().join(openai::KEY_VARIABLE), key).unwrap();
    }

    fn embedder(&self, model: &str, keys: &str) -> Embedder {
        let text = self.api.config(model).replace("key_env", "key_file") + keys;
        let config = Draft::parse(&text, self.folder.path()).finish().unwrap();
        Embedder::new(&config.search.embeddings.unwrap(), None, self.folder.path())
    }

    fn embed(&self, model: &str, keys: &str, passages: &[&str]) -> Result<Vectors, EmbedError> {
        run(self.embedder(model, keys).embed_passages(&texts(passages)))
    }

    fn fail(&self, effect: Effect, times: usize) {
        self.api.wire.inject(Fault::new(Kind::Item, effect).times(times));
    }
}

fn is_vector_of(vector: &[f32], text: &str) -> bool {
    product(vector, &openai::vector(SMALL, text, vector.len())) > 0.9999
}

#[test]
fn passages_go_in_batches_and_come_back_in_their_order() {
    let (fixture, passages) = (Fixture::new(), ["a", "b", "c", "d", "e", "f", "g"]);
    let vectors = fixture.embed(SMALL, "batch_size = 3\ndimensions = 64", &passages).unwrap();
    let vectors = Vec::from_iter(vectors.into_iter().flatten());
    assert_eq!((vectors.len(), vectors[0].len(), fixture.api.wire.requests()), (7, 64, 3));
    assert!(vectors.iter().zip(passages).all(|(vector, text)| is_vector_of(vector, text)));
}

#[test]
fn queries_and_passages_take_their_own_prefixes() {
    let fixture = Fixture::new();
    let embedder = fixture.embedder(SMALL, "query_prefix = 'query: '\npassage_prefix = 'passage:'");
    run(async { (embedder.embed_query("a").await.unwrap(), embedder.embed_passages(&texts(&["b"])).await.unwrap()) });
    assert_eq!(fixture.api.take_embedded(), ["query: a", "passage: b"]);
}

#[test]
fn whatever_changes_a_passages_vector_changes_the_id() {
    let fixture = Fixture::new();
    let id = |model, keys| run(fixture.embedder(model, keys).prepare()).unwrap();
    let elsewhere = run(Fixture::new().embedder(SMALL, "").prepare()).unwrap();
    let ids = [id(SMALL, ""), id(LARGE, ""), id(SMALL, "dimensions = 8"), id(SMALL, "passage_prefix = 'p'"), elsewhere];
    assert_eq!(std::collections::HashSet::from(ids).len(), ids.len());
    assert_eq!(id(SMALL, "batch_size = 1\nquery_prefix = 'q'"), ids[0]);
}

#[test]
fn a_refused_passage_fails_alone() {
    let long = "word ".repeat(7000);
    let passages = ["a", &long, "c", "", "e"];
    let vectors = Fixture::new().embed(SMALL, "", &passages).unwrap();
    let outcomes = vectors.iter().zip(passages).map(|(it, text)| it.as_ref().ok().map(|it| is_vector_of(it, text)));
    assert_eq!(Vec::from_iter(outcomes), [Some(true), None, Some(true), None, Some(true)]);
}

#[test]
fn an_endpoint_that_refuses_everything_blames_no_passage() {
    let fixture = Fixture::new();
    assert_says(fixture.embed(ADA, "dimensions = 8", &["a", "b"]).unwrap_err(), "does not support specifying dim");
    assert_says(fixture.embed("unknown", "", &["a"]).unwrap_err(), "check `model`");
    fixture.fail(Effect::Status(500), usize::MAX);
    assert_says(fixture.embed(SMALL, "", &["a"]).unwrap_err(), "status 500");
}

#[test]
fn a_passage_is_not_blamed_for_an_outage_that_ends() {
    let fixture = Fixture::new();
    fixture.fail(Effect::Status(500), 4);
    assert!(fixture.embed(SMALL, "", &["a"]).unwrap()[0].is_ok());
}

#[test]
fn throttling_and_broken_answers_are_ridden_out() {
    let fixture = Fixture::new();
    for effect in [Effect::Throttle(1), Effect::Status(503), Effect::Cut] {
        fixture.fail(effect, 1);
    }
    assert!(is_vector_of(fixture.embed(SMALL, "", &["a"]).unwrap()[0].as_ref().unwrap(), "a"));
    let log = fixture.api.wire.log();
    assert!(log.len() == 4 && log[1].at - log[0].at >= Duration::from_secs(1));
}

#[test]
fn a_wrong_key_is_not_repeated_and_a_new_one_counts_at_once() {
    let fixture = Fixture::new();
    let embedder = fixture.embedder(SMALL, "");
    run(async {
        fixture.set_key(&format!("old-{SECRET_MARK}"));
        assert_says(embedder.embed_query("a").await.unwrap_err(), "check the key");
        fixture.set_key(&openai::key());
        assert!(is_vector_of(&embedder.embed_query("a").await.unwrap().vector, "a"));
    });
}

#[test]
fn wrong_dimensions_are_an_error() {
    let fixture = Fixture::new();
    let embedder = fixture.embedder(SMALL, "");
    run(async {
        embedder.embed_query("a").await.unwrap();
        fixture.api.force_dimensions(12);
        assert_says(embedder.embed_query("a").await.unwrap_err(), "12 dimensions where 1536");
    });
    assert_says(fixture.embed(SMALL, "dimensions = 8", &["a"]).unwrap_err(), "12 dimensions where 8");
}

#[test]
fn a_query_does_not_wait_out_a_stalled_endpoint() {
    let fixture = Fixture::new();
    fixture.fail(Effect::Stall, usize::MAX);
    assert_says(run(fixture.embedder(SMALL, "").embed_query("a")).unwrap_err(), "within 10 seconds");
}
