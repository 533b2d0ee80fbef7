"""For testing programs that use botledger, and adapters that extend it."""

from botledger.adapters.testing.fakes import FakeClock, ScriptedProvider
from botledger.adapters.testing.libraries import LibraryContract
from botledger.adapters.testing.providers import ProviderContract
from botledger.adapters.testing.stores import SharedStoreContract, StoreContract
from botledger.adapters.testing.tools import ToolContract

__all__ = [
    "FakeClock",
    "LibraryContract",
    "ProviderContract",
    "ScriptedProvider",
    "SharedStoreContract",
    "StoreContract",
    "ToolContract",
]
