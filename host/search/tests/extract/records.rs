//! JSON records, and Slack's conversations.

use crate::{check_saved_forms, extract, read, shown};

#[test]
fn a_record_lists_its_filled_fields_in_order() {
    let record = r#"{"Name": "Müller & Söhne", "Fax": null, "Revenue": 12345678901234567890.10, "Tags": ["a", "b"],
        "Address": {"City": "Köln", "Floor": ""}, "Empty": {"a": []}, "Notes": "<p>Größer <b>als</b></p><p>früher</p>"}"#;
    let expected = "- Name: Müller & Söhne\n- Revenue: 12345678901234567890.10\n- Tags: a; b\n- Address:\n  - City: Köln\n\
        - Notes: Größer **als**\n  \n  früher";
    check_saved_forms("a.json", record, expected);
    assert_eq!(extract("no extension", record).unwrap().title.unwrap(), "Müller & Söhne");
}

#[test]
fn microseconds_become_a_date_and_other_numbers_do_not() {
    let record =
        r#"{"Due__c": 1751241600000000, "CreatedDate": 1751241661000000, "Card": 1751241661000000, "EndTime": 0}"#;
    let expected = "- Due__c: 2025-06-30\n- CreatedDate: 2025-06-30T00:01:01Z\n- Card: 1751241661000000\n- EndTime: 0";
    assert_eq!(read("a.json", record), expected);
}

#[test]
fn an_array_and_json_lines_give_the_same_records() {
    for text in [r#"[{"a": 1}, {}, {"a": false}]"#, "{\"a\": 1}\n\n{\"a\": false}\n"] {
        check_saved_forms("a.json", text, "- a: 1\n\n---\n\n- a: false");
    }
}

#[test]
fn what_only_looks_like_json_is_kept_as_text() {
    for text in ["{\n  // why\n  \"a\": 1,\n}", r#"{"cut": "sho"#, &"[".repeat(1000)] {
        assert_eq!(read("a.json", text), text);
    }
}

#[test]
fn each_slack_message_is_a_section() {
    let messages = r##"[{"author": "Ida Berg", "authorEmail": "ida@acme.example", "ts": "1740823200.000100", "text": "Ship it?\n# no"},
        {"author": "bot", "ts": "1740823260.000200", "text": "Shipped"}]"##;
    let expected = "[message 1740823200.000100]\nIda Berg, 2025-03-01 10:00 UTC:\nShip it?\n\\# no\n\
        [message 1740823260.000200]\nbot, 2025-03-01 10:01 UTC:\nShipped";
    for (thread, title) in [("\"1740823200.000100\"", Some("Ship it?")), ("null", None)] {
        let document = format!(r#"{{"channel": "C1", "threadTs": {thread}, "messages": {messages}}}"#);
        let extraction = extract("a.json", document).unwrap();
        assert_eq!((&*shown(&extraction), extraction.title.as_deref()), (expected, title));
    }
    assert!(
        read("a.json", format!(r#"{{"channel": "C1", "topic": "kept", "messages": {messages}}}"#)).contains("kept")
    );
}
