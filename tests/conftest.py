import gc
import os
import shutil

import pytest
import torch
from hypothesis import settings
from playwright.sync_api import sync_playwright

from helpers import make_model
from imrag.experiments.cli import main
from imrag.models.pool import Models

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# Tiny models are faster on one thread, and child processes must add up floats in the same order as this one.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    names = ("t5", "llama", "gpt2", "encoder", "reranker", "entailment", "reader")
    return {name: make_model(name, folder / name) for name in names}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IMRAG_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def quick_collections():
    """Each trainer collects garbage several times, and would walk all that the libraries hold."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def models(tmp_path):
    """These run in fp32, so that exact comparisons hold on any processor. test_precision.py covers `auto`."""
    return Models(cache=tmp_path / "cache", device="cpu", precision="fp32")


@pytest.fixture
def succeeds(capsys):
    """Runs the command in this process and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


@pytest.fixture
def fails(capsys):
    """Runs the command in this process and returns its one line of error."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 1
        printed = capsys.readouterr().err
        assert printed.splitlines()[-1].startswith("error: ")
        assert "Error executing job" not in printed
        assert ": starting" not in printed
        return printed.splitlines()[-1]

    return run


@pytest.fixture(scope="module")
def browser():
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)
