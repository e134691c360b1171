//! Text, Markdown and web pages.

use tidegate_model::text::NoText;

use crate::{check_saved_forms, extract, extract_with, extractor, latin1, read};

#[test]
fn text_and_markdown_read_alike_however_they_were_saved() {
    let text = "# Größe\n\nDie Straße nach München ist für Lastwagen gesperrt.\n";
    check_saved_forms("a.md", text, text.trim());
    check_saved_forms("a.TXT", text, &format!("\\{}", text.trim()));
    check_saved_forms("notes", text, &format!("\\{}", text.trim()));
}

#[test]
fn an_encoding_of_another_script_is_recognised() {
    let russian = "Договор поставки подписан во вторник";
    let windows_1251 = russian.chars().map(|c| if c == ' ' { b' ' } else { (c as u32 - 0x350) as u8 });
    assert_eq!(read("a.txt", Vec::from_iter(windows_1251)), russian);
}

#[test]
fn a_log_loses_its_colours_and_outlasts_a_run_of_zeros() {
    assert_eq!(read("a.log", "\x1b[1;31mError\x1b[0m: no disk"), "Error: no disk");
    let log = ["started\n".repeat(2000), "\0".repeat(4096), "again".into()].concat();
    assert!(read("a.log", log.clone()).ends_with(" again"));
    assert!(matches!(extract("a.pdf", log), Err(NoText::Damaged(_))));
}

#[test]
fn an_empty_file_has_no_sections_and_no_fault() {
    for (name, text) in [("a.pdf", ""), ("a.txt", " \r\n"), ("a.csv", ",,\n"), ("a.json", "{}"), ("a.html", "<p>")] {
        assert_eq!(extract(name, text).unwrap().sections, [], "{name}");
    }
}

#[test]
fn a_page_keeps_its_structure_and_loses_what_no_reader_sees() {
    let page = "<!DOCTYPE html>\n<title>Café &amp; bar</title><style>p { color: red }</style>\n<H1>Menü</H1>\n\
        <script>track()</script><!-- draft --><p>Crème brûlée, <a href='https://acme.example/a'>détails</a>\n\
        <img src='data:image/png;base64,AAAA' alt='photo'><ul><li>un<li>deux</ul>";
    let expected = "# Menü\n\nCrème brûlée, [détails](https://acme.example/a) photo\n\n- un\n- deux";
    for name in ["a.htm", "a", "a.txt"] {
        check_saved_forms(name, page, expected);
    }
    assert_eq!(extract("a.html", page).unwrap().title.unwrap(), "Café & bar");
}

#[test]
fn a_legacy_label_is_believed_unless_the_bytes_are_utf8() {
    assert_eq!(read("a.html", latin1("<meta charset=iso-8859-15><p>5 \u{a4}")), "5 €");
    assert_eq!(read("a.html", "<meta charset=iso-8859-15><p>5 €"), "5 €");
}

#[test]
fn cells_stay_under_their_headers_and_a_layout_table_is_only_its_content() {
    let table = "<table><tr><td>Team<td>Q1<td>Q2<tr><td rowspan=2>Sales<td colspan=2>none<tr><td><td>a|b</table>";
    let expected = "| Team | Q1 | Q2 |\n| --- | --- | --- |\n| Sales | none | |\n| | | a\\|b |";
    assert_eq!(read("a.html", table), expected);
    assert_eq!(read("a.html", format!("<table><tr><td>Hello<td>{table}</table>")), format!("Hello\n\n{expected}"));
}

#[test]
fn tags_that_are_never_closed_lose_no_text() {
    assert_eq!(read("a.html", "<div>word ".repeat(2000)).matches("word").count(), 2000);
}

#[test]
fn what_is_not_text_gets_a_reason() {
    let noise: Vec<u8> = (0..2000_u32).map(|n| (n * 151 % 256) as u8).collect();
    let starting = |signature: &[u8]| [signature, &noise].concat();
    assert_eq!(extract("a.bin", noise.clone()), Err(NoText::UnknownType(None)));
    assert_eq!(extract("a.txt", starting(b"\x89PNG\r\n\x1a\n")), Err(NoText::Scan));
    assert_eq!(extract("a", starting(b"\x1f\x8b\x08")), Err(NoText::UnknownType(Some("application/gzip".into()))));
    assert!(matches!(extract("a.csv", noise), Err(NoText::Damaged(_))));
}

#[test]
fn text_that_starts_like_something_else_is_still_text() {
    for text in [
        "BMW sales rose",
        "MZ was here",
        "A PDF starts with %PDF-1.7",
        "From: Ida\nSubject: memo\nRef: 7",
        "[draft] notes",
    ] {
        assert_eq!(read("notes", text), text);
    }
}

#[test]
fn text_types_need_no_docling() {
    let light = extractor(&[("text", "text")]);
    for name in ["a.txt", "a.md", "a.csv", "a.json", "a.html", "a.eml", "a"] {
        assert_eq!(extract_with(&light, name, "hello").unwrap().sections.len(), 1, "{name}");
    }
}
