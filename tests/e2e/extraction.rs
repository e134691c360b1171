//! What the real connectors store, read by the real format guests.

use tidegate_sim::{
    acme::Acme,
    documents::{pdf, zip_bomb},
};

use crate::harness::Mirror;

#[test]
fn every_source_gives_text_and_bad_documents_fail_alone() {
    let (acme, mirror) = (Acme::start(), Mirror::new(""));
    let files = [
        ("bomb.docx", zip_bomb("word/document.xml", 4000, None), "unpacks to more than 512 MiB"),
        ("cut.pdf", pdf(&["Half of this is lost"])[..300].into(), "is damaged"),
        ("scan.pdf", pdf(&[""]), "no text layer"),
    ];
    acme.handbook.put_all(files.clone().map(|(key, bytes, _)| (key.to_owned(), bytes.into())));
    acme.set_up(&mirror.file("")).unwrap();
    mirror.run(&[]).exits(0);

    let records = mirror.records();
    let text = |part: &str| {
        let record = records.iter().find(|record| record.path().contains(part)).expect(part);
        mirror.command(&["cat", &record.id.to_string(), "--text"])
    };
    for (name, _, reason) in files {
        assert!(text(name).mentions(reason), "{name}");
    }
    for (part, expected) in [
        ("harbour/", "UTC:\nOnly with the landlord's consent."),
        ("Forty P-200 pumps.json", "- CloseDate: 2025-06-30"),
        ("Harbour Valves lease.eml", "The lease runs until 2031"),
        ("Term sheet.docx", "# Term sheet\n\nAcme offers"),
        ("Due diligence.pptx", "# Open points"),
        ("Budget 2025.xlsx", "| Sales | 950000 |"),
        ("data sheet.pdf", "Service interval: 4,000 hours."),
    ] {
        text(part).exits(0).says(expected);
    }
}
