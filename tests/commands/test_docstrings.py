"""Each public class and function documents its parameters, and has an example that works."""

import doctest
import inspect
import re

import pytest

import evohtm

PUBLIC = [*evohtm.__all__, "OptunaSampler"]
METHODS = [
    "ask",
    "tell",
    "should_stop",
    "add",
    "step",
    "steps",
    "reset",
    "fit",
    "partial_fit",
    "predict",
    "transform",
    "from_table",
    "save",
    "load",
]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_works(name):
    thing = getattr(evohtm, name)
    example = doctest.DocTestParser().get_doctest(thing.__doc__, vars(inspect.getmodule(thing)), name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.endswith(("Error", "Trial"))])
def test_each_parameter_is_documented(name):
    thing = getattr(evohtm, name)
    methods = [getattr(thing, method) for method in METHODS if hasattr(thing, method)]
    for each in (thing, *(method for method in methods if method.__module__.startswith("evohtm"))):
        words = set(re.findall(r"\w+", inspect.getdoc(each) or "")) | {"self"}
        assert set(inspect.signature(each).parameters) <= words, each
