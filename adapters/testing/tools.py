"""What every tool must do."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import anyio

from botledger.adapters.tools.function import NAME
from botledger.application.ports.tool import Tool, ToolContext


class ToolContract:
    """Subclass it in a pytest file, and give an example."""

    def example(self, folder: Path) -> tuple[Tool, dict[str, Any]]:
        """The tool, and the arguments of a call that succeeds with `folder` as its work folder."""
        raise NotImplementedError

    def test_its_spec_is_well_formed(self, tmp_path: Path) -> None:
        from jsonschema import Draft202012Validator

        tool, arguments = self.example(tmp_path)
        assert NAME.fullmatch(tool.spec.name)
        assert tool.spec.description.strip()
        assert tool.spec.parameters["type"] == "object"
        Draft202012Validator.check_schema(tool.spec.parameters)
        Draft202012Validator(tool.spec.parameters).validate(arguments)

    def test_checking_changes_nothing(self, tmp_path: Path) -> None:
        tool, arguments = self.example(tmp_path)
        before = deepcopy(arguments), _contents(tmp_path)
        tool.check(arguments, _context(tmp_path))
        assert (arguments, _contents(tmp_path)) == before

    def test_it_gives_text_and_writes_only_if_it_says_so(self, tmp_path: Path) -> None:
        tool, arguments = self.example(tmp_path)
        before = _contents(tmp_path)
        assert isinstance(anyio.run(tool.run, arguments, _context(tmp_path)), str)
        assert tool.writes or _contents(tmp_path) == before


def _context(folder: Path) -> ToolContext:
    return ToolContext(bot="tester", task="task", folders=(str(folder),))


def _contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}
