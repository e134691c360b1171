//! Finding damage, and repairing it.

use std::{fs, path::Path};

use tidegate_sim::Kind;

use super::{corrupt, files, upload};
use crate::harness::{Mirror, Mode, Tenant, count};

#[test]
fn bad_content_is_fetched_again_with_no_new_version() {
    let cut = |pack: &Path| fs::File::options().write(true).open(pack).unwrap().set_len(3).unwrap();
    type Damage<'a> = &'a dyn Fn(&Path);
    let damages: [(Damage, _, _); 3] = [
        (&|pack| corrupt(pack, "b.txt"), "does not match its hash", 1),
        (&cut, "cut short", 2),
        (&|pack| fs::remove_file(pack).unwrap(), "is missing", 2),
    ];
    let tenant = Tenant::new(Mode::Hierarchical, ["a.txt", "b.txt"]);
    let mirror = tenant.synced("");
    mirror.assert_sound();
    for (damage, finding, downloads) in damages {
        mirror.store(&["prune"], 0);
        files(&mirror.file(".tidegate/packs")).iter().for_each(|it| damage(it));
        assert_eq!(mirror.command(&["store", "check"]).code, Some(if downloads == 1 { 0 } else { 3 }));
        mirror.command(&["store", "check", "--content"]).exits(3).says(finding).says("next run fetches it again");
        assert_eq!(mirror.record("Documents/b.txt").readers(), ["ida", "mei", "omar"]);
        mirror.sync();
        assert_eq!(count(&tenant.wire.take_log(), Kind::Download), downloads);
        assert_eq!((mirror.cat("Documents/b.txt"), mirror.changes()), ("b.txt".into(), Vec::new()));
        mirror.assert_sound();
    }
    mirror.assert_settled();
}

#[test]
fn what_cannot_be_fetched_again_is_named_and_a_second_upload_mends_one() {
    let tenant = Tenant::new(Mode::Hierarchical, ["a.txt"]);
    let mirror = tenant.synced("");
    tenant.documents.put("a.txt", "edited");
    mirror.sync();
    let (key, served) = (mirror.admin_key(), mirror.serve());
    upload(&served, &key, "note", "handed in").is(202);
    for text in ["a.txt", "handed in"] {
        corrupt(mirror.files_with(text).iter().find(|file| file.parent().unwrap().ends_with("packs")).unwrap(), text);
    }
    let outcome = mirror.command(&["store", "check", "--content"]).exits(3);
    outcome.says("version 1 does not match").says("an old version cannot be fetched").says("upload the same bytes");
    upload(&served, &key, "note", "handed in").is(202);
    assert_eq!((mirror.cat("note"), mirror.record("note").version), ("handed in".into(), 1));
    mirror.store(&["prune", "--retention-days", super::NO_TIME], 0);
    mirror.assert_sound();
    served.stop();
}

#[test]
fn a_changed_byte_in_the_rows_is_found_and_not_backed_up() {
    let mirror = Mirror::synced(&Tenant::new(Mode::Hierarchical, ["a.txt"]).config(""));
    corrupt(&mirror.file(".tidegate/rows.redb"), "1 ingested");
    mirror.command(&["store", "check"]).exits(3).says("does not match its checksum").says("store restore");
    mirror.command(&["store", "backup", "copy"]).exits(1).says("does not match its checksum");
}
