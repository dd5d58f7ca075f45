"""OpenAI's ranks: from the package, from tiktoken's cache or from OpenAI, checked by SHA-256."""

import contextlib
import functools
import hashlib
import os
import tempfile
import time
from pathlib import Path

from omnitok._fallback import catalog
from omnitok._fallback.files import ranks
from omnitok._fallback.spec import Spec
from omnitok.errors import DownloadError

URL = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"
#: Only the offline wheel has this folder.
PACKAGED = Path(__file__).parents[2] / "ranks"

_MAX_BYTES = 8 << 20
_SILENCE_SECONDS = 30
_DOWNLOAD_SECONDS = 600


def read(encoding: str, exact: bool) -> Spec:
    """Return the tokenizer of one of the catalog's encodings."""
    row = catalog.table()["encodings"][encoding]
    return ranks.spec(
        _parsed(row["ranks"]),
        catalog.pattern(encoding),
        catalog.special_tokens(row),
        f"{encoding}:{catalog.table()['ranks'][row['ranks']]}",
        exact=exact,
    )


def rank_file(name: str) -> bytes:
    """The content of one of the catalog's rank files. A damaged copy is passed over."""
    url = URL.format(name)
    cached = tiktoken_cache(url)
    for path in filter(None, [PACKAGED / f"{name}.tiktoken", cached]):
        with contextlib.suppress(OSError):
            if is_published(name, content := path.read_bytes()):
                return content

    content = _download(url)
    if not is_published(name, content):
        raise DownloadError(f"{url} gave other content than OpenAI published; is a proxy between?")
    if cached is not None:
        keep(cached, content)
    return content


def is_published(name: str, content: bytes) -> bool:
    """Whether this is the rank file that OpenAI published under the name."""
    return bool(hashlib.sha256(content).hexdigest() == catalog.table()["ranks"][name])


@functools.cache
def _parsed(name: str) -> dict[bytes, int]:
    return ranks.parse(rank_file(name), name)


def tiktoken_cache(url: str) -> Path | None:
    """Return the path where tiktoken caches a URL, or None if an empty variable turns that off."""
    default = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR", default))
    file = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    return Path(folder, file) if folder else None


def _download(url: str) -> bytes:
    import http.client
    import urllib.request

    content, deadline = bytearray(), time.monotonic() + _DOWNLOAD_SECONDS
    try:
        with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as response:
            while len(content) < _MAX_BYTES and (block := response.read1(1 << 16)):
                content += block
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(
            f"{url} could not be fetched ({error}); without a network, install the offline wheel, "
            "or point TIKTOKEN_CACHE_DIR at a copy of tiktoken's cache"
        ) from error
    return bytes(content)


def keep(path: Path, content: bytes) -> None:
    """Write a file that appears whole or not at all. A cache that is read-only is no error."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch, path.name)
            partial.write_bytes(content)
            partial.replace(path)
