"""Route LLM work under a spending cap that holds, with a log that an auditor can replay.

async with botledger.open() as ledger:
    result = await ledger.run("Summarise this", key="order-18")
    print(result.text, result.cost_usd)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from botledger._api import *  # noqa: F403
else:

    def __getattr__(name):
        # On demand, so that `botledger --help` does not pay for importing the library.
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module 'botledger' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module("botledger._api"), name)
        return value

    def __dir__():
        return __getattr__("__all__")
