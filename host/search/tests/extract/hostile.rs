//! Each bad document fails with its reason, and the next one is read.

use std::{fs, path::Path, sync::LazyLock, time::Duration};

use tidegate_model::text::NoText;
use tidegate_sandbox::Limits;
use tidegate_search::extract::{Extractor, MAX_BYTES};
use tidegate_sim::documents::{docx, pdf, xlsx, zip, zip_bomb};
use tidegate_wasip2::target_dir_beside;

use crate::{EXTRACTOR, SANDBOX, TMP, extract, extract_with, extractor, read, shown};

static PROBE: LazyLock<Extractor> = LazyLock::new(|| extractor(&[("text", "probe")]));

#[test]
fn a_zip_bomb_fails_alone() {
    assert_eq!(extract("a.docx", zip_bomb("word/document.xml", 4000, None)), Err(NoText::Unpacks(512 << 20)));

    let small = EXTRACTOR.clone().with_limits(Limits { memory_bytes: 64 << 20, ..Limits::for_formats() });
    let lying = extract_with(&small, "a.docx", zip_bomb("word/document.xml", 4000, Some(1000)));
    assert!(matches!(lying, Err(NoText::Stopped(_) | NoText::Damaged(_))), "{lying:?}");
    assert_eq!(shown(&extract_with(&small, "a.docx", docx("Fine")).unwrap()), "Fine");
}

#[test]
fn a_truncated_document_fails_alone() {
    for (name, whole) in [("a.pdf", pdf(&["One", "Two"])), ("a.docx", docx("One")), ("a.xlsx", xlsx(&[("A", "One")]))] {
        for length in [whole.len() / 10, whole.len() / 2, whole.len() * 7 / 10] {
            let outcome = extract(name, &whole[..length]);
            assert!(matches!(outcome, Err(NoText::Damaged(_))), "{name} cut to {length}: {outcome:?}");
        }
        assert!(read(name, whole).contains("One"));
    }
}

#[test]
fn a_sound_zip_with_a_broken_document_is_damaged_and_not_empty() {
    let outcome = extract("a.docx", zip(&[("word/document.xml", "<w:document><w:bo".to_owned())]));
    assert!(matches!(outcome, Err(NoText::Damaged(_))), "{outcome:?}");
}

#[test]
fn a_parser_that_misbehaves_fails_alone() {
    let usual = Limits::for_formats();
    for (script, limits, reason) in [
        ("loop", Limits { cpu_time: Duration::from_millis(200), ..usual }, "overran its CPU time limit of 200ms"),
        ("hoard", usual, "overran its memory limit of 2048 MiB"),
        ("flood", Limits { value_bytes: 1 << 20, ..usual }, "made more than 1 MiB of text and attachments"),
        ("panic", usual, "crashed"),
    ] {
        let outcome = extract_with(&PROBE.clone().with_limits(limits), "a", script);
        assert!(matches!(&outcome, Err(NoText::Stopped(why)) if why.starts_with(reason)), "{script}: {outcome:?}");
        assert_eq!(shown(&extract_with(&PROBE, "a", "fine").unwrap()), "fine");
    }
}

#[test]
fn a_parser_remembers_nothing_of_the_document_before() {
    extract_with(&PROBE, "a", "salaries").unwrap();
    assert_eq!(shown(&extract_with(&PROBE, "a", "recall").unwrap()), "earlier: []");
}

#[test]
fn a_parser_cannot_hand_back_control_characters_or_an_endless_title() {
    let extraction = extract_with(&PROBE, "a", format!("a\0b\x1b[2J\r\n\tc\u{9b}{}", "d".repeat(1000))).unwrap();
    assert!(shown(&extraction).starts_with("a b [2J\n\tc d"));
    assert_eq!(extraction.title.unwrap(), format!("a b [2J c {}", "d".repeat(245)));
}

#[test]
fn an_oversized_document_reaches_no_parser() {
    assert_eq!(
        extract_with(&extractor(&[]), "a.txt", vec![0; MAX_BYTES as usize + 1]),
        Err(NoText::TooLarge(MAX_BYTES))
    );
}

#[test]
fn a_component_that_imports_a_network_is_no_format_guest() {
    let guests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../guests");
    let built = tidegate_wasip2::build(&guests, &target_dir_beside(TMP.as_ref()), &["tidegate-probe"]).unwrap();
    let refusal = |wasm: &[u8]| SANDBOX.load_format(wasm).err().unwrap().to_string();
    assert!(refusal(&fs::read(&built[0]).unwrap()).contains("imports `tidegate:connector/"));

    // A type section with one empty interface, and an import of it.
    let sockets = b"\0asm\x0d\0\x01\0\x07\x03\x01\x42\0\x0a\x1b\x01\0\x16wasi:sockets/tcp@0.2.0\x05\0";
    assert!(refusal(sockets).contains("imports `wasi:sockets/tcp@0.2.0`"), "{}", refusal(sockets));
}
