//! A store that a later release wrote.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use redb::{Builder, ConcurrencyMode, TableDefinition};

use crate::harness::{Mode, Tenant};

fn contents(path: &Path) -> BTreeMap<PathBuf, Option<blake3::Hash>> {
    if path.is_file() {
        return [(path.into(), Some(blake3::hash(&fs::read(path).unwrap())))].into();
    }
    let below = fs::read_dir(path).unwrap().flat_map(|entry| contents(&entry.unwrap().path()));
    below.chain([(path.into(), None)]).collect()
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_no_byte_of_it_changes() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    let mirror = tenant.synced("");
    let (rows, mut builder) = (mirror.file(".tidegate/rows.redb"), Builder::new());
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter);
    mirror.serve().stop();
    builder.open_read_only(&rows).expect("serve leaves nothing to recover");
    tenant.wire.take_log();

    let database = builder.open(&rows).unwrap();
    let transaction = database.begin_write().unwrap();
    // In MessagePack, a number below 128 is its own byte.
    transaction.open_table(TableDefinition::<&str, &[u8]>::new("meta")).unwrap().insert("format", &[99][..]).unwrap();
    transaction.commit().unwrap();
    database.close().unwrap();

    let before = contents(&mirror.file(".tidegate"));
    let commands = ["records", "changes", "status", "export out", "connector run", "connector check", "token create"];
    for command in commands.into_iter().chain(["secret ls", "serve --listen 127.0.0.1:0"]) {
        mirror.command(&Vec::from_iter(command.split(' '))).exits(1).says("has format 99").says("upgrade Tidegate");
        assert_eq!(contents(&mirror.file(".tidegate")), before, "{command}");
    }
    assert!(tenant.wire.take_log().is_empty());
}
