"""The command line.

`registry` lists the commands, and `commands/` has a module for each group of them. A command is a
function, async or not, that takes a `Shell` as `shell` and may return its exit status. `entry`
imports only the one that is called, and turns whatever it raises into one line and a status.
"""

from botledger.adapters.cli.entry import main

__all__ = ["main"]
