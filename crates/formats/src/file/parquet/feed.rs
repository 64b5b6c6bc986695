//! The pages of one column, on their way to the library's decoder.
//!
//! A decoder takes the same number of rows for each batch. To change that number a new one is opened, and told to
//! skip the rows that are done. It is given the dictionary, a stand-in for the pages that are done, and the pages that
//! are still held, so no page is fetched or unpacked twice.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};

/// A page of values, and its place in its row group.
pub struct DataPage {
    pub page: Page,
    /// How many rows begin in earlier pages.
    pub rows_before: usize,
    /// Whether it opens with the rest of the last of those rows.
    pub continues_row: bool,
    /// Whether no more values follow. Only a column of lists or maps needs to know.
    pub is_last: bool,
}

/// The pages of one column that a new decoder would need.
#[derive(Default)]
pub struct HeldPages {
    dictionary: Option<Page>,
    pages: VecDeque<DataPage>,
    /// Leads to the latest `Feed`.
    feed: Option<Sender<Item>>,
}

impl HeldPages {
    pub fn add_dictionary(&mut self, page: Page) -> Result<()> {
        if self.dictionary.replace(page.clone()).is_some() {
            return Err(ParquetError::General("a column has two dictionaries".into()));
        }
        self.send(&page, false);
        Ok(())
    }

    pub fn add(&mut self, data: DataPage) {
        self.send(&data.page, data.is_last);
        self.pages.push_back(data);
    }

    /// Lets go of the pages that only the first `done` rows need. The last page that was read is always kept.
    pub fn release(&mut self, done: usize) {
        while self.pages.get(1).is_some_and(|second| second.rows_before <= done) {
            self.pages.pop_front();
        }
    }

    /// The pages for a new decoder. The `Feed` before it gets no more.
    pub fn new_feed(&mut self) -> Feed {
        let (sender, items) = mpsc::channel();
        self.feed = Some(sender);
        if let Some(dictionary) = &self.dictionary {
            self.send(dictionary, false);
        }
        // The decoder takes the rest of a row for a row of its own, and skips it with the others.
        let rows_gone = |first: &DataPage| first.rows_before.saturating_sub(usize::from(first.continues_row));
        if let Some(rows) = self.pages.front().map(rows_gone).filter(|rows| *rows > 0) {
            self.send_item(Item::Gone { rows });
        }
        for data in &self.pages {
            self.send(&data.page, data.is_last);
        }
        Feed { items, next: None, has_ended: false }
    }

    fn send(&self, page: &Page, is_last: bool) {
        self.send_item(Item::Page { page: Box::new(page.clone()), is_last });
    }

    fn send_item(&self, item: Item) {
        if let Some(feed) = &self.feed {
            // This fails only if no decoder reads the column.
            let _ = feed.send(item);
        }
    }
}

enum Item {
    Page {
        page: Box<Page>,
        is_last: bool,
    },
    /// The stand-in for the pages that were let go.
    Gone {
        rows: usize,
    },
}

/// What a decoder reads a column from. Each page has been sent before the decoder is asked for its rows.
pub struct Feed {
    items: Receiver<Item>,
    next: Option<Item>,
    /// Whether the column's last page has been handed out.
    has_ended: bool,
}

impl Feed {
    fn take_item(&mut self) -> Option<Item> {
        self.next.take().or_else(|| self.items.try_recv().ok())
    }
}

impl PageReader for Feed {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.take_item() {
            None => Ok(None),
            Some(Item::Gone { .. }) => Err(ParquetError::General("its columns disagree on their rows".into())),
            Some(Item::Page { page, is_last }) => {
                self.has_ended = is_last;
                Ok(Some(*page))
            }
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.next = self.take_item();
        Ok(self.next.as_ref().map(|item| match item {
            Item::Gone { rows } => PageMetadata { num_rows: Some(*rows), num_levels: None, is_dict: false },
            Item::Page { page, .. } => {
                let num_levels = Some(page.num_values() as usize);
                PageMetadata { num_rows: None, num_levels, is_dict: page.is_dictionary_page() }
            }
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.take_item();
        Ok(())
    }

    /// Elsewhere the levels alone tell where a row ends, as they did when it was weighed.
    fn at_record_boundary(&mut self) -> Result<bool> {
        Ok(self.has_ended)
    }
}

impl Iterator for Feed {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
