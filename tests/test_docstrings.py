"""Every public name has a docstring with its parameters and result, and the examples run."""

import doctest
import importlib
import inspect
import pkgutil
import re

import pytest

import specrec_core
import specrec_dashboard
from specrec_core import equations, experiments
from specrec_dashboard import pages, plots


def iterate_modules_with_examples():
    for package in (specrec_core, specrec_dashboard):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            # Read, not imported: some modules need PyTorch, and some start the program.
            if ">>>" in module.module_finder.find_spec(module.name).loader.get_source(module.name):
                yield module.name


@pytest.mark.parametrize("name", list(iterate_modules_with_examples()))
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name)
    # An example must run when it is pasted. Those of `equations` say once what they assume.
    names = vars(module) if module is equations else {}
    result = doctest.testmod(module, globs=names, optionflags=doctest.ELLIPSIS)
    assert not result.failed


def iterate_public_objects():
    for module in (specrec_core, equations, experiments, plots, pages):
        defined = [
            name for name, value in vars(module).items() if inspect.getmodule(value) is module
        ]
        for name in getattr(module, "__all__", defined):
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isroutine(value):
                yield pytest.param(value, id=f"{module.__name__}.{name}")


@pytest.mark.parametrize("public", list(iterate_public_objects()))
def test_public_docstring_names_parameters_and_result(public):
    text = inspect.getdoc(public) or ""
    named = [
        parameter.name
        for parameter in inspect.signature(public).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    assert [name for name in named if not re.search(rf"\b{name}\b", text)] == []
    assert inspect.isclass(public) or "Returns" in text or public.__annotations__["return"] is None
