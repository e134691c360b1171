//! The guard against deleting much on the evidence of absence alone.

use tidegate_sim::{Effect, Fault, Kind};

use crate::harness::{Mirror, Mode, Objects, Tenant, count, numbered};

fn ops(mirror: &Mirror, op: &str) -> (usize, usize) {
    let changes = mirror.changes();
    (changes.iter().filter(|change| change.starts_with(op)).count(), changes.len())
}

#[test]
fn a_hold_clears_itself_when_the_files_return() {
    let objects = Objects::new(numbered("", 40));
    let mirror = objects.synced();
    let emptied = [("<Contents>", "<!--"), ("</Contents>", "-->"), ("<KeyCount>40", "<KeyCount>0")];
    let emptied = emptied.map(|(from, to)| (from.to_owned(), to.to_owned())).into();
    objects.wire.inject(Fault::new(Kind::Listing, Effect::Replace(emptied)));

    let stats = mirror.run(&[]).says("release").ends("partial");
    assert_eq!((stats.held, stats.deleted), (40, 0));
    assert_eq!(mirror.listed_paths(), [""; 0]);
    assert_eq!(ops(&mirror, "access"), (40, 40), "consumers learn that nobody may read them");

    objects.wire.heal();
    assert_eq!(mirror.sync().held, 0);
    assert_eq!(mirror.listed_paths(), objects.paths(numbered("", 40)));
    assert_eq!(ops(&mirror, "access"), (40, 40));
    assert_eq!(count(&objects.wire.take_log(), Kind::Download), 0);
    mirror.assert_settled();
}

#[test]
fn release_applies_a_hold_and_leaves_the_guard_on() {
    let keys = numbered("", 70);
    let objects = Objects::new(&keys);
    let mirror = objects.synced();
    keys[..40].iter().for_each(|key| objects.bucket.delete(key));
    assert_eq!(mirror.run(&[]).ends("partial").held, 40);
    mirror.changes();
    assert_eq!(mirror.run(&[]).ends("partial").held, 40, "a second look is no approval");
    assert_eq!(mirror.changes(), [""; 0]);
    mirror.command(&["connector", "status", Objects::CONNECTION]).says("40").says("release");

    mirror.command(&["connector", "release", Objects::CONNECTION]).exits(0).says("40");
    assert_eq!(ops(&mirror, "delete"), (40, 40));
    assert_eq!(mirror.paths(), objects.paths(&keys[40..]));
    mirror.assert_settled();

    keys[40..].iter().for_each(|key| objects.bucket.delete(key));
    assert_eq!(mirror.run(&[]).ends("partial").held, 30);
}

#[test]
fn a_hold_needs_twenty_documents_and_over_a_quarter() {
    for (total, missing, held) in [(19, 19, 0), (80, 20, 0), (79, 20, 20)] {
        let names = numbered("", total);
        let tenant = Tenant::new(Mode::Hierarchical, &names);
        let mirror = tenant.synced("");
        names[..missing].iter().for_each(|name| tenant.documents.delete_silently(name));
        let stats = mirror.run(&["--full"]).ends(if held > 0 { "partial" } else { "ok" });
        assert_eq!((stats.held, stats.deleted), (held, missing - held), "{missing} of {total}");
    }
}

#[test]
fn a_deletion_that_the_source_reports_is_not_held() {
    let tenant = Tenant::new(Mode::Hierarchical, numbered("Old/", 40));
    let mirror = tenant.synced("");
    tenant.documents.delete("Old");
    assert_eq!(mirror.sync().deleted, 40);
    assert_eq!(ops(&mirror, "delete"), (40, 40));
    mirror.assert_settled();
}

#[test]
fn a_hold_is_applied_when_the_source_confirms_it() {
    let names = numbered("", 40);
    let tenant = Tenant::new(Mode::PerItem, &names);
    let mirror = tenant.synced("");
    let ids = Vec::from_iter(names.iter().map(|name| tenant.documents.item_id(name)));
    names.iter().for_each(|name| tenant.documents.delete_silently(name));
    assert_eq!(mirror.run(&["--full"]).ends("partial").held, 40);
    mirror.changes();

    // Their tombstones arrive late.
    for (id, name) in ids.iter().zip(&names) {
        tenant.documents.restore(id);
        tenant.documents.delete(name);
    }
    let stats = mirror.sync();
    assert_eq!((stats.deleted, stats.held), (40, 0));
    assert_eq!(ops(&mirror, "delete"), (40, 40));
    mirror.assert_settled();
}
