//! One file at a URL, and those beside it.

use omnitok_error::{Error, Result};
use percent_encoding::percent_decode_str;

use super::remote::address::{escape_path, parse, without_secrets};
use super::remote::hash::short_hash;
use super::remote::http::Client;
use super::remote::{Listing, Place, Remote, Store, is_inside};
use super::{environment, hub};
use crate::FetchOptions;

struct Url {
    url: String,
    folder: String,
    file: String,
}

pub fn open(url: &str, options: &FetchOptions) -> Result<Remote> {
    let uri = parse(url).ok_or_else(|| {
        let shown = without_secrets(url);
        Error::Argument(format!("{shown:?} is not a valid URL; check its host and its escapes"))
    })?;
    let (folder, file) = uri.path().rsplit_once('/').unwrap_or_default();
    let file = percent_decode_str(file).decode_utf8_lossy();
    let file = if is_inside(&file) && !file.contains('/') { &file } else { "download" };
    let root: Vec<_> = url.split(['/', '?', '#']).take(3).collect();
    let folder = format!("{}{folder}", root.join("/"));
    let store = Url { url: uri.to_string(), folder, file: file.into() };
    let place = Place {
        cache: environment::cache_dir().join("urls"),
        folder: format!("url--{}", short_hash(&store.url)),
        revision: "main",
        credentials: hub::credentials(),
    };
    Ok(Remote::open(Box::new(store), place, options)?.with_single(file))
}

impl Store for Url {
    fn list(&self, _: &Client, _: &str) -> Result<Listing> {
        Ok(Listing { files: [(self.file.clone(), None)].into(), ..Listing::default() })
    }

    fn url(&self, _: &str, file: &str) -> String {
        if file == self.file {
            return self.url.clone();
        }
        format!("{}/{}", self.folder, escape_path(file))
    }

    fn refusal(&self, status: u16) -> Error {
        Error::Download(format!(
            "the server refuses access to {:?} (HTTP {status}); download the file yourself and \
             give its path, or for a file on the Hub set HF_TOKEN",
            without_secrets(&self.url)
        ))
    }
}
