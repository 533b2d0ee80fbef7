"""Starting the agent when its owner signs in: a systemd user unit, or a Startup folder script."""

import hashlib
import os
import sys
from pathlib import Path

from botledger.adapters.agent.home import Home, replace
from botledger.domain.errors import BadInput


def register(home: Home, *, desktop: bool, platform: str = sys.platform) -> Path:
    unregister(home, platform)
    path = _place(home, platform)
    words = [sys.executable, "-m", "botledger", "agent", "serve", str(home.folder)]
    if not all(word.isprintable() for word in words):
        raise BadInput("The agent's path holds a control character. Choose another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if platform == "win32":
        # It keeps a window, where the owner sees who is connected.
        line = " ".join(f'"{word.replace("%", "%%")}"' for word in words)
        replace(path, f"@chcp 65001 >nul\r\n@title botledger agent\r\n@{line}\r\n".encode())
        return path
    # Only the graphical session's units are told of its display.
    target = "graphical-session.target" if desktop else "default.target"
    replace(path, _unit(words, target).encode(), 0o644)
    link = path.parent / f"{target}.wants" / path.name  # As `systemctl --user enable` makes it.
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(path)
    return path


def unregister(home: Home, platform: str = sys.platform) -> None:
    if path := registered(home, platform):
        for each in (*path.parent.glob(f"*.wants/{path.name}"), path):
            each.unlink()


def registered(home: Home, platform: str = sys.platform) -> Path | None:
    known = platform in ("linux", "win32")
    return path if known and (path := _place(home, platform)).exists() else None


def _place(home: Home, platform: str) -> Path:
    name = f"botledger-agent-{hashlib.sha256(os.fsencode(home.folder)).hexdigest()[:8]}"
    if platform == "win32":
        programs = Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs")
        return programs / "Startup" / f"{name}.cmd"
    if platform == "linux":
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return config / "systemd" / "user" / f"{name}.service"
    raise BadInput("--autostart needs Windows or systemd. Start `botledger agent serve` yourself.")


def _unit(words: list[str], target: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%"})
    command = " ".join(f'"{word.translate(escapes)}"' for word in words)
    session = f"After={target}\nPartOf={target}\n" if target != "default.target" else ""
    # The colon turns the expansion of $VARIABLES off.
    return (
        f"[Unit]\nDescription=botledger agent\n{session}\n"
        f'[Service]\nExecStart=":{command[1:]}\nRestart=on-failure\nRestartSec=5\n\n'
        f"[Install]\nWantedBy={target}\n"
    )
