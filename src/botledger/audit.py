"""Verify, replay, explain and import an export, or examine a store without opening its ledger."""

from botledger.adapters.audit import checkpoint, explain, export, replay, restore, verify
from botledger.application.audit.explaining import Explanation
from botledger.application.audit.jsonl import Exported
from botledger.application.audit.replaying import Replay
from botledger.application.audit.source import Checkpoint
from botledger.application.audit.verifying import Verification

__all__ = [
    "Checkpoint",
    "Explanation",
    "Exported",
    "Replay",
    "Verification",
    "checkpoint",
    "explain",
    "export",
    "replay",
    "restore",
    "verify",
]
