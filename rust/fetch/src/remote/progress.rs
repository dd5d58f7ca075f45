//! A download's progress line on the terminal.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use crate::environment::is_on;

/// The time between updates. A download that ends sooner is not shown at all.
const INTERVAL: Duration = Duration::from_millis(100);

pub struct Progress {
    /// The file's name, if there is a terminal to show it on.
    label: Option<String>,
    total_bytes: Option<u64>,
    last_update: Instant,
    line_width: usize,
}

impl Progress {
    pub fn new(file: &str, total_bytes: Option<u64>, is_wanted: bool) -> Self {
        let is_shown =
            is_wanted && stderr().is_terminal() && !is_on("HF_HUB_DISABLE_PROGRESS_BARS");
        Self {
            label: is_shown.then(|| file.escape_debug().take(40).collect()),
            total_bytes,
            last_update: Instant::now(),
            line_width: 0,
        }
    }

    pub fn show(&mut self, done_bytes: u64) {
        if let Some(label) = &self.label
            && self.last_update.elapsed() >= INTERVAL
        {
            self.last_update = Instant::now();
            let megabytes = |bytes| format!("{:.1}", bytes as f64 / 1e6);
            let total = self.total_bytes.map(|total| format!(" of {}", megabytes(total)));
            let total = total.unwrap_or_default();
            let line = format!("Downloading {label}: {}{total} MB", megabytes(done_bytes));
            self.line_width = line.len();
            let _ = write!(stderr(), "\r{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.line_width > 0 {
            let _ = write!(stderr(), "\r{}\r", " ".repeat(self.line_width));
        }
    }
}
