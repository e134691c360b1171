//! Who may read a mirrored file.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tidegate_sim::{
    Effect, Fault, Kind,
    graph::{Grantee, LinkScope, Permission, Quirks, Role},
};

use crate::harness::{Mirror, Mode, Record, Tenant, count, ida, mei, numbered, omar};

/// The record of a file that has just these permissions, on pages of two.
fn mirrored(permissions: impl IntoIterator<Item = Permission>) -> Record {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    tenant.graph.set_quirks(Quirks { page_size: Some(2), ..Quirks::default() });
    tenant.documents.share("a.txt", permissions);
    let mirror = tenant.synced("");
    mirror.assert_settled();
    mirror.record("Documents/a.txt")
}

#[test]
fn a_link_is_not_a_grant() {
    let links = [LinkScope::Organization, LinkScope::Anonymous, LinkScope::ExistingAccess].map(Permission::link);
    let record = mirrored(links.into_iter().chain([Permission::read(&ida())]));
    assert_eq!(record.grants(), [[format!("aad_oid:{}", ida().id)]]);
    assert_eq!(record.source_meta["acl"], json!([{ "kind": "aad_oid", "value": ida().id }]));
}

#[test]
fn a_link_for_named_people_admits_them_until_it_expires() {
    let link = |user, days: Option<i64>| Permission::Link {
        scope: LinkScope::Users(vec![user]),
        expires: days.map(|days| Timestamp::now() + SignedDuration::from_hours(24 * days)),
    };
    assert_eq!(mirrored([link(ida(), None), link(mei(), Some(1)), link(omar(), Some(-1))]).readers(), ["ida", "mei"]);
}

#[test]
fn what_gives_no_right_to_read_admits_nobody() {
    let record = mirrored([
        Permission::Direct((&ida()).into(), Role::RestrictedView),
        Permission::Direct((&mei()).into(), Role::Custom),
        Permission::Invitation(omar().email),
        Permission::read(Grantee::Claim("c:0!.s|windows".to_owned())),
    ]);
    assert_eq!(record.grants().concat(), [""; 0]);
    assert_eq!(mirrored([]).readers(), [""; 0]);
}

#[test]
fn claims_are_told_apart_by_their_login_names() {
    let grantees = [
        Grantee::SecurityGroup("Auditors".to_owned()),
        Grantee::TeamOwners("Deals".to_owned()),
        Grantee::TeamMembers("Sales".to_owned()),
        Grantee::EveryoneExceptExternal,
    ];
    let mut expected = [
        format!("aad_oid:{}", Grantee::group_id("Auditors")),
        format!("aad_owners:{}", Grantee::group_id("Deals")),
        format!("aad_oid:{}", Grantee::group_id("Sales")),
        "tenant:members".to_owned(),
    ];
    expected.sort();
    assert_eq!(mirrored(grantees.map(Permission::read)).grants(), [expected]);
    assert_eq!(mirrored([Permission::read(Grantee::Everyone)]).grants(), [["tenant:everyone"]]);
}

#[test]
fn site_groups_of_one_number_in_two_sites_are_two_groups() {
    let tenant = Tenant::new(Mode::PerItem, [""; 0]);
    let sales = tenant.graph.add_site("/sites/sales", "Sales");
    for library in [tenant.site.add_library("Contracts"), sales.add_library("Leads")] {
        library.put("a.txt", "a");
    }
    let mirror = Mirror::synced(&tenant.config_for(&[&tenant.site.url(), &sales.url()], ""));
    let [legal, sales] = ["Contracts/a.txt", "Leads/a.txt"].map(|path| mirror.record(path).grants().concat());
    assert_eq!((legal.len(), sales.len()), (3, 3));
    assert!(legal.iter().all(|group| group.starts_with("local:") && !sales.contains(group)), "{legal:?} {sales:?}");
    mirror.assert_settled();
}

#[test]
fn capitals_in_an_address_make_no_second_person() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    tenant.documents.share("a.txt", [Permission::read(Grantee::SiteUser("User.One@Example.com".to_owned()))]);
    let mirror = tenant.synced("audience = [\"USER.one@example.COM\"]");
    let record = mirror.record("Documents/a.txt");
    assert!(record.admits_any_of(&["email:user.one@example.com"]), "{record:#?}");
    assert_eq!(record.source_meta["externalId"], tenant.documents.external_id("a.txt"), "ids keep their case");
    mirror.assert_settled();
}

#[test]
fn a_file_whose_permissions_are_refused_is_withheld_until_they_can_be_read() {
    for (mode, permission) in [(Mode::PerItem, "Sites.Read.All"), (Mode::Hierarchical, "Sites.FullControl.All")] {
        let tenant = Tenant::new(mode, ["old.txt"]);
        let mirror = tenant.synced("");
        tenant.documents.put("new.txt", "new");
        tenant.documents.share("new.txt", [Permission::read(&mei())]);
        tenant
            .wire
            .inject(Fault::new(Kind::Permissions, Effect::Status(401)).about(tenant.documents.item_id("new.txt")));

        let outcome = mirror.run(&[]);
        assert!(!outcome.mentions("CONNECTOR_AUTH_FAILED"), "{outcome:#?}");
        assert_eq!(outcome.ends("partial").failed, 1);
        assert_eq!(mirror.listed_paths(), ["Documents/old.txt"]);
        mirror.failures(Tenant::CONNECTION).says("/sites/legal").says(permission);

        tenant.wire.heal();
        mirror.sync();
        assert_eq!(mirror.record("Documents/new.txt").readers(), ["mei"]);
        mirror.assert_settled();
    }
}

