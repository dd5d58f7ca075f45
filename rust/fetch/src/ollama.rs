//! The models that Ollama has pulled to this machine. Ollama itself need not be running.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use omnitok_error::{Error, Result};
use serde::Deserialize;

use super::environment;
use super::local::{Local, file_names, unreadable};
use super::remote::hash::{SHA256_DIGITS, is_hex};

/// Each folder of manifests, and its name for Ollama's own registry. The newer comes first.
const LAYOUTS: [(&str, &str); 2] =
    [("manifests-v2", "ollama.com"), ("manifests", "registry.ollama.ai")];

/// A model's layers, or else a list with a manifest for each runner.
#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Layer>>,
    manifests: Option<Vec<Manifest>>,
    /// In a list, the blob that has this manifest, unless its layers are written out.
    digest: Option<String>,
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
        for (folder, registry) in LAYOUTS {
            if let Some(manifest) = find_manifest(root.join(folder), registry, name)? {
                return Local::open(&model_file(root, &manifest, name)?);
            }
        }
    }
    Err(Error::ModelNotFound(format!(
        "Ollama has no model {name:?} in {:?}; get it with `ollama pull`, \
         or set OLLAMA_MODELS to the store that has it",
        roots[0]
    )))
}

/// Ollama ignores case. Following only names that a folder lists also keeps us inside the store.
fn find_manifest(mut path: PathBuf, registry: &str, name: &str) -> Result<Option<PathBuf>> {
    let (model, tag) =
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
    let parts = match *model.split('/').collect::<Vec<_>>() {
        [model] => [registry, "library", model, tag],
        [namespace, model] => [registry, namespace, model, tag],
        [host, namespace, model] => {
            let is_own = LAYOUTS.iter().any(|(_, own)| own.eq_ignore_ascii_case(host));
            [if is_own { registry } else { host }, namespace, model, tag]
        }
        _ => return Ok(None),
    };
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
    let read = |path: &Path| -> Result<Manifest> {
        let json = fs::read(path).map_err(|error| unreadable(path, &error))?;
        serde_json::from_slice(&json).map_err(|_| damaged("is damaged"))
    };
    let path_of = |digest: &str| -> Result<PathBuf> {
        let hash = digest.strip_prefix("sha256:").filter(|hash| is_hex(hash, SHA256_DIGITS));
        let hash = hash.ok_or_else(|| damaged("has a digest that is not a SHA-256"))?;
        Ok(root.join(format!("blobs/sha256-{hash}")))
    };
    let Manifest { layers, manifests, .. } = read(manifest)?;
    let mut layers = layers.unwrap_or_default();
    // Only the manifests for this machine's runners have been pulled.
    for listed in manifests.into_iter().flatten() {
        let path = listed.digest.as_deref().map(path_of).transpose()?;
        let pulled = path.filter(|path| path.is_file()).map(|path| read(&path)).transpose()?;
        layers.extend(pulled.unwrap_or(listed).layers.into_iter().flatten());
    }
    let is_model = |layer: &&Layer| layer.media_type == "application/vnd.ollama.image.model";
    let layer = layers.iter().find(is_model).ok_or_else(|| {
        Error::Unsupported(format!(
            "Ollama keeps no GGUF file for {name:?}, which runs in the cloud or is stored as \
             tensors; load the model's Hub repository instead"
        ))
    })?;
    let blob = path_of(&layer.digest)?;
    if matches!(blob.try_exists(), Ok(false)) {
        return Err(damaged("names a file that is missing"));
    }
    Ok(blob)
}
