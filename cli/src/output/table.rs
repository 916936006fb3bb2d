//! Tables as kubectl prints them: no borders, one line a row, so that `grep` and `awk` work.

use std::fmt;

use anstyle::Style;

use super::{style, text};

const GAP: usize = 3;

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(style: Style, words: impl fmt::Display) -> Self {
        Self {
            text: text::line(&words.to_string()),
            style,
        }
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

impl<T: fmt::Display> From<T> for Cell {
    fn from(words: T) -> Self {
        Self::styled(style::PLAIN, words)
    }
}

/// Its cells are made safe for a terminal.
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[Cell; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(header: [&str; COLUMNS]) -> Self {
        Self {
            rows: vec![header.map(|title| Cell::styled(style::BOLD, title))],
        }
    }

    pub fn row(&mut self, cells: [Cell; COLUMNS]) {
        self.rows.push(cells);
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows
                .iter()
                .map(|row| row[column].width())
                .max()
                .unwrap_or(0)
        });
        for row in &self.rows {
            // Padding is owed until there is text after it, so no line ends in spaces.
            let mut owed = 0;
            for (cell, width) in row.iter().zip(widths) {
                if !cell.text.is_empty() {
                    let Cell { text, style } = cell;
                    write!(out, "{}{style}{text}{style:#}", " ".repeat(owed))?;
                    owed = 0;
                }
                owed += width - cell.width() + GAP;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_a_row_stays_one_line() {
        let mut table = Table::new(["NAME", "N", "NOTE"]);
        table.row(["a-long-name".into(), 1.into(), "".into()]);
        table.row(["b".into(), "".into(), "two\nlines".into()]);
        let plain = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(
            plain,
            "NAME          N   NOTE\na-long-name   1\nb                 two lines\n"
        );
    }
}
