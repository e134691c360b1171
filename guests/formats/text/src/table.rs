//! CSV and its kin.

use std::collections::BTreeMap;

use csv::{Reader, ReaderBuilder, StringRecord};
use tidegate_format_kit::{Extraction, Grid, Refusal};

/// If two fit equally well the later wins: a comma is the likelier to be part of a value, such as `1,5`.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];

const SAMPLE_ROWS: usize = 200;

pub fn read(text: &str, usual: u8) -> Result<Extraction, Refusal> {
    let (separator, text) = announced(text).unwrap_or_else(|| (best_separator(text).unwrap_or(usual), text));
    let text = without_space_before_quotes(text, separator);
    let (mut reader, mut record, mut grid) = (reader(&text, separator), StringRecord::new(), Grid::default());
    let mut row = 0;
    while reader.read_record(&mut record).map_err(Refusal::damaged)? {
        record.iter().enumerate().for_each(|(column, cell)| grid.put(row, column, cell));
        row += 1;
    }
    Ok(Extraction::whole(grid.markdown()))
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// Excel's first line, `sep=;`.
fn announced(text: &str) -> Option<(u8, &str)> {
    let (line, rest) = text.split_once(['\r', '\n'])?;
    match line.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..] if separator.is_ascii() => {
            Some((*separator, rest))
        }
        _ => None,
    }
}

/// The one that divides the most rows alike. It has to divide at least half of them somehow.
fn best_separator(text: &str) -> Option<u8> {
    const SAMPLE_BYTES: usize = 256 << 10;
    let text = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let score = |separator| {
        let mut rows_by_width = BTreeMap::<usize, usize>::new();
        let text = without_space_before_quotes(text, separator);
        for record in reader(&text, separator).into_byte_records().take(SAMPLE_ROWS).flatten() {
            *rows_by_width.entry(record.len()).or_default() += 1;
        }
        let undivided = rows_by_width.remove(&1).unwrap_or(0);
        let divided: usize = rows_by_width.values().sum();
        Some((*rows_by_width.values().max()?, separator)).filter(|_| divided >= undivided)
    };
    SEPARATORS.into_iter().filter_map(score).max_by_key(|(rows, _)| *rows).map(|(_, separator)| separator)
}

/// People type `a, "b, c"`, but a quote counts only as a field's first character.
fn without_space_before_quotes(text: &str, separator: u8) -> String {
    let mut tidy = String::with_capacity(text.len());
    let (mut is_quoted, mut has_just_closed) = (false, false);
    for piece in text.split_inclusive('"') {
        let Some(before) = piece.strip_suffix('"') else {
            tidy.push_str(piece);
            break;
        };
        let trimmed = before.trim_end_matches(' ');
        let starts_field = trimmed.ends_with([char::from(separator), '\n', '\r']) || tidy.len() + trimmed.len() == 0;
        // A doubled quote closes the field and opens it again.
        let opens = !is_quoted && (starts_field || (has_just_closed && before.is_empty()));
        tidy.extend([if opens { trimmed } else { before }, "\""]);
        (is_quoted, has_just_closed) = (opens, is_quoted);
    }
    tidy
}
