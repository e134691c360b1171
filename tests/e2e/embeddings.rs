//! Search by meaning, with the real local model and with a simulated endpoint.

use std::fs;

use serde_json::Value;
use tidegate_sim::{
    Effect, Fault, Kind,
    graph::{Mail, Permission, User},
    openai::{LARGE, OpenAi, SMALL},
    postgres::Database,
};

use crate::{
    exchange::Office,
    harness::{Mirror, Mode, Outcome, Tenant, assert_no_secret, ida, kai, omar},
};

const FILES: [(&str, &str); 3] = [
    ("a.txt", "Invoices are paid within thirty days."),
    ("b.txt", "The physician prescribed antibiotics."),
    ("c.txt", "Our trucks leave the depot at dawn."),
];

fn tenant() -> Tenant {
    let tenant = Tenant::new(Mode::PerItem, [""; 0]);
    FILES.iter().for_each(|(name, text)| tenant.documents.put(name, *text));
    tenant
}

#[track_caller]
fn search(mirror: &Mirror, query: &str, who: &User) -> Outcome {
    mirror.command(&["search", query, "--as", &format!("aad_oid:{}", who.id), "--json"]).exits(0)
}

/// The files' names, best first.
fn names(outcome: Outcome) -> Vec<String> {
    outcome.lines::<Value>().iter().map(|hit| hit["path"].as_str().unwrap().replace("Documents/", "")).collect()
}

fn embedded(api: &OpenAi, query: &str) -> Vec<String> {
    let mut passages = Vec::from_iter(api.take_embedded().into_iter().filter(|text| text != query));
    passages.sort();
    passages
}

#[test]
fn the_local_model_finds_a_passage_that_shares_no_word_with_the_query() {
    let (tenant, query) = (tenant(), "doctor gave medicine");
    tenant.documents.share("b.txt", [Permission::read(&ida())]);
    let mut mirror = tenant.synced("");
    assert_eq!(names(search(&mirror, query, &ida())), [""; 0]);

    // The first run downloads the model, as this machine reaches the hub.
    for name in ["HF_ENDPOINT", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"] {
        mirror.env.extend(std::env::var(name).map(|value| (name, value)));
    }
    mirror.configure(&tenant.config("[search.embeddings]\nmodel = 'sentence-transformers/all-MiniLM-L6-v2'"));
    let found = search(&mirror, query, &ida());
    assert!(!found.mentions("warning"), "{found:#?}");
    assert_eq!(names(found)[0], "b.txt");
    let others = names(search(&mirror, "lorry departure time", &omar()));
    assert!(others[0] == "c.txt" && !others.contains(&"b.txt".to_owned()), "{others:?}");
}

#[test]
fn a_rename_a_permission_change_a_copy_and_a_rebuild_embed_nothing() {
    let (tenant, api) = (tenant(), OpenAi::start());
    let mirror = tenant.synced(&api.config(SMALL));
    assert_eq!(api.wire.requests(), 0, "a sync does not embed");
    assert_eq!(names(search(&mirror, "depot", &omar()))[0], "c.txt");
    assert_eq!(embedded(&api, "depot"), [0, 2, 1].map(|file| FILES[file].1));

    tenant.documents.rename("a.txt", "moved/terms.txt");
    tenant.documents.share("c.txt", [Permission::read(&ida())]);
    tenant.documents.put("copy.txt", FILES[1].1);
    mirror.run(&["--full"]).exits(0);
    let mut found = names(search(&mirror, "depot", &omar()));
    found.sort();
    assert_eq!(found, ["b.txt", "copy.txt", "moved/terms.txt"]);
    mirror.command(&["store", "reindex"]).exits(0);
    assert_eq!(names(search(&mirror, "depot", &ida())).len(), 4);
    assert_eq!(embedded(&api, "depot"), [""; 0]);
    assert_no_secret(&mirror.file(".tidegate"));
}

