//! PDF and office documents.

use tidegate_model::text::NoText;
use tidegate_sim::documents::{docx, pdf, pptx, xlsx, zip};

use crate::{extract, read};

#[test]
fn a_document_is_read_by_its_bytes_whatever_it_is_called() {
    let documents = [
        (
            pdf(&["R&D comes first, in snake_case.", "", "Three (3)"]),
            "[page 1]\nR&D comes first, in snake_case.\n[page 3]\nThree (3)",
        ),
        (docx("# Terms\nR&D costs < 5% in snake_case"), "## Terms\n\nR&D costs < 5% in snake_case"),
        (pptx(&["First\nHello", "", "Third\nBye"]), "[slide 1]\n# First\n\nHello\n[slide 3]\n# Third\n\nBye"),
        (xlsx(&[("S", "a,b\n1,2")]), "[sheet S]\n| a | b |\n| --- | --- |\n| 1 | 2 |"),
        (br"{\rtf1\ansi Gr\'fc\'dfe\par}".into(), "Grüße"),
    ];
    for (bytes, expected) in documents {
        for name in ["a.pdf", "a.docx", "a.xls", "a.txt", "a.jpg", "a"] {
            assert_eq!(read(name, bytes.clone()), expected, "{name}");
        }
    }
}

#[test]
fn a_pdf_of_two_words_is_no_scan_and_one_of_pictures_is() {
    assert_eq!(read("a.pdf", pdf(&["Paid up"])), "[page 1]\nPaid up");
    assert_eq!(extract("a.pdf", pdf(&["", ""])), Err(NoText::Scan));
}

#[test]
fn an_encrypted_pdf_says_so() {
    let (mut file, key) = (pdf(&["Secret"]), "ab".repeat(32));
    // An update at the end of the file adds the lock.
    let earlier = file.windows(6).position(|window| window == b"\nxref\n").unwrap() + 1;
    let lock = format!("7 0 obj\n<< /Filter /Standard /V 1 /R 2 /P -4 /O <{key}> /U <{key}> >>\nendobj\n");
    let trailer = format!("<< /Size 8 /Root 1 0 R /Prev {earlier} /Encrypt 7 0 R /ID [<00> <00>] >>");
    let (at, table) = (file.len(), file.len() + lock.len());
    file.extend(format!("{lock}xref\n7 1\n{at:010} 00000 n \ntrailer\n{trailer}\nstartxref\n{table}\n%%EOF\n").bytes());
    assert_eq!(extract("a.pdf", file), Err(NoText::Encrypted));
}

#[test]
fn an_encrypted_office_file_says_so() {
    let mut file = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec();
    file.resize(1152, 0);
    file.extend("EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes));
    file.resize(2048, 0);
    for name in ["a.docx", "a.xlsx", "a"] {
        assert_eq!(extract(name, file.clone()), Err(NoText::Encrypted));
    }
}

#[test]
fn an_archive_is_of_an_unknown_type() {
    let archive = zip(&[("a.txt", "hello".to_owned())]);
    assert_eq!(extract("a.zip", archive), Err(NoText::UnknownType(Some("application/zip".into()))));
}
