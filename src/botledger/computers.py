"""What `ledger.computers` and `ledger.routines` take and raise."""

from botledger.application.ports.computer import (
    Act,
    Browse,
    Command,
    ComputerRefused,
    Display,
    Input,
    ListFiles,
    OutcomeUnknown,
    ReadFile,
    Screenshot,
    WriteFile,
)
from botledger.domain.computers.computer import Blocked, NotAllowed

__all__ = [
    "Act",
    "Blocked",
    "Browse",
    "Command",
    "ComputerRefused",
    "Display",
    "Input",
    "ListFiles",
    "NotAllowed",
    "OutcomeUnknown",
    "ReadFile",
    "Screenshot",
    "WriteFile",
]