#[test]
fn a_repeated_attachment_is_embedded_once() {
    let (office, api, plan) = (Office::new(), OpenAi::start(), "The foundry closes in March.");
    let mail = |to: &User, subject| Mail::new(&kai(), to, subject, subject).with_file("plan.txt", plan.into());
    let omars = office.graph.add_mailbox(&omar());
    office.ida.deliver("Inbox", mail(&ida(), "First"));
    office.ida.deliver("Inbox", mail(&ida(), "Second"));
    let mirror = Mirror::synced(&office.config(&[&ida().email, &omar().email], &api.config(SMALL)));
    search(&mirror, "foundry", &ida());
    omars.deliver("Inbox", mail(&omar(), "Third"));
    mirror.sync();

    let hits = search(&mirror, "foundry", &omar()).lines::<Value>();
    assert!(hits[0]["text"] == plan && hits.iter().all(|hit| hit["path"].as_str().unwrap().starts_with("omar@")));
    assert_eq!(api.take_embedded().iter().filter(|text| text.contains(plan)).count(), 1);
}

#[test]
fn another_model_embeds_again_and_never_meets_the_old_vectors() {
    let (tenant, api) = (tenant(), OpenAi::start());
    let config = |model| format!("{}dimensions = 64", api.config(model));
    let mirror = tenant.synced(&config(SMALL));
    search(&mirror, "depot", &ida());
    assert_eq!(embedded(&api, "depot").len(), 3);

    // The new model takes the query, but has yet to embed a passage.
    mirror.configure(&tenant.config(&config(LARGE)));
    api.wire.inject(Fault::new(Kind::Item, Effect::Status(403)).times(1));
    assert_eq!(names(search(&mirror, "depot", &ida()).says("status 403")), ["c.txt"]);
    assert_eq!(api.take_embedded(), ["depot"]);

    assert_eq!(names(search(&mirror, "depot", &ida())).len(), 3);
    assert_eq!(embedded(&api, "depot").len(), 3);
    let folders = |path| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    assert_eq!(folders(mirror.file(".tidegate/search/vectors")).flat_map(folders).count(), 1, "one model is left");
}

#[test]
fn words_are_found_while_the_endpoint_is_down_or_refuses_a_passage() {
    let (tenant, api) = (tenant(), OpenAi::start());
    let mirror = tenant.synced(&api.config(SMALL));
    api.wire.inject(Fault::new(Kind::Item, Effect::Status(502)));
    assert_eq!(names(search(&mirror, "depot", &ida()).says("status 502")), ["c.txt"]);

    api.wire.heal();
    api.refuse_texts_with("trucks");
    assert_eq!(names(search(&mirror, "depot", &ida())).len(), 3);
    assert_eq!(embedded(&api, "depot").into_iter().filter(|text| text.ends_with('.')).count(), 2);
}

#[test]
fn pgvector_serves_a_search_and_erase_reaches_it() {
    let (tenant, api, database) = (tenant(), OpenAi::start(), Database::create());
    tenant.documents.share("a.txt", [Permission::read(&ida())]);
    let mut mirror = tenant.synced(&format!("{}[search.pgvector]\nurl_env = 'DATABASE_URL'", api.config(SMALL)));
    assert_eq!(names(search(&mirror, "depot", &omar()).says("DATABASE_URL is not set")), ["c.txt"]);

    mirror.env.insert("DATABASE_URL", database.url());
    assert_eq!(names(search(&mirror, "depot", &omar())), ["c.txt", "b.txt"]);
    let count = || {
        database.query(&format!("SELECT count(*) FROM {}", database.query("SELECT relname FROM pg_stat_user_tables")))
    };
    assert_eq!(count(), "3");
    fs::remove_dir_all(mirror.file(".tidegate/search")).unwrap();
    search(&mirror, "depot", &omar());
    mirror.command(&["store", "erase", &mirror.record("Documents/b.txt").id]).exits(0);
    assert_eq!(database.query("SELECT count(*) FROM pg_stat_user_tables"), "1");
    assert_eq!((count(), names(search(&mirror, "depot", &omar()))), ("2".to_owned(), vec!["c.txt".to_owned()]));
    assert_no_secret(&mirror.file(".tidegate"));
}
