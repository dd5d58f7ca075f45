//! All of the core's networking.
//!
//! Redirects are followed here, not by `ureq`, so that credentials go to exactly one origin and
//! the headers of the first answer are kept. A URL may hold secrets too, so messages show it only
//! through [`without_secrets`].

use std::cell::OnceCell;
use std::fmt::Display;
use std::io::Read;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::{HeaderMap, Method, Request, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::error::{Error, Result};
use crate::source::environment::{is_on, seconds};

pub const LONGEST_DOWNLOAD: Duration = Duration::from_secs(15 * 60);
const MAX_LISTING_BYTES: u64 = 32 << 20;
const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Headers that only the scheme, host and port of `endpoint` may see.
pub struct Credentials {
    pub endpoint: String,
    pub headers: Vec<(&'static str, String)>,
}

pub struct Client {
    credentials: Credentials,
    /// Made on first use, which for a cached model is never.
    agent: OnceCell<Agent>,
}

/// A final answer: not a redirect, and not the server's own failure.
pub struct Reply {
    /// What was asked for, fit for a message.
    pub shown: String,
    first_headers: HeaderMap,
    response: Response<Body>,
}

/// The variable that forbids the network, if one does.
pub fn offline_variable() -> Option<&'static str> {
    ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter().find(|name| is_on(name))
}

impl Client {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, agent: OnceCell::new() }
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
            if !matches!(status, 429 | 500 | 502..) {
                return Ok(reply);
            }
            if retries == MAX_RETRIES {
                return Err(reply.failure(format!("the server is busy or broken (HTTP {status})")));
            }
            let asked = reply.header("retry-after").and_then(|value| value.parse().ok());
            let pause = asked.map_or(Duration::from_millis(250 << retries), Duration::from_secs);
            thread::sleep(pause.min(LONGEST_PAUSE));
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
        Err(failure(&shown, "it redirects in a circle"))
    }

    fn send(
        &self,
        method: &Method,
        uri: &Uri,
        range: Option<&str>,
    ) -> Result<Response<Body>, ureq::Error> {
        let mut request = Request::builder().method(method).uri(uri);
        if parse(&self.credentials.endpoint).is_some_and(|own| origin(&own) == origin(uri)) {
            for (name, value) in &self.credentials.headers {
                request = request.header(*name, value);
            }
        }
        if let Some(range) = range {
            request = request.header("range", range);
        }
        let request = request.body(()).map_err(|_| {
            std::io::Error::other("the access token has characters that no token has")
        })?;
        self.agent.get_or_init(new_agent).run(request)
    }
}

/// An agent that takes its proxy from the environment and its certificates from the system.
#[expect(deprecated, reason = "ring has no post-quantum keys, but builds without CMake or NASM")]
fn new_agent() -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let answer = Some(seconds("HF_HUB_ETAG_TIMEOUT", 10, 60));
    let silence = Some(seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30, 300));
    let config = Agent::config_builder()
        .user_agent(concat!("omnitok/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_resolve(answer)
        .timeout_connect(answer)
        .timeout_recv_response(answer)
        .timeout_per_read(silence)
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

    pub fn length(&self) -> Option<u64> {
        self.response.body().content_length()
    }

    /// The body, unless the request failed or the body is not a `T`.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if self.status() != 200 {
            return Ok(None);
        }
        let body = self.response.body_mut().with_config().limit(MAX_LISTING_BYTES).read_to_vec();
        Ok(serde_json::from_slice(&body.map_err(|error| self.failure(error))?).ok())
    }

    pub fn into_body(self) -> impl Read + 'static {
        self.response.into_body().into_reader()
    }

    pub fn failure(&self, cause: impl Display) -> Error {
        failure(&self.shown, cause)
    }
}

pub fn failure(shown: &str, cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cure = if cause.contains("certificate") {
        "add the server's authority to the system's certificates, or to SSL_CERT_FILE"
    } else {
        "check the network and any proxy, and try again"
    };
    let cause = cause.trim_start_matches("io: ").replace(char::is_control, " ");
    Error::Download(format!("cannot download {shown:?}: {cause}; {cure}"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// An `http` or `https` URL.
pub fn parse(url: &str) -> Option<Uri> {
    let uri: Uri = url.replace(' ', "%20").parse().ok()?;
    (matches!(uri.scheme_str()?, "http" | "https") && !uri.host()?.is_empty()).then_some(uri)
}

fn is_secure(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn origin(uri: &Uri) -> (bool, Option<String>, u16) {
    let port = uri.port_u16().unwrap_or(if is_secure(uri) { 443 } else { 80 });
    (is_secure(uri), uri.host().map(str::to_lowercase), port)
}

/// Where a `Location` header leads from `base`.
fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (base.scheme_str()?, base.authority()?);
    let has_scheme = location.split(['/', '?']).next()?.contains(':');
    parse(&match location.as_bytes() {
        _ if has_scheme => location.into(),
        [b'/', b'/', ..] => format!("{scheme}:{location}"),
        [b'/', ..] => format!("{scheme}://{authority}{location}"),
        [b'?', ..] => format!("{scheme}://{authority}{}{location}", base.path()),
        _ => format!("{scheme}://{authority}{}/{location}", base.path().rsplit_once('/')?.0),
    })
}

/// `url` less its user, password and query.
pub fn without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// `text` as one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn escape_path(path: &str) -> String {
    escape(path).replace("%2F", "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_relative_to_the_request() {
        let base = parse("https://a.example/x/y?q").unwrap();
        for (location, expected) in [
            ("http://b.example/z", Some("http://b.example/z")),
            ("//b.example/z", Some("https://b.example/z")),
            ("/z?u=http://c", Some("https://a.example/z?u=http://c")),
            ("z", Some("https://a.example/x/z")),
            ("?r", Some("https://a.example/x/y?r")),
            ("ftp://b.example/z", None),
        ] {
            assert_eq!(resolve(&base, location).map(|uri| uri.to_string()).as_deref(), expected);
        }
    }

    #[test]
    fn an_origin_is_a_scheme_a_host_and_a_port() {
        let of = |url| origin(&parse(url).unwrap());
        assert_eq!(of("https://a.example"), of("https://A.example:443/x"));
        for other in ["http://a.example:443", "https://a.example:1", "https://a.example@b.example"]
        {
            assert_ne!(of("https://a.example"), of(other));
        }
    }
}
