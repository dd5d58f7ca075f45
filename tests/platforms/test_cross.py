"""Arm Linux under qemu, and type checks for Windows and macOS. All tools come from conda-forge."""

import json
import os
import re
import shutil
import subprocess

import pytest

from devkit import texts
from devkit.fixtures import ROOT, cache_dir
from tests.test_threads import MODELS, documents, reference_ids

RUST = "1.94.0"
ARM = "aarch64-unknown-linux-gnu"
CHECKED = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"]
TARGET_DIR = ROOT / "target/cross"

#: Stands in for a compiler and an archiver. It makes each archive that it is asked for, empty.
EMPTY_ARCHIVES = """#!/bin/sh
for word; do case $word in *.a) touch "${word#-out:}";; esac; done
"""

ENCODE = """
import json, platform, sys, omnitok
assert platform.machine() == "aarch64"
name, cases = json.load(sys.stdin)
tok = omnitok.from_pretrained(name, backend="native")
rows = [tok.encode(text).tokens for text in cases]
assert tok.count_batch(cases) == list(map(len, rows))
assert tok.encode_column(cases).tolist() == rows
json.dump(rows, sys.stdout)
"""


def conda(name, *arguments):
    prefix = cache_dir() / "tools" / name
    if not (prefix / "bin").exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix]
        subprocess.run(
            [*create, "--override-channels", "-c", "conda-forge", *arguments], check=True
        )
    return prefix


@pytest.fixture(scope="module")
def tools():
    libraries = [f"rust-std-{target}" for target in (ARM, *CHECKED)]
    for_arm = ["gcc_impl_linux-aarch64", "qemu-execve-aarch64"]
    return conda(f"cross-{RUST}", f"rust={RUST}", *libraries, *for_arm)


@pytest.fixture(scope="module")
def qemu(tools):
    libgcc = next(tools.glob("lib/gcc/aarch64-*/*/libgcc_s.so.1"))
    libraries = ["-L", f"{tools}/aarch64-conda-linux-gnu/sysroot"]
    return [
        f"{tools}/bin/qemu-execve-aarch64",
        *libraries,
        "-E",
        f"LD_LIBRARY_PATH={libgcc.parent}",
    ]


@pytest.fixture(scope="module")
def cargo(tools, qemu):
    gcc = f"{tools}/bin/aarch64-conda-linux-gnu-gcc"
    variables = {
        "PATH": f"{tools}/bin{os.pathsep}{os.environ['PATH']}",
        "CARGO_TARGET_DIR": str(TARGET_DIR),
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": gcc,
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER": " ".join(qemu),
        "CC_aarch64_unknown_linux_gnu": gcc,
        "AR_aarch64_unknown_linux_gnu": f"{gcc}-ar",
        "PYO3_BUILD_EXTENSION_MODULE": "1",
        "PYO3_NO_PYTHON": "1",
    }

    def run(*arguments):
        command = [tools / "bin/cargo", *arguments, "--locked"]
        subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)

    return run


@pytest.fixture(scope="module")
def arm_python(cargo, qemu, tmp_path_factory):
    """A command that runs CPython for Arm, with the package and its extension."""
    cargo("build", "--target", ARM, "-p", "omnitok-python", "-p", "omnitok-lua")
    folder = tmp_path_factory.mktemp("arm")
    shutil.copytree(
        ROOT / "python/omnitok", folder / "omnitok", ignore=shutil.ignore_patterns("*.so")
    )
    shutil.copy(TARGET_DIR / ARM / "debug/lib_native.so", folder / "omnitok/_native.abi3.so")
    prefix = conda("python-aarch64", "--platform", "linux-aarch64", "python=3.12")
    variables = [f"PYTHONPATH={folder}", f"OMNITOK_CACHE_DIR={folder}/cache"]
    return ["env", *variables, *qemu, prefix / "bin/python3"]


def test_the_cores_tests_on_arm(cargo):
    cargo(
        "test",
        "--target",
        ARM,
        "-p",
        "omnitok",
        "-p",
        "omnitok-model",
        "-p",
        "omnitok-split",
        "--tests",
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_references_ids_on_arm(arm_python, model):
    name = MODELS[model]()
    hard = "".join([*texts.short_hard_texts(), *texts.random_texts(300)])
    if model == "sentencepiece":  # Its reference takes special tokens for ordinary text.
        hard = re.sub("<(unk|/?s)>", "", hard)
    cases = ["".join(documents(0.15)), hard.encode(errors="replace").decode(), "Hello, world!"]
    given = json.dumps([str(name), cases])
    rows = json.loads(subprocess.check_output([*arm_python, "-c", ENCODE], input=given, text=True))
    assert rows == [reference_ids(name, text) for text in cases]


@pytest.mark.parametrize("target", CHECKED)
def test_cargo_check(cargo, target, tmp_path):
    # Some dependencies compile C, which needs the system's own tools and which a check can skip.
    tool = tmp_path / "gcc"
    tool.write_text(EMPTY_ARCHIVES)
    tool.chmod(0o755)
    skipped = [
        f"--config=target.{target}.{links}.rustc-link-lib=[]"
        for links in ("onig", "ring_core_0_17_14_")
    ]
    skipped += [f"--config=env.{name}_{target}='{tool}'" for name in ("CC", "AR")]
    cargo("check", "--target", target, *skipped, "-p", "omnitok-python", "-p", "omnitok-lua")
