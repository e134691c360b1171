//! `native-docling FILE...` prints each file as Markdown.

use std::{env, error::Error};

use docling::{DocumentConverter, SourceDocument};

fn main() -> Result<(), Box<dyn Error>> {
    let converter = DocumentConverter::new().compact_tables(true);
    for path in env::args_os().skip(1) {
        println!("{}", converter.convert(SourceDocument::from_file(path)?)?.document.export_to_markdown());
    }
    Ok(())
}
