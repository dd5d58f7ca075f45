//! Reads a pipe on a thread of its own, so that the caller can look for Ctrl-C while it waits.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use omnitok::interrupt::INTERVAL;

/// What a pipe holds on Linux.
const CHUNK_BYTES: usize = 64 << 10;

/// A reader that fails with `WouldBlock` now and then, for as long as its pipe is silent or slow.
pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    unread: VecDeque<u8>,
    has_paused: bool,
}

impl Pipe {
    pub fn new(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(16);
        let mut buffer = vec![0; CHUNK_BYTES];
        let read = move || loop {
            match source.read(&mut buffer) {
                Ok(0) => return,
                Ok(count) if sender.send(Ok(buffer[..count].to_vec())).is_err() => return,
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(INTERVAL),
                Err(error) => return drop(sender.send(Err(error))),
            }
        };
        thread::Builder::new().spawn(read)?;
        Ok(Self { chunks, unread: VecDeque::new(), has_paused: false })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            // Pausing after each chunk keeps a steady trickle from hiding Ctrl-C.
            self.has_paused = !self.has_paused;
            if self.has_paused {
                return Err(ErrorKind::WouldBlock.into());
            }
            match self.chunks.recv_timeout(INTERVAL) {
                Ok(chunk) => self.unread = chunk?.into(),
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::WouldBlock.into()),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.unread.read(buffer)
    }
}
