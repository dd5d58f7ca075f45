//! Downloads one file to disk, in a single response or by range requests.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::time::Instant;

use omnitok_error::{Error, Result};

use super::cache::Cache;
use super::exchange::Body;
use super::http::{Client, LONGEST_DOWNLOAD, Reply, failure};
use super::progress::Progress;

/// The size limit, which matches that of the formats. The largest tokenizer files and GGUF headers
/// have about 35 MB.
const MAX_BYTES: u64 = 128 << 20;
/// Most GGUF headers take one to four ranges of this size.
pub const RANGE_BYTES: u64 = 2 << 20;
/// Leaves room for a server that sends less than it is asked for, but not a byte at a time.
const MAX_RANGES: u64 = 4 * MAX_BYTES / RANGE_BYTES;
const BUFFER_BYTES: usize = 64 << 10;

/// A reader of a remote file, which copies all that it gives to `copy`.
pub struct Transfer<'a> {
    client: &'a Client,
    url: &'a str,
    cache: &'a Cache,
    copy: &'a File,
    progress: Progress,
    shown: String,
    body: Body,
    /// The file's size and version, if it comes by ranges.
    ranged: Option<(u64, Option<String>)>,
    range_count: u64,
    byte_offset: u64,
    start: Instant,
    /// Why reading failed. It is kept because the consumer may turn it into a misleading error.
    failure: Option<Error>,
}

impl<'a> Transfer<'a> {
    pub fn new(
        reply: Reply,
        (client, url): (&'a Client, &'a str),
        (cache, copy): (&'a Cache, &'a File),
        progress: Progress,
    ) -> Result<Self> {
        Ok(Self {
            client,
            url,
            cache,
            copy,
            progress,
            shown: reply.shown.clone(),
            ranged: if reply.status() == 206 { Some(range_at(0, &reply)?) } else { None },
            body: reply.into_body(),
            range_count: 1,
            byte_offset: 0,
            start: Instant::now(),
            failure: None,
        })
    }

    /// Copies the whole file.
    pub fn finish(mut self) -> Result<()> {
        self.check_size(self.body.length.unwrap_or(0))?;
        let mut buffer = vec![0; BUFFER_BYTES];
        while self.step(&mut buffer)? > 0 {}
        Ok(())
    }

    /// Copies as much as `consume` reads, and at most a buffer more.
    pub fn feed(mut self, consume: &dyn Fn(&mut dyn Read) -> Result<()>) -> Result<()> {
        let outcome = consume(&mut BufReader::with_capacity(BUFFER_BYTES, &mut self));
        self.failure.map_or(outcome, Err)
    }

    fn step(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut count = self.receive(buffer)?;
        if count == 0 && self.ranged.as_ref().is_some_and(|(size, _)| self.byte_offset < *size) {
            self.next_range()?;
            count = self.receive(buffer)?;
        }
        self.byte_offset += count as u64;
        self.check_size(self.byte_offset)?;
        self.copy.write_all(&buffer[..count]).map_err(|error| self.cache.unwritable(error))?;
        self.progress.show(self.byte_offset);
        Ok(count)
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.start.elapsed() > LONGEST_DOWNLOAD {
            return Err(failure(&self.shown, format!("it takes over {LONGEST_DOWNLOAD:?}")));
        }
        self.body.read(buffer).map_err(|error| {
            failure(&self.shown, format!("it broke off after {} bytes ({error})", self.byte_offset))
        })
    }

    fn next_range(&mut self) -> Result<()> {
        if self.range_count == MAX_RANGES {
            return Err(failure(&self.shown, format!("it comes in more than {MAX_RANGES} parts")));
        }
        self.range_count += 1;
        let reply = self.client.get_range(self.url, self.byte_offset, RANGE_BYTES)?;
        if Some(range_at(self.byte_offset, &reply)?) != self.ranged {
            return Err(reply.failure("the file changed during the download"));
        }
        self.body = reply.into_body();
        Ok(())
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes <= MAX_BYTES {
            return Ok(());
        }
        Err(Error::Limit(format!(
            "{:?} has more than {} MiB, which is too much for a tokenizer; \
             name the tokenizer's file, not the model's weights",
            self.shown,
            MAX_BYTES >> 20
        )))
    }
}

impl Read for Transfer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.step(buffer).map_err(|error| io::Error::other(self.failure.insert(error).clone()))
    }
}

/// The size and the version of the file, from an answer that must start at `byte_offset`.
fn range_at(byte_offset: u64, reply: &Reply) -> Result<(u64, Option<String>)> {
    let size = || {
        let range = reply.header("content-range").filter(|_| reply.status() == 206)?;
        let (_, size) = range.strip_prefix(&format!("bytes {byte_offset}-"))?.split_once('/')?;
        size.parse().ok()
    };
    let size = size().ok_or_else(|| reply.failure("the server sent the wrong range"))?;
    Ok((size, reply.header("etag").map(String::from)))
}
