//! Lets the user interrupt a download. Every wait in this crate checks for that.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

/// How long a wait lasts between checks for an interrupt. A check may wait for an interpreter.
pub const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Interrupt {
    is_asked: Option<fn() -> bool>,
    last_look: Option<Instant>,
}

impl Interrupt {
    pub fn new(is_asked: Option<fn() -> bool>) -> Self {
        Self { is_asked, last_look: None }
    }

    pub fn check(&mut self) -> io::Result<()> {
        if self.last_look.is_none_or(|look| look.elapsed() >= TICK) {
            if self.is_asked.is_some_and(|is_asked| is_asked()) {
                return Err(io::Error::other("it was interrupted"));
            }
            self.last_look = Some(Instant::now());
        }
        Ok(())
    }

    pub fn sleep(mut self, duration: Duration) -> io::Result<()> {
        let start = Instant::now();
        while let Some(rest) = duration.checked_sub(start.elapsed()) {
            self.check()?;
            thread::sleep(rest.min(TICK));
        }
        Ok(())
    }
}
