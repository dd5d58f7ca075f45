//! The Hugging Face Hub and its mirrors, with the cache and the variables of `huggingface_hub`.

use std::fs;
use std::path::PathBuf;

use omnitok_catalog::CATALOG;
use omnitok_error::{Error, Result};
use serde::Deserialize;

use super::environment::{self, is_on};
use super::remote::address::{escape, escape_path};
use super::remote::hash::{SHA1_DIGITS, is_hex};
use super::remote::http::{Client, Credentials, Reply};
use super::remote::{Listing, Place, Remote, Store};
use super::repository::Repository;
use crate::FetchOptions;

struct Hub {
    endpoint: String,
    id: String,
}

#[derive(Deserialize)]
struct RepositoryInfo {
    sha: Option<String>,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

pub fn open(repository: Repository, options: &FetchOptions) -> Result<Remote> {
    let cache = environment::path("HF_HUB_CACHE")
        .or_else(|| environment::path("HUGGINGFACE_HUB_CACHE"))
        .unwrap_or_else(|| home().join("hub"));
    let place = Place {
        cache,
        folder: repository.folder(),
        revision: options.revision.as_deref().unwrap_or("main"),
        credentials: credentials(),
    };
    let hub = Hub { endpoint: endpoint(), id: repository.id.into() };
    Remote::open(Box::new(hub), place, options)?.with_quant(repository.quant)
}

fn home() -> PathBuf {
    environment::path("HF_HOME").unwrap_or_else(|| environment::cache_home().join("huggingface"))
}

fn endpoint() -> String {
    let endpoint = environment::text(&["HF_ENDPOINT"]);
    endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into()
}

/// The user's token, for the Hub's host.
pub fn credentials() -> Credentials {
    let saved = || {
        let path = environment::path("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
        let text = fs::read_to_string(path).ok()?;
        Some(text.trim_start_matches('\u{feff}').trim().to_owned())
    };
    let token = environment::text(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]).or_else(saved);
    let token = token.filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"));
    let headers = token.map(|token| ("authorization", format!("Bearer {token}")));
    Credentials { endpoint: endpoint(), headers: headers.into_iter().collect() }
}

impl Hub {
    fn not_found(&self, revision: &str, reply: &Reply) -> Error {
        if reply.first_header("x-error-code") == Some("GatedRepo") {
            return self.refusal(reply.status());
        }
        Error::ModelNotFound(format!(
            "the Hub has no repository {:?} with a revision {revision:?} (HTTP {}); check the \
             spelling, and for a private repository set HF_TOKEN to a valid token",
            self.id,
            reply.status()
        ))
    }

    fn probe(&self, client: &Client, revision: &str, no_listing: &Reply) -> Result<Listing> {
        let mut listing = Listing::default();
        for file in CATALOG.files.to_probe() {
            let reply =
                client.head(&self.url(listing.commit.as_deref().unwrap_or(revision), file))?;
            match reply.status() {
                200 => listing.files.insert(file.into(), None),
                404 => continue,
                _ => return Err(self.not_found(revision, &reply)),
            };
            let commit =
                reply.first_header("x-repo-commit").filter(|commit| is_hex(commit, SHA1_DIGITS));
            listing.commit = listing.commit.or(commit.map(String::from));
        }
        if listing.files.is_empty() {
            Err(self.not_found(revision, no_listing))
        } else {
            Ok(listing)
        }
    }
}

impl Store for Hub {
    fn list(&self, client: &Client, revision: &str) -> Result<Listing> {
        let Self { endpoint, id } = self;
        let mut reply =
            client.get(&format!("{endpoint}/api/models/{id}/revision/{}", escape(revision)))?;
        if reply.status() == 401 && client.has_bad_token() {
            return Err(Error::Download(format!(
                "the Hub refuses the access token (HTTP 401), and has no public repository {id:?}; \
                 the token may have expired, so set HF_TOKEN to a new one"
            )));
        }
        if matches!(reply.status(), 401 | 403) || reply.first_header("x-error-code").is_some() {
            return Err(self.not_found(revision, &reply));
        }
        let Some(RepositoryInfo { sha, siblings }) = reply.json()? else {
            return self.probe(client, revision, &reply);
        };
        let files = siblings.into_iter().map(|sibling| sibling.rfilename);
        Ok(Listing { commit: sha, ..Listing::of(files) })
    }

    fn url(&self, revision: &str, file: &str) -> String {
        format!("{}/{}/resolve/{}/{}", self.endpoint, self.id, escape(revision), escape_path(file))
    }

    /// Returns the file's hash. Some mirrors send it only in answer to HEAD.
    fn hash(&self, client: &Client, url: &str, reply: &Reply) -> Result<Option<String>> {
        match etag(reply) {
            None => {
                Ok(Some(client.head(url)?).filter(|it| it.status() == 200).as_ref().and_then(etag))
            }
            told => Ok(told),
        }
    }

    fn refusal(&self, status: u16) -> Error {
        Error::Download(format!(
            "the Hub repository {:?} is gated or private (HTTP {status}); accept its terms on its \
             page, and set HF_TOKEN to a token of that account",
            self.id
        ))
    }
}

/// Returns the Hub's own ETag. The host that serves a large file has one too, but it is no hash.
fn etag(reply: &Reply) -> Option<String> {
    let etag = reply.first_header("x-linked-etag").or_else(|| reply.first_header("etag"))?;
    Some(etag.trim_start_matches("W/").trim_matches('"').into())
}
