//! `tidegate demo`, and the cassettes in `fixtures/demo` that it plays.

use std::{fs, path::Path};

use crate::harness::{Mirror, assert_no_secret};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/demo");
const AGREEMENT: &str = "Legal/Contracts/Northwind supply agreement.md";

#[test]
fn the_demo_needs_no_config_or_secret_and_shows_what_changed() {
    let mut mirror = Mirror::new("");
    mirror.env.clear();
    fs::remove_file(mirror.file("tidegate.toml")).unwrap();
    for _ in 0..2 {
        let outcome = mirror.command(&["demo"]).exits(0);
        let has_row = |words: &str| outcome.stdout.lines().any(|line| line.split_whitespace().eq(words.split(' ')));
        assert!(
            has_row("yes - Finance/Budget 2025.xlsx") && has_row("yes yes Documents/Sales/Price list.csv"),
            "{outcome:#?}"
        );
        let (_, revoked) = outcome.stdout.split_once("Omar can no longer read").expect("a revocation");
        assert!(revoked.contains("Northwind supply agreement"), "{revoked}");
        let (_, searches) = outcome.stdout.split_once("Ida searches").expect("a search");
        let (ida, omar) = searches.split_once("Omar searches").expect("another");
        assert!(ida.contains("Lease review.pdf, page 2") && ida.contains("Due diligence.pptx, slide 2"), "{ida}");
        assert!(
            omar.contains("data sheet.pdf, page 2") && !omar.contains("Lease") && !omar.contains("Due dil"),
            "{omar}"
        );
        outcome.says("Roadmap.md").says("Board/Harbour acquisition").says("Northwind NDA").says("records");
    }
}

#[test]
fn the_second_cassette_holds_an_edit_a_move_a_delete_and_a_revocation() {
    assert_no_secret(Path::new(FIXTURES));
    let mut mirror = Mirror::new(&fs::read_to_string(format!("{FIXTURES}/tidegate.toml")).unwrap());
    mirror.env.clear();
    mirror.run(&["--replay", &format!("{FIXTURES}/first.har")]).exits(0);
    assert_eq!(mirror.changes().iter().filter(|change| change.starts_with("upsert")).count(), 25);
    assert_eq!(mirror.who_reads("Projects/Harbour acquisition/Term sheet.docx"), ["ida", "mei", "omar"]);
    assert_eq!(mirror.who_reads(AGREEMENT), ["ida", "kai", "mei", "omar"]);

    mirror.run(&["--replay", &format!("{FIXTURES}/second.har")]).exits(0);
    let changes = mirror.changes();
    assert_eq!(changes.len(), 9, "{changes:#?}");
    assert!(changes.contains(&"upsert Documents/Product/Roadmap.md".to_owned()));
    assert!(changes.contains(&"delete Legal/Contracts/Northwind NDA (draft).md".to_owned()));
    assert_eq!(mirror.who_reads("Board/Harbour acquisition/Term sheet.docx"), ["ida"]);
    assert_eq!(mirror.who_reads(AGREEMENT), ["ida", "kai", "mei"]);
}
