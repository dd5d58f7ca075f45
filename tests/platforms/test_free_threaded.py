"""Python without the GIL: omnitok installs, leaves the GIL off, and passes the tests of threads."""

import os
import subprocess
import sys

from devkit.fixtures import ROOT, program

TESTS = ["tests/survival/test_threads.py", "tests/survival/test_processes.py"]


def test_free_threaded_python(tmp_path):
    base, python = program("python", "python-freethreading=3.14"), tmp_path / "bin/python"
    subprocess.run([base, "-m", "venv", "--without-pip", tmp_path], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", python, "install"]
    subprocess.run([*pip, ROOT, "pytest", "huggingface_hub", "tokenizers==0.23.*"], check=True)

    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"cwd": ROOT, "env": variables, "check": True}
    leaves_it_off = "import sys, omnitok._native; sys.exit(sys._is_gil_enabled())"
    subprocess.run([python, "-c", leaves_it_off], **options)
    subprocess.run([python, "tools/release/smoke.py", "native"], **options)
    # No other package that the tests import may turn it on either.
    subprocess.run([python, "-X", "gil=0", "-m", "pytest", "--quiet", *TESTS], **options)
