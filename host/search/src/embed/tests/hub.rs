use std::fs;

use serde_json::json;
use tempfile::TempDir;
use tidegate_sim::{
    Effect, Fault, Kind,
    hub::{Hub, MODEL, token},
};

use super::{
    super::{
        card::{CARD_FILES, Files, TOKENIZER, WEIGHTS},
        hub::Repository,
        local::read_files,
    },
    local::{edit, real_folder},
    *,
};

fn files() -> Files {
    let mut files = read_files(real_folder(), CARD_FILES).unwrap();
    files.remove("config_sentence_transformers.json");
    files.extend([(TOKENIZER, b"some tokens".to_vec()), (WEIGHTS, b"some weights".to_vec())]);
    files
}

fn repository(hub: &Hub, cache: &TempDir) -> Repository {
    let repository = Repository::from_environment(MODEL, None, cache.path());
    Repository { hub: format!("{}/", hub.origin), token: Some(token().into()), ..repository }
}

fn downloaded(repository: &Repository) -> Option<Files> {
    read_files(&repository.folder, CARD_FILES.into_iter().chain([TOKENIZER, WEIGHTS])).ok()
}

fn requests_for_weights(hub: &Hub) -> usize {
    hub.wire.log().iter().filter(|it| it.kind == Kind::Download && it.subject == WEIGHTS).count()
}

#[test]
fn two_at_once_download_once_and_the_token_stays_with_the_hub() {
    let (hub, cache) = (Hub::start(files(), "127.0.0.1"), TempDir::new().unwrap());
    let [first, second] = [(); 2].map(|()| repository(&hub, &cache));
    run(async { tokio::try_join!(first.download(), second.download()) }).unwrap();
    assert_eq!((downloaded(&first), requests_for_weights(&hub)), (Some(files()), 2), "a redirect, then the file");
    let tokenless = Vec::from_iter(hub.wire.log().into_iter().filter(|it| !it.has_authorization).map(|it| it.target));
    assert_eq!(tokenless, ["/model.safetensors"]);
}

#[test]
fn a_damaged_or_interrupted_download_is_never_used() {
    let (hub, cache) = (Hub::start(files(), "127.0.0.1"), TempDir::new().unwrap());
    let repository = repository(&hub, &cache);
    let changed = || Effect::Replace(vec![("some".into(), "evil".into())]);
    for (file, effect, message) in
        [(TOKENIZER, changed(), "checksum"), (WEIGHTS, changed(), "checksum"), (WEIGHTS, Effect::Cut, "broke off")]
    {
        hub.wire.inject(Fault::new(Kind::Download, effect).about(file));
        assert_says(run(repository.download()).unwrap_err(), message);
        assert_eq!(downloaded(&repository), None);
        hub.wire.heal();
    }
    fs::write(repository.folder.with_file_name(".encoder.partial/config_sentence_transformers.json"), "stale").unwrap();
    run(repository.download()).unwrap();
    assert_eq!(downloaded(&repository), Some(files()));
}

#[test]
fn a_redirect_to_another_host_must_be_to_a_public_one() {
    let (hub, cache) = (Hub::start(files(), "localhost"), TempDir::new().unwrap());
    assert_says(run(repository(&hub, &cache).download()).unwrap_err(), "cannot download");
    assert_eq!(requests_for_weights(&hub), 1);
}

#[test]
fn a_model_that_cannot_be_run_is_refused_before_its_weights_are_fetched() {
    let (mut other, mut pickled) = (files(), files());
    edit(&mut other, "config.json", json!({ "model_type": "mpnet" }));
    pickled.remove(WEIGHTS);
    for (files, message) in [(other, "architecture is \"mpnet\""), (pickled, "has no model.safetensors")] {
        let (hub, cache) = (Hub::start(files, "127.0.0.1"), TempDir::new().unwrap());
        assert_says(run(repository(&hub, &cache).download()).unwrap_err(), message);
        assert_eq!(requests_for_weights(&hub), 0);
    }
}

#[test]
fn a_private_model_asks_for_a_token_and_a_query_starts_no_download() {
    let (hub, cache) = (Hub::start(files(), "127.0.0.1"), TempDir::new().unwrap());
    let local = Local::named(Repository { token: None, ..repository(&hub, &cache) }, Prompts::default());
    let embedder = Embedder(Backend::Local(local));
    assert_says(run(embedder.embed_query("a")).unwrap_err(), "not downloaded yet");
    assert_eq!(hub.wire.requests(), 0);
    assert_says(run(embedder.prepare()).unwrap_err(), "set HF_TOKEN");
}
