//! HTTP for the stores: requests, retries, redirects and credentials.
//!
//! Redirects are followed here, not by `ureq`, so that credentials go to exactly one origin and
//! the headers of the first answer are kept.

use std::cell::{Cell, OnceCell};
use std::fmt::Display;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use omnitok_error::{Error, Result};
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use super::address::{is_secure, origin, parse, resolve, without_secrets};
use super::exchange::{self, Body};
use super::interrupt::Interrupt;
use crate::environment::{is_on, seconds};

pub const LONGEST_DOWNLOAD: Duration = Duration::from_secs(15 * 60);
const MAX_LISTING_BYTES: u64 = 32 << 20;
const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A rate limit that lasts longer is an error at once.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(30);

/// Headers that only the scheme, host and port of `endpoint` may see.
pub struct Credentials {
    pub endpoint: String,
    pub headers: Vec<(&'static str, String)>,
}

pub struct Client {
    credentials: Credentials,
    /// Whether the server refused the credentials, so that they are no longer sent.
    is_anonymous: Cell<bool>,
    interrupt: Interrupt,
    /// The agent is made on first use, so a cached model never needs one.
    agent: OnceCell<Agent>,
}

/// A final answer: not a redirect, and not the server's own failure.
pub struct Reply {
    /// The requested URL, in a form that is safe to show in a message.
    pub shown: String,
    first_headers: HeaderMap,
    response: Response<Body>,
}

/// The variable that forbids the network, if one does.
pub fn offline_variable() -> Option<&'static str> {
    ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter().find(|name| is_on(name))
}

impl Client {
    pub(super) fn new(credentials: Credentials, interrupt: Interrupt) -> Self {
        Self { credentials, is_anonymous: Cell::new(false), interrupt, agent: OnceCell::new() }
    }

    /// Whether there is an access token, and the server has refused it.
    pub fn has_bad_token(&self) -> bool {
        self.is_anonymous.get()
    }

    pub fn head(&self, url: &str) -> Result<Reply> {
        self.request(&Method::HEAD, url, None)
    }

    pub fn get(&self, url: &str) -> Result<Reply> {
        self.request(&Method::GET, url, None)
    }

    pub fn get_range(&self, url: &str, start: u64, length: u64) -> Result<Reply> {
        self.request(&Method::GET, url, Some(&format!("bytes={start}-{}", start + length - 1)))
    }

    fn request(&self, method: &Method, url: &str, range: Option<&str>) -> Result<Reply> {
        if let Some(variable) = offline_variable() {
            let shown = without_secrets(url);
            return Err(Error::Download(format!(
                "{shown:?} is not cached, and {variable} forbids the network; unset it for one load"
            )));
        }
        let mut retries = 0;
        loop {
            let reply = self.follow(method, url, range)?;
            let status = reply.status();
            // The Hub refuses an expired token even for a public model.
            if status == 401 && parse(url).is_some_and(|uri| self.sends_credentials(&uri)) {
                self.is_anonymous.set(true);
                continue;
            }
            if !matches!(status, 429 | 500 | 502..) {
                return Ok(reply);
            }
            if retries == MAX_RETRIES {
                return Err(reply.failure(format!("the server is busy or broken (HTTP {status})")));
            }
            let asked = reply.header("retry-after").and_then(|value| value.parse().ok());
            let pause = asked.map_or(Duration::from_millis(250 << retries), Duration::from_secs);
            let pause = reply.rate_limit().unwrap_or(pause.min(LONGEST_PAUSE));
            if pause > LONGEST_RATE_LIMIT {
                let (shown, seconds) = (&reply.shown, pause.as_secs());
                return Err(Error::Download(format!(
                    "cannot download {shown:?}: too many requests (HTTP 429); try again in \
                     {seconds} seconds, or set HF_TOKEN for a higher limit"
                )));
            }
            self.interrupt.sleep(pause).map_err(|error| reply.failure(error))?;
            retries += 1;
        }
    }

