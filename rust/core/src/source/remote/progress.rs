//! A download as its user sees it: a line on the terminal, and a chance to interrupt.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::load::LoadOptions;
use crate::source::environment::is_on;

/// Also how long a download may take without being shown at all.
const INTERVAL: Duration = Duration::from_millis(100);

pub struct Progress {
    /// The file's name, if there is a terminal to show it on.
    label: Option<String>,
    interrupted: Option<fn() -> bool>,
    pub total_bytes: Option<u64>,
    bytes: u64,
    last_update: Instant,
    line_width: usize,
}

impl Progress {
    pub fn new(file: &str, options: &LoadOptions) -> Self {
        let is_shown =
            options.progress && stderr().is_terminal() && !is_on("HF_HUB_DISABLE_PROGRESS_BARS");
        Self {
            label: is_shown.then(|| file.escape_debug().take(40).collect()),
            interrupted: options.interrupted,
            total_bytes: None,
            bytes: 0,
            last_update: Instant::now(),
            line_width: 0,
        }
    }

    pub fn advance(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes as u64;
        if self.last_update.elapsed() < INTERVAL {
            return Ok(());
        }
        self.last_update = Instant::now();
        if let Some(label) = &self.label {
            let megabytes = |bytes| format!("{:.1}", bytes as f64 / 1e6);
            let total = self.total_bytes.map(|total| format!(" of {}", megabytes(total)));
            let total = total.unwrap_or_default();
            let line = format!("Downloading {label}: {}{total} MB", megabytes(self.bytes));
            self.line_width = line.len();
            let _ = write!(stderr(), "\r{line}");
        }
        if self.interrupted.is_some_and(|interrupted| interrupted()) {
            return Err(Error::Download("the download was interrupted".into()));
        }
        Ok(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.line_width > 0 {
            let _ = write!(stderr(), "\r{}\r", " ".repeat(self.line_width));
        }
    }
}
