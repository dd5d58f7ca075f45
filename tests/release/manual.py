"""Takes the examples and the environment variables out of a checkout's manual."""

import re

#: A Lua block is an example only if it asserts something. The others show settings.
_MARKERS = {"pycon": "", "console": "", "lua": "assert("}


def _pages(checkout):
    return [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]


def examples(checkout):
    """Each page's blocks of each language, joined into one session."""
    for page in _pages(checkout):
        for language, marker in _MARKERS.items():
            blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
            if blocks := [block for block in blocks if marker in block]:
                yield {"page": page.name, "language": language, "session": "\n".join(blocks)}


def variables(checkout):
    """The variables that the manual names and that the source reads."""
    pattern = re.compile(r"\b[A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+\b")
    globs = ["python/**/*.py", "rust/*/src/**/*.rs", "lua/**/*.lua", "tools/omnitok_build.py"]
    sources = [file for glob in globs for file in checkout.glob(glob)]
    named, read = (
        {name for file in files for name in pattern.findall(file.read_text())}
        for files in ([*_pages(checkout), checkout / "doc/omnitok.txt"], sources)
    )
    return (named & read) - {"Q4_K_M", "SELF_HOSTED"}  # These only look like variables.
