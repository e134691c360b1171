//! Runs the real format guests, in the sandbox.

mod documents;
mod hostile;
mod mail;
mod records;
mod tables;
mod text;

use std::{fs, path::Path, sync::LazyLock};

use tidegate_model::text::{Extraction, NoText};
use tidegate_sandbox::Sandbox;
use tidegate_search::extract::Extractor;
use tidegate_wasip2::{formats::Formats, target_dir_beside};

const TMP: &str = env!("CARGO_TARGET_TMPDIR");

/// Its compile cache is the end-to-end tests', since docling takes a minute to compile in this profile.
static SANDBOX: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::new(&Path::new(TMP).join("home/.cache/tidegate")).unwrap());

static EXTRACTOR: LazyLock<Extractor> = LazyLock::new(|| extractor(&[("text", "text"), ("docling", "docling")]));

/// For each role, the guest that plays it.
fn extractor(cast: &[(&'static str, &str)]) -> Extractor {
    let guests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../guests");
    let formats = Formats::inside(&guests, &target_dir_beside(TMP.as_ref()));
    let built = cast.iter().map(|(role, name)| (*role, &*fs::read(formats.build(name).unwrap()).unwrap().leak()));
    Extractor::new(SANDBOX.clone(), Vec::from_iter(built).leak())
}

fn extract_with(extractor: &Extractor, name: &str, bytes: impl Into<Vec<u8>>) -> Result<Extraction, NoText> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(extractor.extract(&Extractor::recipe(name, "")?, bytes.into().into())).unwrap()
}

fn extract(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Extraction, NoText> {
    extract_with(&EXTRACTOR, name, bytes)
}

/// Every section, after its position in brackets.
fn shown(extraction: &Extraction) -> String {
    let sections = extraction.sections.iter().map(|section| match &section.position {
        Some(position) => format!("[{position}]\n{}", section.markdown),
        None => section.markdown.clone(),
    });
    sections.collect::<Vec<_>>().join("\n")
}

fn read(name: &str, bytes: impl Into<Vec<u8>>) -> String {
    shown(&extract(name, bytes).unwrap())
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

/// The same text, as editors and spreadsheets save it.
fn saved_forms(text: &str) -> [Vec<u8>; 6] {
    let marked = format!("\u{feff}{text}");
    [
        text.into(),
        text.replace('\n', "\r\n").into(),
        latin1(text),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

#[track_caller]
fn check_saved_forms(name: &str, text: &str, expected: &str) {
    for (index, form) in saved_forms(text).into_iter().enumerate() {
        assert_eq!(read(name, form), expected, "form {index} of {text:?}");
    }
}
