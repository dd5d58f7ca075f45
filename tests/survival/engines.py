"""A real model for each of our own engines, and a way to run a script on one."""

import subprocess
import sys

from devkit import models

ENGINES = {
    "o200k": lambda: "gpt-4o",
    "sentencepiece": lambda: models.mistral("tokenizer.model.v1"),
    "bert": lambda: models.hub(models.BERT),
    "xlm-r": lambda: models.hub(models.XLM_ROBERTA),
}


def run_script(script, *arguments):
    """What a new interpreter prints. It has to end well."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, *arguments]
    return subprocess.check_output(command, text=True)
