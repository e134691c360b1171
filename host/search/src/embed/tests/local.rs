use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{
    super::{
        bert::Bert,
        card::{CARD_FILES, Card, Files, TOKENIZER, WEIGHTS},
        hub::Repository,
        local::read_files,
    },
    *,
};

const POOLING: &str = "1_Pooling/config.json";
const USAGE: &str = "config_sentence_transformers.json";
const SENTENCE: &str = "He drove to the stadium.";

/// In the user's cache, where the first run downloads it.
pub(super) fn real_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let cache = dirs::cache_dir().unwrap().join("tidegate");
        let repository = Repository::from_environment("sentence-transformers/all-MiniLM-L6-v2", None, &cache);
        run(repository.download()).unwrap();
        repository.folder
    });
    &FOLDER
}

/// Sets some keys of a JSON file, or replaces a list.
pub(super) fn edit(files: &mut Files, name: &'static str, changes: Value) {
    let mut json: Value = serde_json::from_slice(&files[name]).unwrap();
    match changes {
        Value::Object(changes) => json.as_object_mut().unwrap().extend(changes),
        list => json = list,
    }
    files.insert(name, format!("\u{feff}{json}\r\n").into_bytes());
}

fn modules(names: &[&str]) -> (&'static str, Value) {
    let module = |name| json!({ "type": format!("sentence_transformers.models.{name}") });
    ("modules.json", names.iter().map(module).collect())
}

fn real_files() -> Files {
    read_files(real_folder(), CARD_FILES.into_iter().chain([TOKENIZER, WEIGHTS])).unwrap()
}

#[test]
fn similarities_are_those_that_sentence_transformers_publishes() {
    let embedder = Embedder(Backend::Local(Local::in_folder(real_folder(), Prompts::default())));
    let passages = texts(&[SENTENCE, "It's so sunny outside!", "The weather is lovely today."]);
    let vectors = Vec::from_iter(run(embedder.embed_passages(&passages)).unwrap().into_iter().flatten());
    for (a, b, expected) in [(2, 1, 0.6660), (2, 0, 0.1046), (1, 0, 0.1411)] {
        assert!((product(&vectors[a], &vectors[b]) - expected).abs() < 1e-4, "{a} {b}");
    }
    let alone = run(embedder.embed_query(SENTENCE)).unwrap().vector;
    assert!(product(&alone, &vectors[0]) > 0.99999, "padding changes nothing");
}

/// The expected values come from a forward pass in NumPy, in double precision.
#[test]
fn the_models_own_settings_are_honoured() {
    let prompts = || (USAGE, json!({ "prompts": { "query": "find: ", "document": "text: " } }));
    let pooling = |mode: &str| (POOLING, json!({ "pooling_mode_mean_tokens": false, mode: true }));
    let dot = (USAGE, json!({ "similarity_fn_name": "dot" }));
    let (mut files, mut ids) = (real_files(), std::collections::HashSet::new());
    for (edits, role, expected) in [
        (vec![], Role::Passage, [0.13650, 0.08227, -0.02526]),
        (vec![pooling("pooling_mode_cls_token")], Role::Passage, [0.07579, -0.01534, 0.00919]),
        (vec![pooling("pooling_mode_max_tokens")], Role::Passage, [0.12189, 0.06997, 0.03237]),
        (vec![modules(&["Transformer", "Pooling"]), dot], Role::Passage, [0.74870, 0.45126, -0.13856]),
        (
            vec![("sentence_bert_config.json", json!({ "max_seq_length": 4 }))],
            Role::Passage,
            [0.09036, 0.08544, 0.00335],
        ),
        (vec![prompts()], Role::Query, [0.09160, 0.09464, 0.01118]),
        (vec![prompts(), (POOLING, json!({ "include_prompt": false }))], Role::Passage, [0.11499, 0.09757, -0.02693]),
    ] {
        files.extend(read_files(real_folder(), CARD_FILES).unwrap());
        edits.iter().for_each(|(name, changes)| edit(&mut files, name, changes.clone()));
        let model = Bert::load(&files, Prompts::default()).unwrap();
        let vector = model.embed(&texts(&[SENTENCE]), role).unwrap().remove(0).unwrap();
        assert!(vector.iter().zip(expected).all(|(a, b)| (a - b).abs() < 5e-5), "{edits:?}: {:?}", &vector[..3]);
        assert!(ids.insert(model.id));
    }
}

#[test]
fn what_cannot_be_run_is_named() {
    for ((name, changes), message) in [
        (("config.json", json!({ "model_type": "xlm-roberta" })), "architecture is \"xlm-roberta\""),
        (("config.json", json!({ "auto_map": {} })), "code of its own"),
        (("config.json", json!({ "position_embedding_type": "alibi" })), "not that of a plain BERT"),
        (modules(&["Transformer", "Pooling", "Dense"]), "Dense"),
        ((POOLING, json!({ "pooling_mode_max_tokens": true })), "pools by"),
    ] {
        let mut files = read_files(real_folder(), CARD_FILES).unwrap();
        edit(&mut files, name, changes);
        assert_says(Card::read(&files).unwrap_err(), message);
    }
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let mut files = read_files(real_folder(), CARD_FILES.into_iter().chain([TOKENIZER])).unwrap();
    let problem = |files: &Files| Bert::load(files, Prompts::default()).err().unwrap();
    assert_says(problem(&files), "has no model.safetensors");
    files.insert(WEIGHTS, b"version https://git-lfs.github.com/spec/v1\n".to_vec());
    assert_says(problem(&files), "git lfs pull");
    files.insert(WEIGHTS, vec![1; 100]);
    assert_says(problem(&files), "model.safetensors cannot be read");
    assert_says(read_files(&real_folder().join("absent"), CARD_FILES).unwrap_err(), "no such folder");
}