    fn follow(&self, method: &Method, url: &str, range: Option<&str>) -> Result<Reply> {
        let shown = without_secrets(url);
        let mut uri = parse(url).ok_or_else(|| failure(&shown, "it is not a valid URL"))?;
        let mut first_headers = None;
        for _ in 0..=MAX_REDIRECTS {
            let response =
                self.send(method, &uri, range).map_err(|error| failure(&shown, error))?;
            let first = first_headers.take().unwrap_or_else(|| response.headers().clone());
            let location = text(response.headers(), "location");
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return Ok(Reply { shown, first_headers: first, response });
            };
            let next =
                resolve(&uri, location)
                    .filter(|next| is_secure(next) || !is_secure(&uri))
                    .ok_or_else(|| failure(&shown, "it redirects to an invalid or insecure URL"))?;
            // A repository that has moved only points at its new name.
            let is_move = origin(&next) == origin(&uri) && !first.contains_key("x-repo-commit");
            first_headers = (!is_move).then_some(first);
            uri = next;
        }
        Err(failure(&shown, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    fn sends_credentials(&self, uri: &Uri) -> bool {
        let Credentials { endpoint, headers } = &self.credentials;
        !(headers.is_empty() || self.is_anonymous.get())
            && parse(endpoint).is_some_and(|own| origin(&own) == origin(uri))
    }

    fn send(&self, method: &Method, uri: &Uri, range: Option<&str>) -> io::Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(uri);
        if self.sends_credentials(uri) {
            for (name, value) in &self.credentials.headers {
                request = request.header(*name, value);
            }
        }
        if let Some(range) = range {
            request = request.header("range", range);
        }
        let request = request
            .body(())
            .map_err(|_| io::Error::other("the access token has characters that no token has"))?;
        exchange::start(self.agent.get_or_init(new_agent).clone(), request, self.interrupt)
    }
}

impl Drop for Client {
    /// Shuts down any exchanges that were abandoned.
    fn drop(&mut self) {
        if let Some(agent) = self.agent.take() {
            agent.shutdown();
        }
    }
}

/// An agent that takes its proxy from the environment and its certificates from the system.
#[expect(deprecated, reason = "ring has no post-quantum keys, but builds without CMake or NASM")]
fn new_agent() -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let answer = Some(seconds("HF_HUB_ETAG_TIMEOUT", 10, 60));
    let config = Agent::config_builder()
        .user_agent(concat!("omnitok/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_resolve(answer)
        .timeout_connect(answer)
        .timeout_recv_response(answer)
        .timeout_global(Some(LONGEST_DOWNLOAD));
    config.build().new_agent()
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        text(self.response.headers(), name)
    }

    /// A header from the store itself, before it redirected to where the bytes are.
    pub fn first_header(&self, name: &str) -> Option<&str> {
        text(&self.first_headers, name)
    }

    /// How long until requests are allowed again, from a header such as `"api";r=0;t=55`.
    fn rate_limit(&self) -> Option<Duration> {
        let mut fields =
            self.header("ratelimit").filter(|_| self.status() == 429)?.split([';', ',']);
        let seconds = fields.find_map(|field| field.trim().strip_prefix("t="))?;
        seconds.parse().ok().map(Duration::from_secs)
    }

    pub fn length(&self) -> Option<u64> {
        self.response.body().length
    }

    /// The body, unless the request failed or the body is not a `T`.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if self.status() != 200 {
            return Ok(None);
        }
        let mut body = Vec::new();
        if self.length().is_none_or(|length| length <= MAX_LISTING_BYTES) {
            let read = self.response.body_mut().take(MAX_LISTING_BYTES + 1).read_to_end(&mut body);
            if read.map_err(|error| self.failure(error))? as u64 <= MAX_LISTING_BYTES {
                return Ok(serde_json::from_slice(&body).ok());
            }
        }
        Err(Error::Limit(format!(
            "the list of files at {:?} has more than {} MiB; give the URL of the tokenizer's file",
            self.shown,
            MAX_LISTING_BYTES >> 20
        )))
    }

    pub(super) fn into_body(self) -> Body {
        self.response.into_body()
    }

    pub fn failure(&self, cause: impl Display) -> Error {
        failure(&self.shown, cause)
    }
}

pub fn failure(shown: &str, cause: impl Display) -> Error {
    let cause = cause.to_string();
    let hint = if cause.contains("certificate") {
        "add the server's authority to the system's certificates, or to SSL_CERT_FILE"
    } else if cause.contains("timeout") {
        "check the network and any proxy, or raise HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT"
    } else {
        "check the network and any proxy, and try again"
    };
    let cause = cause.replace(char::is_control, " ");
    Error::Download(format!("cannot download {shown:?}: {cause}; {hint}"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
