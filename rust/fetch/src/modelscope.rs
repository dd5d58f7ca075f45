//! ModelScope's repositories.

use omnitok_error::{Error, Result};
use serde::Deserialize;

use super::environment;
use super::remote::address::escape;
use super::remote::http::{Client, Credentials};
use super::remote::{Listing, Place, Remote, Store};
use super::repository::Repository;
use crate::FetchOptions;

struct ModelScope {
    endpoint: String,
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    data: Option<Tree>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tree {
    files: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    path: String,
    r#type: Option<String>,
    sha256: Option<String>,
}

pub fn open(repository: Repository, options: &FetchOptions) -> Result<Remote> {
    let endpoint = environment::text(&["MODELSCOPE_ENDPOINT"]);
    let endpoint = endpoint.as_deref().unwrap_or("https://modelscope.cn").trim_end_matches('/');
    let headers = environment::text(&["MODELSCOPE_API_TOKEN"]).map(|token| {
        vec![
            ("authorization", format!("Bearer {token}")),
            ("cookie", format!("m_session_id={token}")),
        ]
    });
    let cache = environment::path("MODELSCOPE_CACHE")
        .unwrap_or_else(|| environment::cache_home().join("modelscope"));
    let place = Place {
        cache,
        // A `download_dir` may also hold the Hub's repository of the same name.
        folder: format!("modelscope--{}", repository.folder()),
        revision: options.revision.as_deref().unwrap_or("master"),
        credentials: Credentials {
            endpoint: endpoint.into(),
            headers: headers.unwrap_or_default(),
        },
    };
    let store = ModelScope { endpoint: endpoint.into(), id: repository.id.into() };
    Remote::open(Box::new(store), place, options)?.with_quant(repository.quant)
}

impl Store for ModelScope {
    fn list(&self, client: &Client, revision: &str) -> Result<Listing> {
        let Self { endpoint, id } = self;
        let query = format!("Revision={}&Recursive=True", escape(revision));
        let mut reply = client.get(&format!("{endpoint}/api/v1/models/{id}/repo/files?{query}"))?;
        let status = reply.status();
        if matches!(status, 401 | 403) {
            return Err(self.refusal(status));
        }
        let entries = reply.json()?.and_then(|answer: Answer| answer.data?.files);
        let entries = entries.ok_or_else(|| {
            Error::ModelNotFound(format!(
                "ModelScope has no repository {id:?} with a revision {revision:?} (HTTP {status}); \
                 check the spelling, and for a private repository set MODELSCOPE_API_TOKEN"
            ))
        })?;
        let files = entries.into_iter().filter(|entry| entry.r#type.as_deref() != Some("tree"));
        let files = files.map(|entry| (entry.path, entry.sha256)).collect();
        Ok(Listing { commit: None, files, is_complete: true })
    }

    fn url(&self, revision: &str, file: &str) -> String {
        let query = format!("Revision={}&FilePath={}", escape(revision), escape(file));
        format!("{}/api/v1/models/{}/repo?{query}", self.endpoint, self.id)
    }

    fn refusal(&self, status: u16) -> Error {
        Error::Download(format!(
            "ModelScope refuses access to {:?} (HTTP {status}); \
             set MODELSCOPE_API_TOKEN to a token that may read it",
            self.id
        ))
    }
}
