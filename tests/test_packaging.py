"""What users install: a wheel, or a git URL, into an application with names of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.outside import missing
from tests.support.standin import StandIn

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
EXTRAS = {name: needs for name, needs in PROJECT["optional-dependencies"].items() if name != "all"}
LAYERS = ("domain", "application", "adapters")

HOST = """
import sys
import adapters, application, botledger, domain

assert domain.OWNER == application.OWNER == adapters.OWNER == "host"
assert botledger.__file__.startswith(sys.prefix), botledger.__file__
route = {"provider": "openai-chat", "model": "m", "base_url": sys.argv[1]}
route["price"] = {"input": 3, "output": 15}
with botledger.open_sync("home", settings={"routes": {"main": route}}) as ledger:
    result = ledger.run("Say hello")
print(result.text, result.cost_usd, sep="\\n")
"""

OPEN = """
import json, sys
import botledger

routes = {"paid": {"provider": "openai", "model": "gpt-5"}, "free": {"provider": "local"}}
with botledger.open_sync(settings={"routes": routes}):
    print(json.dumps(list(sys.modules)))
"""


def run(program, *arguments, cwd):
    if not shutil.which(program):
        missing(f"{program} is not installed.")
    done = subprocess.run(
        [program, *arguments], cwd=cwd, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0]


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder).as_posix() for p in found if "__pycache__" not in p.parts}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the working tree, so that what is not committed yet is tested too."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in (*LAYERS, "src"):
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=caches)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    options = ("user.name=Test", "user.email=test@example.com", "commit.gpgsign=false")
    run("git", *(word for o in options for word in ("-c", o)), "commit", "-m", "Test", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    """Built by way of the source archive, so a file that either one lacks is missed."""
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--python", sys.executable, "--out-dir", folder, cwd=checkout)
    [built] = folder.glob("*.whl")
    return built


def test_the_wheel_has_every_file_of_the_package_and_nothing_else(checkout, wheel):
    expected = {f"{layer}/{name}" for layer in LAYERS for name in files_under(checkout / layer)}
    expected |= {p.name for p in (checkout / "src/botledger").iterdir() if p.name not in LAYERS}
    assert {"py.typed", "domain/money.py"} <= expected
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"botledger/{name}" for name in expected}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_a_call_beside_a_host_with_the_same_package_names(
    source, checkout, wheel, tmp_path
):
    for name in LAYERS:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text('OWNER = "host"')
    run("uv", "venv", "--python", sys.executable, "env", cwd=tmp_path)
    python = tmp_path / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = wheel if source == "wheel" else f"botledger @ git+{checkout.as_uri()}"
    run("uv", "pip", "install", "--python", python, wanted, cwd=tmp_path)
    with StandIn() as server:
        text, cost = run(python, "-c", HOST, server.base_url(), cwd=tmp_path).splitlines()
    assert (text, Decimal(cost)) == (server.answer, server.bill)


def test_the_all_extra_names_every_other_extra():
    [everything] = PROJECT["optional-dependencies"]["all"]
    named = re.fullmatch(r"botledger\[(.*)\]", everything)[1].split(",")
    assert {name.strip() for name in named} == set(EXTRAS)


def test_every_dependency_is_bounded():
    lists = (
        PYPROJECT["build-system"]["requires"],
        PROJECT["dependencies"],
        *EXTRAS.values(),
        *PYPROJECT["dependency-groups"].values(),
    )
    for requirement in (r.partition(";")[0] for needs in lists for r in needs):
        name = name_of(requirement)
        if name != "botledger":
            assert ">=" in requirement, requirement
            # Time zone rules are data, and a ceiling would only keep them out of date.
            assert "<" in requirement or name == "tzdata", requirement


def test_opening_a_ledger_loads_no_extra_and_nothing_heavy(tmp_path):
    loaded = set(json.loads(run(sys.executable, "-c", OPEN, cwd=tmp_path)))
    extras = {name_of(r).replace("-", "_") for needs in EXTRAS.values() for r in needs}
    heavy = {"cyclopts", "genai_prices", "httpx2", "jsonschema", "rich"}
    assert "botledger.adapters.providers.presets" in loaded
    assert not loaded & (extras | heavy)
