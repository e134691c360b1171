//! Cells as a Markdown table, whether they come from CSV, a sheet or a web page.

use std::{collections::BTreeSet, ops::Range};

use crate::plain;

/// Markdown lets a row end early. Past this width rows do, so that one long row does not lengthen all the others.
const PADDED_COLUMNS: usize = 256;

/// Holds only the cells that say something, so a stray one in a far corner costs no more than any other.
#[derive(Default)]
pub struct Grid {
    text: String,
    cells: Vec<Cell>,
}

struct Cell {
    row: usize,
    column: usize,
    text: Range<usize>,
}

impl Grid {
    pub fn put(&mut self, row: usize, column: usize, text: &str) {
        let start = self.text.len();
        for word in text.split_whitespace() {
            if self.text.len() > start {
                self.text.push(' ');
            }
            self.text.push_str(word);
        }
        if self.text.len() > start {
            self.cells.push(Cell { row, column, text: start..self.text.len() });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// Empty rows and columns are left out, and titles above the header become paragraphs.
    pub fn markdown(mut self) -> String {
        self.cells.sort_by_key(|cell| (cell.row, cell.column));
        self.cells.dedup_by_key(|cell| (cell.row, cell.column));
        let rows: Vec<&[Cell]> = self.cells.chunk_by(|a, b| a.row == b.row).collect();
        let (titles, table) = rows.split_at(header(&rows));

        let mut markdown = String::with_capacity(self.text.len() + 4 * self.cells.len());
        for title in titles {
            let words: Vec<&str> = title.iter().map(|cell| &self.text[cell.text.clone()]).collect();
            markdown.extend([&plain(&words.join(" ")), "\n\n"]);
        }
        let mut columns = BTreeSet::new();
        columns.extend(table.iter().copied().flatten().map(|cell| cell.column));
        let columns = Vec::from_iter(columns);
        for (index, row) in table.iter().enumerate() {
            if index == 0 {
                self.write(row, &columns, columns.len(), &mut markdown);
                markdown.extend([&"| --- ".repeat(columns.len()), "|\n"]);
            } else {
                self.write(row, &columns, columns.len().min(PADDED_COLUMNS), &mut markdown);
            }
        }
        markdown.truncate(markdown.trim_end().len());
        markdown
    }

    fn write(&self, row: &[Cell], columns: &[usize], least: usize, markdown: &mut String) {
        let mut cells = row.iter().peekable();
        for (index, column) in columns.iter().enumerate() {
            if index >= least && cells.peek().is_none() {
                break;
            }
            markdown.push_str("| ");
            if let Some(cell) = cells.next_if(|cell| cell.column == *column) {
                let text = &self.text[cell.text.clone()];
                if text.contains('|') {
                    markdown.push_str(&text.replace('|', "\\|"))
                } else {
                    markdown.push_str(text)
                }
                markdown.push(' ');
            }
        }
        markdown.push_str("|\n");
    }
}

/// The first row that is more than half as full as rows usually are. A title, or a label with its value, is not.
fn header(rows: &[&[Cell]]) -> usize {
    let mut lengths: Vec<usize> = rows.iter().map(|row| row.len()).filter(|length| *length > 1).collect();
    lengths.sort_unstable();
    let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(1);
    rows.iter().position(|row| 2 * row.len() > usual).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::btree_map, prelude::*, test_runner::RngSeed};

    use super::*;

    fn markdown(rows: &[&[&str]]) -> String {
        let mut grid = Grid::default();
        for (row, cells) in rows.iter().enumerate() {
            cells.iter().enumerate().for_each(|(column, text)| grid.put(row, column, text));
        }
        grid.markdown()
    }

    #[test]
    fn titles_stay_above_the_table_and_gaps_close() {
        let rows: &[&[&str]] =
            &[&["Prices"], &[], &["", "part", "", "eur"], &["", "a|b\nc", "", ""], &[], &["", "", "", "2"]];
        assert_eq!(markdown(rows), "Prices\n\n| part | eur |\n| --- | --- |\n| a\\|b c | |\n| | 2 |");
    }

    #[test]
    fn one_long_row_does_not_turn_the_others_into_titles() {
        let rows: &[&[&str]] = &[&["a", "b"], &["1", "2"], &["3", "4", "5", "6", "7"]];
        assert!(markdown(rows).starts_with("| a | b | | | |\n"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_cell_appears_once_in_order_and_under_its_column(cells in btree_map((0..8_usize, 0..6_usize), Just(()), 0..30)) {
            let mut grid = Grid::default();
            cells.keys().rev().for_each(|(row, column)| grid.put(*row, *column, &format!("r{row}c{column}")));
            let markdown = grid.markdown();
            let written: Vec<&str> = markdown.split_whitespace().filter(|word| word.starts_with('r')).collect();
            prop_assert_eq!(written, Vec::from_iter(cells.keys().map(|(row, column)| format!("r{row}c{column}"))));

            let rows = markdown.lines().filter(|line| line.starts_with('|'));
            let places: BTreeSet<_> =
                rows.flat_map(|row| row.split('|').enumerate()).filter_map(|(at, cell)| Some((at, cell.split_once('c')?.1))).collect();
            prop_assert!(places.iter().zip(places.iter().skip(1)).all(|(a, b)| a.0 < b.0 && a.1 < b.1));
        }
    }
}
