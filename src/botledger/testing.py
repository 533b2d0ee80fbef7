"""For testing programs that use botledger, and adapters that extend it."""

from botledger.adapters.testing.fakes import FakeClock, ScriptedProvider

__all__ = ["FakeClock", "ScriptedProvider"]