#[test]
fn a_throttled_permission_read_is_repeated_after_the_wait_and_is_no_answer() {
    let tenant = Tenant::new(Mode::PerItem, numbered("", 20));
    let item = tenant.documents.item_id("007.txt");
    tenant.wire.inject(Fault::new(Kind::Permissions, Effect::Throttle(2)).about(&item).times(1));
    let mirror = Mirror::synced(&tenant.config(""));

    let log = tenant.wire.take_log();
    assert_eq!(count(&log, Kind::Permissions), 21);
    let reads: Vec<_> = log.iter().filter(|one| one.kind == Kind::Permissions && one.subject == item).collect();
    assert!(reads[1].at - reads[0].at >= Duration::from_secs(2));
    assert_eq!(mirror.records().iter().filter(|record| record.readers().len() == 3).count(), 20);
    mirror.assert_settled();
}

#[test]
fn a_wait_too_long_for_one_run_ends_it_and_is_no_answer_either() {
    let tenant = Tenant::new(Mode::PerItem, numbered("", 20));
    let mirror = tenant.synced("concurrency = 1");
    numbered("", 20).iter().for_each(|name| tenant.documents.share(name, [Permission::read(&mei())]));
    tenant.wire.inject(Fault::new(Kind::Permissions, Effect::Throttle(3600)).after(19));

    let stats = mirror.run(&["--access"]).says("SOURCE_THROTTLED").ends_badly();
    assert_eq!((stats.updated, stats.deleted), (19, 0));
    assert_eq!(count(&tenant.wire.take_log(), Kind::Permissions), 20);
    let mut readers = Vec::from_iter(mirror.records().iter().map(|record| record.readers().len()));
    readers.sort();
    assert_eq!(readers, [vec![1; 19], vec![3]].concat(), "the throttled one keeps its last rule");

    tenant.wire.heal();
    assert_eq!(mirror.run(&["--access"]).ends("ok").updated, 1);
    mirror.assert_settled();
}

#[test]
fn a_folders_revocation_reaches_its_files_with_no_download() {
    for (mode, arguments) in [(Mode::Hierarchical, &[][..]), (Mode::PerItem, &["--access"])] {
        let tenant = Tenant::new(mode, ["Deals/2025/a.txt", "Deals/own.txt", "other.txt"]);
        tenant.documents.share("Deals/own.txt", [Permission::read(&omar())]);
        let mirror = tenant.synced("");

        tenant.documents.share("Deals", [Permission::read(&ida())]);
        assert_eq!(mirror.run(arguments).ends("ok").updated, 1);
        assert_eq!(mirror.changes(), ["access Documents/Deals/2025/a.txt"]);
        assert_eq!(mirror.record("Documents/Deals/2025/a.txt").readers(), ["ida"]);
        assert_eq!(mirror.record("Documents/Deals/own.txt").readers(), ["omar"]);

        tenant.documents.inherit("Deals");
        tenant.documents.share("", [Permission::read(&mei())]);
        mirror.run(arguments).ends("ok");
        assert_eq!(mirror.changes(), ["access Documents/Deals/2025/a.txt", "access Documents/other.txt"]);
        assert_eq!(mirror.record("Documents/Deals/2025/a.txt").readers(), ["mei"]);
        mirror.assert_settled();
        assert_eq!(count(&tenant.wire.take_log(), Kind::Download), 0);
    }
}

#[test]
fn a_plain_run_refreshes_permissions_that_are_due() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    let mirror = tenant.synced("access_interval_minutes = 0.0001");
    tenant.documents.share("a.txt", [Permission::read(&ida())]);
    mirror.sync();
    assert_eq!(mirror.record("Documents/a.txt").readers(), ["ida"]);
    mirror.assert_settled();
}

#[test]
fn old_bytes_need_the_old_and_the_new_access_while_the_new_bytes_are_missing() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    tenant.documents.share("a.txt", [&ida(), &mei()].map(Permission::read));
    let mirror = tenant.synced("");

    tenant.documents.put("a.txt", "redacted for Omar");
    tenant.documents.share("a.txt", [&mei(), &omar()].map(Permission::read));
    tenant.wire.inject(Fault::new(Kind::Download, Effect::Status(500)));
    mirror.run(&[]).ends_badly();
    assert_eq!(mirror.cat("Documents/a.txt"), "a.txt");
    assert_eq!(mirror.record("Documents/a.txt").readers(), ["mei"]);

    tenant.wire.heal();
    mirror.sync();
    assert_eq!(mirror.record("Documents/a.txt").readers(), ["mei", "omar"]);
    mirror.assert_settled();
}
