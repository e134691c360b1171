//! What the connector may ask, how much it asks, and its recordings.

use std::{env, fs, path::Path};

use jiff::SignedDuration;
use serde_json::json;
use tidegate_model::{
    config::Draft,
    contract::Request,
    manifest::{Manifest, Policy, Revealed},
};
use tidegate_sim::{
    Kind,
    organisation::Organisation,
    salesforce::{Org, acme::PUBLIC_ORIGIN},
};

use super::{Crm, config};
use crate::harness::{Mirror, count};

#[test]
fn the_routes_refuse_every_get_that_writes() {
    let manifest = Manifest::parse(include_str!("../../../guests/salesforce/manifest.toml")).unwrap();
    let config = Draft::parse(&config(&Org::start(), &["Account"], ""), Path::new(".")).finish().unwrap();
    let connection = &config.connections[0];
    let policy = Policy::new(&manifest, &manifest.bases(connection).unwrap(), &connection.scope);
    let grants = |url: &str| {
        let url = if url.starts_with('/') { url.to_owned() } else { format!("/services/data/v62.0/{url}") };
        let request = Request { endpoint: "instance".into(), url, headers: Vec::new(), subject: None, reuse: false };
        policy.grant(&request, &Revealed::default()).is_ok()
    };
    assert!(grants("query?q=SELECT+Id,ForReview__c+FROM+Account+LIMIT+1"));

    let clauses = [
        "+FOR+VIEW",
        "+for+reference",
        "+FOR++UPDATE",
        "+UPDATE+TRACKING",
        "+Update+ViewStat",
        "+LIMIT+1FOR+VIEW",
        "+FOR%0AVIEW",
        "+FOR%09VIEW",
        "+FOR%C2%A0VIEW",
        "+FOR/**/VIEW",
        "&_HttpMethod=DELETE",
        "&q=SELECT+1",
    ];
    for resource in ["query", "queryAll", "tooling/query", "query/0r8-2000"] {
        for clause in clauses {
            assert!(!grants(&format!("{resource}?q=SELECT+Id+FROM+Account{clause}")), "{resource} {clause}");
        }
    }
    for url in [
        "tooling/executeAnonymous/?anonymousBody=delete+a;",
        "tooling/runTestsAsynchronous?classids=01p",
        "sobjects/Account/001Ab00000XyZ12IAF?_HttpMethod=DELETE",
        "sobjects/Account/describe?_HttpMethod=PATCH",
        "query/../tooling/executeAnonymous",
        "/services/apexrest/anything",
        "/services/oauth2/revoke?token=x",
    ] {
        assert!(!grants(url), "{url}");
    }
}

#[test]
fn fifty_thousand_records_with_their_shares_take_at_most_100_requests_and_no_change_takes_5() {
    let org = Org::start();
    org.fill(50_000, 6);
    let mirror = Mirror::new(&config(&org, &["Account"], "access_interval_minutes = 600"));
    let first = mirror.sync();
    println!("The first sync made {} requests", first.requests);
    assert!(first.ingested == 50_000 && first.requests <= 100, "{first:?}");
    assert_eq!(mirror.seen_by(&Organisation::person(7).email).len(), 1000);

    org.wire.take_log();
    assert_eq!(mirror.sync().ingested, 0);
    let log = org.wire.take_log();
    assert_eq!(log.len() - count(&log, Kind::Token), 5, "{log:#?}");
}

#[test]
fn a_quota_that_others_have_used_up_costs_nobody_access() {
    let crm @ Crm { org, .. } = &Crm::new();
    org.share(&crm.add("Account", "a"), &crm.kai);
    let mirror = crm.synced(&["Account"], "");
    org.set_usage(1000, 1000);
    mirror.run(&["--full"]).ends_badly();
    assert_eq!(mirror.who_reads("Account/a.json"), ["kai"]);
    org.set_usage(0, 1000);
    mirror.assert_settled();
}

#[test]
fn a_run_stops_well_short_of_the_daily_quota_and_the_next_goes_on() {
    let crm @ Crm { org, .. } = &Crm::new();
    (0..60).for_each(|number| drop(crm.add("Account", &number.to_string())));
    org.set_batch_size(1);
    org.set_usage(750, 1000);
    let mirror = Mirror::new(&config(org, &["Account"], ""));
    let stopped = mirror.run(&[]).says("daily").ends_badly();
    assert!(stopped.requests <= 55, "{stopped:?}");

    org.set_usage(0, 1000);
    assert_eq!(stopped.ingested + mirror.sync().ingested, 60);
    mirror.assert_settled();
}

/// With `SALESFORCE_FIXTURES` set to a folder, the cassettes and their golden files are written there.
#[test]
fn a_fresh_recording_passes_the_connector_test() {
    let crm @ Crm { org, .. } = &Crm::new();
    let [fjord, alder] = ["Fjord Water", "Alder Brewing"].map(|name| crm.add("Account", name));
    let share = org.share(&fjord, &crm.omar);
    org.insert("Contact", json!({ "Name": "Liv Dahl", "AccountId": fjord, "Birthdate": "1980-02-29" }));
    org.link(&org.put_file("Offer", "txt", "Forty pumps"), &fjord);
    org.advance(SignedDuration::from_hours(1));
    let mirror = Mirror::new(&config(org, &["Account", "Contact", "ContentDocument"], "access_interval_minutes = 0"));
    let folder = env::var_os("SALESFORCE_FIXTURES").map_or(mirror.file(""), Into::into);
    let record = |name: &str| {
        mirror.run(&["--record", name]).ends("ok");
        let cassette = fs::read_to_string(mirror.file(name)).unwrap().replace(&org.origin, PUBLIC_ORIGIN);
        fs::write(folder.join(name), cassette).unwrap();
        folder.join(name).to_str().unwrap().to_owned()
    };
    let first = record("1-first.har");
    org.update(&fjord, json!({ "Industry": "Utilities" }));
    org.delete(&alder);
    org.delete(&share);
    let second = record("2-changes.har");
    mirror.command(&["connector", "test", "salesforce", "--cassette", &first, &second, "--update"]).exits(0);
}
