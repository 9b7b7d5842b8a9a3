"""Runs the examples in the docstrings."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import midtone

SOURCE = Path(midtone.__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.glob("midtone/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_the_docstrings_work(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(name), verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not failed
    assert attempted
