"""The check that holds the Rust core's modules to their layers."""

from pathlib import Path

import pytest

from tools.check_layers import faults


@pytest.mark.parametrize(
    ("path", "source", "fault"),
    [
        ("formats/ranks.rs", "use crate::engine::Engine;", "may not use crate::engine"),
        ("formats/mod.rs", "use super::load::Loaded;", "may not use crate::load"),
        ("engine/hf/mod.rs", "super::super::tokenizer::f()", "may not use crate::tokenizer"),
        ("spec/mod.rs", "use crate::Tokenizer;", "may not use crate::Tokenizer"),
        ("formats/ranks.rs", "use std::fs::File;", "may not touch files"),
        ("new.rs", "", "is in no layer"),
    ],
)
def test_a_use_against_the_layers_is_a_fault(path, source, fault):
    (found,) = faults(Path(path), source)
    assert fault in found


def test_earlier_layers_siblings_and_comments_are_allowed():
    source = "use crate::spec::Spec;\nuse super::llama;\n// See crate::load."
    assert faults(Path("formats/ranks.rs"), source) == []
