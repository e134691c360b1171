//! What the format guests share: the world's bindings, and how Markdown is written.

mod grid;

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit/format",
        world: "format",
        pub_export_macro: true,
        default_bindings_module: "tidegate_format_kit::bindings",
    });
}

pub use bindings::{Attachment, Extraction, Guest, Position, Refusal, Section, export};
pub use grid::Grid;

impl Extraction {
    pub fn of(sections: Vec<Section>) -> Extraction {
        Extraction { title: None, sections, attachments: Vec::new() }
    }

    /// A document with no positions.
    pub fn whole(markdown: String) -> Extraction {
        Extraction::of(vec![Section { position: None, markdown }])
    }
}

impl Refusal {
    pub fn damaged(error: impl ToString) -> Refusal {
        Refusal::Damaged(error.to_string())
    }
}

/// Plain text as Markdown. Only what would open a heading or a code block is escaped: those would change how the
/// rest of the document is divided, and other backslashes would only clutter a passage.
pub fn plain(text: &str) -> String {
    let mut markdown = String::with_capacity(text.len());
    for line in text.lines().flat_map(|line| line.split('\r')) {
        let words = line.trim_start();
        let is_heading =
            words.starts_with('#') && words.trim_start_matches('#').chars().next().is_none_or(char::is_whitespace);
        let escape = if is_heading || words.starts_with("```") || words.starts_with("~~~") { "\\" } else { "" };
        markdown.extend([&line[..line.len() - words.len()], escape, words.trim_end(), "\n"]);
    }
    markdown.trim_matches('\n').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_opens_no_heading_or_code_block() {
        assert_eq!(plain("\r\n# of parts\r ``` \r\n#general a_b\n\n"), "\\# of parts\n \\```\n#general a_b");
    }
}
