"""Each line of public_names.txt holds a name that a release made public, then its arguments. Lines are only added."""

import inspect
import pickle
from importlib import import_module

import pytest

from helpers import ROOT
from imrag.moved import MOVED, with_first_paths
from imrag.runtime.runs import own_targets

RELEASED = {name: rest for name, *rest in map(str.split, (ROOT / "tests/public_names.txt").read_text().splitlines())}


def imported(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def test_every_released_name_imports_and_takes_its_arguments():
    for path, arguments in RELEASED.items():
        found = imported(path)
        if arguments:
            parameters = inspect.signature(found).parameters
            required = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
            assert required <= set(arguments) <= set(parameters), path


def test_every_target_of_our_configs_is_listed():
    assert set(map(with_first_paths, own_targets())) <= RELEASED.keys()


def test_a_moved_name_is_the_very_object_and_its_old_pickles_load():
    for first, now in MOVED.items():
        module, _, name = first.rpartition(".")
        assert pickle.loads(f"c{module}\n{name}\n.".encode()) is imported(now)


def test_only_moved_names_are_forwarded():
    with pytest.raises(ImportError):
        from imrag.data.corpus import nothing  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        import_module("imrag.data.nothing")
