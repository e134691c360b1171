//! Mail and its attachments.

use tidegate_model::text::NoText;

use crate::{extract, latin1, read, shown};

const HEAD: &str = "From: =?utf-8?q?J=C3=BCrgen?= <j@acme.example>\r\nTo: ida@acme.example\r\nBcc: hidden@acme.example\r\n\
    Subject: Prices\r\nDate: Sat, 1 Mar 2025 10:00:00 +0100\r\nMessage-ID: <1@acme.example>\r\nMIME-Version: 1.0\r\n";

const SHOWN: &str = "[message 1@acme.example]\n- Subject: Prices\n- From: Jürgen (j@acme.example)\n- To: ida@acme.example\n\
    - Date: 2025-03-01T10:00:00+01:00\n\n";

fn multipart(subtype: &str, parts: &[&str]) -> String {
    let parts = String::from_iter(parts.iter().map(|part| format!("--b\r\n{part}\r\n")));
    format!("{HEAD}Content-Type: multipart/{subtype}; boundary=b\r\n\r\n{parts}--b--\r\n")
}

#[test]
fn a_message_shows_what_its_reader_saw() {
    let html = "Content-Type: text/html; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n<p>Gr=FC=DFe";
    let message = multipart("alternative", &["\r\nOpen this in a browser", html]);
    for name in ["a.eml", "a"] {
        assert_eq!(read(name, message.clone()), format!("{SHOWN}Grüße"));
    }
    assert_eq!(extract("a.eml", message).unwrap().title.unwrap(), "Prices");
}

#[test]
fn a_body_with_no_charset_is_not_mangled() {
    assert_eq!(
        read("a.eml", latin1(&format!("{HEAD}\r\nViele Grüße aus München"))),
        format!("{SHOWN}Viele Grüße aus München")
    );
}

#[test]
fn attachments_come_back_as_they_were_sent_and_logos_do_not() {
    let file = |headers: &str, base64: &str| {
        format!("Content-Type: {headers}\r\nContent-Transfer-Encoding: base64\r\n\r\n{base64}")
    };
    let message = multipart(
        "mixed",
        &[
            "\r\nSee these.",
            &file("application/pdf; name=\"=?utf-8?q?=C3=BC=0A.pdf?=\"", "AAEC"),
            &file("text/csv\r\nContent-Disposition: attachment; filename=a.csv", "YTv8Cg=="),
            &file("image/png\r\nContent-ID: <logo>", "AAEC"),
            "Content-Type: message/rfc822\r\n\r\nSubject: Earlier\r\n\r\nInner",
        ],
    );
    let extraction = extract("a.eml", message).unwrap();
    assert_eq!(shown(&extraction), format!("{SHOWN}See these."));
    let files = extraction.attachments.iter().map(|it| (&*it.name, it.media_type.as_deref().unwrap(), &it.bytes[..]));
    assert_eq!(
        Vec::from_iter(files),
        [
            ("ü .pdf", "application/pdf", &b"\0\x01\x02"[..]),
            ("a.csv", "text/csv", b"a;\xfc\n"),
            ("Earlier.eml", "message/rfc822", b"Subject: Earlier\r\n\r\nInner"),
        ]
    );
}

#[test]
fn encrypted_mail_says_so() {
    let smime = format!("{HEAD}Content-Type: application/pkcs7-mime; smime-type=enveloped-data\r\n\r\nAAEC");
    for message in [smime, multipart("encrypted", &["Content-Type: application/pgp-encrypted\r\n\r\nVersion: 1"])] {
        assert_eq!(extract("a.eml", message), Err(NoText::Encrypted));
    }
}

#[test]
fn a_mailbox_has_a_section_for_each_message() {
    let entry = |body| format!("From j@acme.example Sat Mar  1 10:00:00 2025\n{HEAD}\r\n{body}\n\n");
    assert_eq!(read("a.mbox", entry("One") + &entry("Two")), format!("{SHOWN}One\n{SHOWN}Two"));
}
