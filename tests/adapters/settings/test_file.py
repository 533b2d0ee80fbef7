import re
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

from botledger.adapters.settings import MAX_FILE_BYTES, find_home, load, parse
from botledger.adapters.settings.edit import STARTER, add_routes, create
from botledger.application.settings import RouteSettings
from botledger.domain.errors import BadInput

TEXT = '[budget]\ndaily_usd = 0.10000000000000000001\n[routes."快"]\nprovider = "deepseek"\n'
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Links and modes are POSIX's.")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "botledger.toml"


def test_home_is_the_argument_then_the_variable_then_the_platforms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOTLEDGER_HOME", "~/ledger")
    assert find_home("here") == tmp_path / "here"
    assert find_home(None) == Path.home() / "ledger"
    monkeypatch.delenv("BOTLEDGER_HOME")
    assert find_home(None).name == "botledger"
    with pytest.raises(BadInput, match="empty"):
        find_home("")


def test_with_no_file_the_only_route_is_the_embedded_model(tmp_path):
    assert load(tmp_path / "new").routes == {"local": RouteSettings(provider="local")}
    assert not (tmp_path / "new").exists()


def test_with_a_file_only_its_routes_exist(file):
    file.write_text("")
    assert load(file.parent).routes == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_exactly_and_alike_however_it_was_saved(file, encoding, newline):
    file.write_text(TEXT, encoding=encoding, newline=newline)
    settings = load(file.parent)
    assert settings.budget.daily_usd == Decimal("0.10000000000000000001")
    assert list(settings.routes) == ["快"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TEXT.encode("utf-16"), "Save it as UTF-8"),
        ("[budget]".encode("utf-16-le"), "Save it as UTF-8"),
        (TEXT.encode("gbk"), "Save it as UTF-8"),
        (b"[budget]\ndaily_usd = $5", "line 2"),
        (b"[budget]\ndaily_usd = nan", "budget.daily_usd must be between"),
        (b"[budget]\ndaily_usd = 1e99999999999999999999", "too large"),
        (b"a = " + b"[" * 5000, "too deeply nested"),
        (b"#" * (MAX_FILE_BYTES + 1), "over the limit"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_the_cause(file, content, said):
    file.write_bytes(content)
    with pytest.raises(BadInput, match=f"^{re.escape(str(file))}.*{said}"):
        load(file.parent)


@posix_only
def test_a_file_that_cannot_be_read_is_not_taken_for_no_file(file):
    file.symlink_to("moved.toml")
    with pytest.raises(BadInput, match="Cannot read"):
        load(file.parent)


@posix_only
def test_a_home_that_is_a_file_is_refused(file):
    file.touch()
    for use in (load, create):
        with pytest.raises(BadInput, match="Choose another"):
            use(file)


def test_a_models_path_is_relative_to_the_file(file):
    file.write_text('[routes.a]\nprovider = "local"\nmodel = "models/a.gguf"')
    assert load(file.parent).routes["a"].model == str(file.parent / "models" / "a.gguf")


def test_the_starter_has_limits_and_works_at_once(tmp_path):
    settings = load(create(tmp_path / "new").parent)
    assert (settings.budget.daily_usd, settings.budget.monthly_usd) == (5, 50)
    assert settings.routes == {"local": RouteSettings(provider="local")}


def test_the_starters_examples_are_valid(file):
    settings = parse(re.sub(r"(?m)^# (?=\[|\w+ = )", "", STARTER), file)
    assert list(settings.routes) == ["flash", "mine", "local"]
    assert settings.budget.scopes["tenant:*"].daily_usd == 1


def test_the_starter_never_replaces_a_file(file):
    file.write_text("# mine")
    with pytest.raises(BadInput, match="already exists"):
        create(file.parent)
    assert file.read_text() == "# mine"


@pytest.mark.parametrize(
    "before",
    [
        STARTER,
        "# no line end",
        '[routes.a]  # first\nprovider = "x"\n\n[budget]\n\n[routes.b]\nprovider = "x" # last',
        '[routes]\na = { provider = "x" }  # inline\n',
        'routes = { a = { provider = "x" } }  # all inline\n',
        'routes.a.provider = "x"  # dotted\n[budget]\ndaily_usd = 1\n',
    ],
    ids=range(6),
)
def test_adding_a_route_keeps_every_comment_and_setting(file, before):
    file.write_text(before)
    old = load(file.parent)
    new = {"provider": "openai", "price": {"input": Decimal("1E-7"), "output": 2}, "model": None}
    assert add_routes(file.parent, {"gpt-5.1": new}) == ["gpt-5.1"]
    settings = load(file.parent)
    assert settings.routes.pop("gpt-5.1").price.input == Decimal("0.0000001")
    assert settings == old
    assert re.findall("#.*", file.read_text()) == re.findall("#.*", before)


def test_a_route_that_is_there_is_never_changed(file):
    assert add_routes(file.parent, {"local": {"provider": "local"}}) == []
    for routes in ({"local": {"provider": "xai"}}, {"b": {"provider": "xai", "quality": 2}}):
        with pytest.raises(BadInput):
            add_routes(file.parent, {"fine": {"provider": "xai"}} | routes)
    assert file.read_text() == STARTER


def test_concurrent_additions_all_land(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: add_routes(tmp_path, {name: {"provider": "xai"}}), "abcd"))
    assert set(load(tmp_path).routes) == {"local", *"abcd"}


@posix_only
def test_a_linked_file_stays_linked_and_keeps_its_mode(file):
    real = file.with_name("dotfiles.toml")
    real.touch()
    real.chmod(0o640)
    file.symlink_to(real)
    add_routes(file.parent, {"a": {"provider": "xai"}})
    assert "xai" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("page", ["settings.md", "local-model.md"])
def test_the_manuals_examples_are_valid(page):
    path = Path(__file__).parents[3] / "docs" / page
    [example] = re.findall(r"(?s)```toml\n(.*?)```", path.read_text(encoding="utf-8"))
    assert parse(example, path).routes
