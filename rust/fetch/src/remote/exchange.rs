//! One HTTP request and its response. They block a thread of their own, so that the caller can give up
//! at any stage: because the user says so, or because the server stalls.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::http::{Request, Response};

use super::interrupt::{Interrupt, TICK};
use crate::environment::seconds;

/// A download that brings fewer bytes than this in one [`stall_timeout`] counts as stalled.
const MIN_BYTES_PER_SECOND: u64 = 1 << 10;
const CHUNK_BYTES: usize = 64 << 10;

/// The body of a response, as it arrives.
pub struct Body {
    /// What the server says that it will send.
    pub length: Option<u64>,
    /// The body's chunks, of which the last is empty. This is `None` once that one has arrived.
    chunks: Option<Receiver<io::Result<Vec<u8>>>>,
    chunk: Cursor<Vec<u8>>,
    interrupt: Interrupt,
    stall_timeout: Duration,
    /// The time spent waiting, and the bytes received, since the download last made progress.
    waited: Duration,
    received_bytes: u64,
}

/// How long a download may make no progress.
pub fn stall_timeout() -> Duration {
    seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30, 300)
}

/// Sends `request`, and waits for the head of the response.
pub fn start(
    agent: Agent,
    request: Request<()>,
    mut interrupt: Interrupt,
) -> io::Result<Response<Body>> {
    let ((head_sender, head), (chunk_sender, chunks)) = (sync_channel(1), sync_channel(2));
    thread::Builder::new().spawn(move || match agent.run(request) {
        Ok(response) => {
            let (parts, body) = response.into_parts();
            let _ = head_sender.send(Ok((parts, body.content_length())));
            forward(body.into_reader(), &chunk_sender);
        }
        Err(error) => drop(head_sender.send(Err(error.into_io()))),
    })?;
    // The agent's own timeouts bound this wait.
    let (parts, length) = loop {
        if let Some(head) = receive(&head, &mut interrupt)? {
            break head;
        }
    };
    let body = Body {
        length,
        chunks: Some(chunks),
        chunk: Cursor::default(),
        interrupt,
        stall_timeout: stall_timeout(),
        waited: Duration::ZERO,
        received_bytes: 0,
    };
    Ok(Response::from_parts(parts, body))
}

/// Sends `body` to the channel in chunks, until it ends or the receiver is gone.
fn forward(mut body: impl Read, chunks: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let chunk = body.read(&mut buffer).map(|count| buffer[..count].to_vec());
        let is_last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
        if chunks.send(chunk).is_err() || is_last {
            return;
        }
    }
}

/// Waits one tick for a message, and returns `None` if none arrives.
fn receive<T>(from: &Receiver<io::Result<T>>, interrupt: &mut Interrupt) -> io::Result<Option<T>> {
    interrupt.check()?;
    match from.recv_timeout(TICK) {
        Ok(outcome) => outcome.map(Some),
        Err(RecvTimeoutError::Timeout) => Ok(None),
        Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("the connection is gone")),
    }
}

impl Body {
    fn keep_pace(&mut self, byte_count: usize, waited: Duration) -> io::Result<()> {
        let least_bytes = MIN_BYTES_PER_SECOND * self.stall_timeout.as_secs();
        self.received_bytes += byte_count as u64;
        // Time for which this process was suspended is not the server's fault.
        self.waited += waited.min(TICK);
        if self.received_bytes >= least_bytes {
            (self.received_bytes, self.waited) = (0, Duration::ZERO);
        } else if self.waited > self.stall_timeout {
            return Err(io::Error::other(format!(
                "timeout: less than {} KiB came in {:?}",
                least_bytes >> 10,
                self.stall_timeout
            )));
        }
        Ok(())
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64
            && let Some(chunks) = &self.chunks
        {
            let start = Instant::now();
            match receive(chunks, &mut self.interrupt)? {
                Some(chunk) if chunk.is_empty() => self.chunks = None,
                chunk => {
                    self.chunk = Cursor::new(chunk.unwrap_or_default());
                    self.keep_pace(self.chunk.get_ref().len(), start.elapsed())?;
                }
            }
        }
        self.chunk.read(buffer)
    }
}
