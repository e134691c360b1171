//! Whose mailbox an address names, and who reads it.

use serde_json::Value;
use tidegate_sim::graph::{Closure, Mail, User};

use super::{Office, deliver, path, path_of};
use crate::harness::{Mirror, ida, mei, omar};

const NOTHING: [&str; 0] = [];

#[test]
fn only_the_owner_reads_a_mailbox_and_only_until_they_are_disabled() {
    let office = Office::new();
    office.ida.deliver("Inbox", Mail { cc: vec![mei()], ..Mail::new(&omar(), &ida(), "Offer", "") });
    let mirror = Mirror::synced(&(office.directory_config() + &office.config(&["IDA@Acme.example "], "")));
    assert_eq!(mirror.who_reads(&path("Inbox/Offer")), ["ida"]);
    let before = mirror.records();

    office.graph.directory().set_enabled(&ida(), false);
    mirror.run(&["--access"]).exits(0);
    assert_eq!(mirror.seen_by(&ida().email), NOTHING);
    assert_eq!(mirror.records(), before);
    mirror.assert_settled();
}

#[test]
fn whoever_takes_over_an_address_gets_none_of_its_old_mail() {
    let office = Office::new();
    let (directory, address) = (office.graph.directory(), ida().email);
    deliver(&office.ida, "Inbox", "Old");
    deliver(&office.graph.add_mailbox(&omar()), "Inbox", "New");
    let mirror = Mirror::synced(&(office.directory_config() + &office.config(&[&address], "")));

    for (user, address) in [(ida(), "berg@acme.example"), (omar(), &address)] {
        directory.set_principal_name(&user, address);
        directory.set_addresses(&user, &[address]);
    }
    mirror.run(&["--access"]).exits(0);
    assert_eq!(mirror.seen_by(&address), NOTHING);
    assert_eq!(mirror.seen_by("berg@acme.example"), [path("Inbox/Old")]);

    mirror.run(&[]).exits(0);
    assert_eq!(mirror.seen_by(&address), [path("Inbox/New")]);
    assert_eq!(mirror.seen_by("berg@acme.example"), NOTHING);
    mirror.assert_settled();
}

#[test]
fn a_delegate_reads_a_mailbox_while_the_operator_says_so() {
    let office = Office::new();
    deliver(&office.ida, "Inbox", "Offer");
    deliver(&office.graph.add_mailbox(&omar()), "Inbox", "Other");
    let config = |more| office.directory_config() + &office.config(&[&ida().email, &omar().email], more);
    let mirror = Mirror::synced(&config("settings.readers.'ida@acme.example' = ['mei@acme.example']"));
    assert_eq!(mirror.seen_by(&mei().email), [path("Inbox/Offer")]);

    mirror.configure(&config(""));
    mirror.run(&[]).exits(0);
    assert_eq!(mirror.changes(), [format!("access {}", path("Inbox/Offer"))]);
    assert_eq!(mirror.seen_by(&mei().email), NOTHING);
    mirror.assert_settled();
}

#[test]
fn a_mailbox_is_the_same_by_principal_name_address_or_object_id() {
    let office = Office::new();
    deliver(&office.ida, "Inbox", "Offer");
    let mirror = office.synced();
    let id = mirror.records().remove(0).id;

    office.graph.directory().set_addresses(&ida(), &["o'berg@acme.example"]);
    for entry in ["o'berg@acme.example", &ida().id] {
        mirror.configure(&office.config(&[entry], ""));
        assert_eq!(mirror.run(&["--full"]).ends("ok").ingested, 0);
        assert_eq!(mirror.record(&format!("{entry}/Inbox/Offer.eml")).id, id);
    }
    office.graph.directory().set_consent(false);
    mirror.assert_settled();
    mirror.configure(&office.config(&[&ida().email], ""));
    mirror.run(&["--full"]).says("User.ReadBasic.All");
}

#[test]
fn an_address_without_a_mailbox_is_reported_and_the_others_sync() {
    let office = Office::new();
    let mailboxes = [office.ida.clone(), office.graph.add_mailbox(&omar())];
    let mirror = Mirror::new("");
    for (number, missing) in [mei(), User::new("Nobody", "nobody@acme.example")].iter().enumerate() {
        mailboxes.iter().for_each(|mailbox| _ = deliver(mailbox, "Inbox", &number.to_string()));
        mirror.configure(&office.config(&[&ida().email, &missing.email, &omar().email], ""));
        office.requests();
        let outcome = mirror.run(&[]).says(&missing.email).says("no such mailbox");
        assert_eq!(outcome.lines::<Value>()[0]["errors"].as_array().unwrap().len(), 1);
        assert_eq!(outcome.ends("partial").ingested, 2);
    }
    let is_afresh = |target: &str| target.contains("messages/delta") && !target.contains("$deltatoken=");
    assert!(!office.requests().iter().any(|exchange| is_afresh(&exchange.target)), "the cursors have advanced");

    mailboxes.iter().for_each(|mailbox| mailbox.close(Some(Closure::Unlicensed)));
    assert_eq!(mirror.run(&[]).ends("failed").deleted, 0);

    mailboxes.iter().for_each(|mailbox| mailbox.close(None));
    mirror.configure(&office.config(&[&ida().email, &omar().email], ""));
    assert_eq!((mirror.sync().ingested, mirror.listed_paths().len()), (0, 4));
    mirror.assert_settled();
}

#[test]
fn a_mailbox_that_is_closed_to_the_app_is_withheld_and_a_full_one_only_waits() {
    let office = Office::new();
    deliver(&office.ida, "Inbox", "a");
    deliver(&office.graph.add_mailbox(&omar()), "Inbox", "b");
    let mirror = Mirror::synced(&office.config(&[&ida().email, &omar().email], ""));
    let both = [path("Inbox/a"), path_of(&omar(), "Inbox/b")];

    let cases =
        [(Closure::OutOfScope, "Mail.Read", 1), (Closure::Unlicensed, "licence", 1), (Closure::Full, "is full", 0)];
    for (closure, remedy, withheld) in cases {
        office.ida.close(Some(closure));
        mirror.run(&[]).says(remedy).ends("partial");
        assert_eq!(mirror.listed_paths(), both[withheld..]);
        office.ida.close(None);
        assert_eq!(mirror.sync().ingested, 0);
        assert_eq!(mirror.listed_paths(), both);
    }
    mirror.assert_settled();
}
