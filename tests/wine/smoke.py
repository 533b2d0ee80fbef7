"""The core and the agent on Windows Python, under Wine: python -m tests.wine.smoke FOLDER

It needs wine, Xvfb, micromamba and uv. FOLDER keeps about 1 GB for the next run.
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.desktop import Screen

ROOT = Path(__file__).parents[2]


def main(folder):
    python, wheels = folder / "python", folder / "wheels"
    if not (python / "python.exe").exists():  # 3.12 hangs under Wine 8.
        create = ["micromamba", "create", "-qy", "--platform", "win-64", "-c", "conda-forge"]
        subprocess.run([*create, "-p", python, "python=3.11"], check=True)
    subprocess.run(["uv", "build", "-q", "--wheel", "--clear", "-o", wheels, ROOT], check=True)
    [wheel] = wheels.glob("*.whl")
    install = ["uv", "pip", "install", "-q", "--target", python / "Lib" / "site-packages"]
    install += ["--python-platform", "windows", "--python-version", "3.11"]
    install += ["--only-binary", ":all:", "--reinstall-package", "botledger"]
    subprocess.run([*install, f"{wheel}[agent]", "numpy<2"], check=True)
    # Later builds need bcryptprimitives.dll, which Wine 8 lacks.
    subprocess.run([*install, "cryptography==42.0.5"], check=True)
    with Screen() as screen:
        env = {name: screen.env[name] for name in ("PATH", "HOME", "DISPLAY", "LC_ALL")} | {
            "WINEPREFIX": os.fspath(folder / "prefix"),
            "WINEPATH": f"Z:{python / 'Library' / 'bin'}".replace("/", "\\"),
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",
            "WINEDEBUG": "-all",
        }
        try:
            subprocess.run(["wine", "winecfg", "-v", "win10"], env=env, check=True, timeout=300)
            inside = ["wine", python / "python.exe", "-X", "utf8", ROOT / "tests/wine/inside.py"]
            # Wine's Python cannot start with a file as its output, so it gets a pipe.
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(inside, env=env, input=b"", timeout=300, **pipes)
        finally:
            subprocess.run(["wineserver", "-k"], env=env)  # The one of this prefix alone.
    print(done.stdout.decode(errors="replace"))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
