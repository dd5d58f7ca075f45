//! The models that Ollama has pulled to this machine. Ollama itself need not be running.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use omnitok_error::{Error, Result};
use serde::Deserialize;

use super::environment;
use super::local::{Local, file_names, unreadable};
use super::remote::hash::{SHA256_DIGITS, is_hex};

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

/// The GGUF file of `[[host/]namespace/]model[:tag]`.
pub fn open(name: &str) -> Result<Local> {
    let roots = match environment::path("OLLAMA_MODELS") {
        Some(root) => vec![root],
        None => ["~/.ollama/models", "/usr/share/ollama/.ollama/models"]
            .map(environment::expand_home)
            .into(),
    };
    for root in &roots {
        if let Some(manifest) = find_manifest(root, name)? {
            return Local::open(&model_file(root, &manifest, name)?);
        }
    }
    Err(Error::ModelNotFound(format!(
        "Ollama has no model {name:?} in {:?}; get it with `ollama pull`, \
         or set OLLAMA_MODELS to the store that has it",
        roots[0]
    )))
}

/// Ollama ignores case. Following only names that a folder lists also keeps us inside the store.
fn find_manifest(root: &Path, name: &str) -> Result<Option<PathBuf>> {
    let (model, tag) =
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
    let parts = match *model.split('/').collect::<Vec<_>>() {
        [model] => ["registry.ollama.ai", "library", model, tag],
        [namespace, model] => ["registry.ollama.ai", namespace, model, tag],
        [host, namespace, model] => [host, namespace, model, tag],
        _ => return Ok(None),
    };
    let mut path = root.join("manifests");
    for part in parts {
        let names = match file_names(&path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(unreadable(&path, &error));
            }
            names => names.unwrap_or_default(),
        };
        let alike = names.iter().filter(|name| name.eq_ignore_ascii_case(part));
        let Some(found) = alike.max_by_key(|name| *name == part) else { return Ok(None) };
        path.push(found);
    }
    Ok(path.is_file().then_some(path))
}

fn model_file(root: &Path, manifest: &Path, name: &str) -> Result<PathBuf> {
    let damaged = |fault: &str| {
        Error::Format(format!("Ollama's manifest {manifest:?} {fault}; pull {name:?} again"))
    };
    let json = fs::read(manifest).map_err(|error| unreadable(manifest, &error))?;
    let Manifest { layers } = serde_json::from_slice(&json).map_err(|_| damaged("is damaged"))?;
    let is_model = |layer: &Layer| layer.media_type == "application/vnd.ollama.image.model";
    let layer = layers.into_iter().flatten().find(is_model).ok_or_else(|| {
        Error::Unsupported(format!(
            "Ollama keeps no GGUF file for {name:?}, which runs in the cloud or is stored as \
             tensors; load the model's Hub repository instead"
        ))
    })?;
    let hash = layer.digest.strip_prefix("sha256:").filter(|hash| is_hex(hash, SHA256_DIGITS));
    let hash = hash.ok_or_else(|| damaged("has a digest that is not a SHA-256"))?;
    let blob = root.join(format!("blobs/sha256-{hash}"));
    if matches!(blob.try_exists(), Ok(false)) {
        return Err(damaged("names a file that is missing"));
    }
    Ok(blob)
}
