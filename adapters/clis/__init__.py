"""Vendors' coding CLIs, as providers.

spec       what is known about a tool, as data        registry   the built-in tools
readers/   one small parser for each kind of output   custom     tools given in the settings
provider   a route's settings laid over a tool        launch     its arguments and environment
run        one run, from its start to its evidence    detect     versions, logins and readiness
"""

from botledger.adapters.clis.readers.base import Reader
from botledger.adapters.clis.spec import Cli, Login, Mode

__all__ = ["Cli", "Login", "Mode", "Reader"]
