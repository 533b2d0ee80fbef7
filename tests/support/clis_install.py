"""Installs pinned coding CLIs, from their makers' packages, into a cache folder for the tests.

    python -m tests.support.clis_install            the five that CI runs
    python -m tests.support.clis_install all        or names

It needs micromamba, for Node, and uv. What is already there is left alone.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

FOLDER = user_cache_path("botledger-tests") / "clis"
NODE = FOLDER / "node-24"


class Pin(NamedTuple):
    provider: str
    package: str
    version: str
    program: str
    """A pattern. No install script is run, so a native program is taken from its own package."""
    python: bool = False

    @property
    def folder(self):
        return FOLDER / f"{self.provider}-{self.version}"

    @property
    def path(self):
        found = sorted(self.folder.glob(self.program), key=lambda path: len(str(path)))
        return found[0] if found and (self.folder / "installed").exists() else None


def _npm(provider, package, version, program):
    return Pin(provider, package, version, f"node_modules/{program}")


PINS = {
    "codex": _npm("codex", "@openai/codex", "0.177.4", ".bin/codex"),
    "claude-code": _npm(
        "claude-code", "@anthropic-ai/claude-code", "2.1.358", "@anthropic-ai/*-linux-*/claude"
    ),
    "gemini-cli": _npm("gemini-cli", "@google/gemini-cli", "0.72.0", ".bin/gemini"),
    "opencode": _npm("opencode", "@opencode/cli", "2.2.5", "@opencode/cli-linux-*/bin/opencode"),
    "pi": _npm("pi", "@earendil-works/pi-coding-agent", "1.11.0", ".bin/pi"),
    "opencode-1": _npm("opencode", "opencode-ai", "1.19.5", "opencode-linux-*/bin/opencode"),
    "mimo-code": _npm("mimo-code", "@mimo-ai/cli", "0.1.15", "@mimo-ai/*-linux-*/bin/mimo"),
    "grok-build": _npm("grok-build", "@xai-official/grok", "1.0.41", ".bin/grok"),
    "kimi-code": _npm("kimi-code", "@moonshot-ai/kimi-code", "2.11.1", ".bin/kimi"),
    "minimax-code": _npm("minimax-code", "@minimax-ai/code", "0.5.5", ".bin/mcode"),
    "hermes": Pin("hermes", "hermes-agent", "0.19.0", "bin/hermes", python=True),
    "dsh": Pin("dsh", "deepseek-harness-sdk", "0.2.1rc2", "bin/dsh", python=True),
}
USUAL = tuple(PINS)[:5]


def install(pin):
    if pin.path:
        return
    if pin.python:
        _run("uv", "venv", "--quiet", "--clear", "--python", sys.executable, pin.folder)
        wanted = f"{pin.package}=={pin.version}"
        _run("uv", "pip", "install", "--quiet", "--python", pin.folder, wanted)
    else:
        there = "--prefix", pin.folder
        wanted = f"{pin.package}@{pin.version}"
        _run("npm", "install", *there, "--ignore-scripts", "--no-audit", "--no-fund", wanted)
        if pin.provider == "minimax-code":
            _run("npm", "rebuild", *there, "better-sqlite3", f"--nodedir={NODE}")
    (pin.folder / "installed").touch()


def _run(*argv):
    path = f"{NODE / 'bin'}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(argv, check=True, env=os.environ | {"PATH": path})


def main(names):
    if unknown := set(names) - {"all", *PINS}:
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}. Known: all, {', '.join(PINS)}.")
    if not Path(NODE, "bin", "npm").exists():
        _run("micromamba", "create", "-q", "-y", "-p", NODE, "-c", "conda-forge", "nodejs=24")
    for name in PINS if "all" in names else names or USUAL:
        install(PINS[name])
        print(name, PINS[name].path)


if __name__ == "__main__":
    main(sys.argv[1:])
