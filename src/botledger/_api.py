"""The public names. Import them from `botledger`; all else may change."""

import botledger.audit as audit
from botledger.adapters.blocking import SyncLedger
from botledger.adapters.bootstrap import open
from botledger.adapters.tools import tool
from botledger.adapters.trimming import DecisionGraph
from botledger.application.agents.review import TaskChanges
from botledger.application.bots.attaching import Attachment
from botledger.application.effort import EffortScheduler
from botledger.application.ledger import Ledger
from botledger.application.ports.clock import Clock
from botledger.application.ports.library import LibraryStore
from botledger.application.ports.provider import (
    ModelFacts,
    OnText,
    OutcomeUnknown,
    Provider,
    Unbilled,
)
from botledger.application.ports.tool import CutOff, Tool, ToolContext, ToolError
from botledger.application.ports.vault import Vault
from botledger.application.previews import Preview
from botledger.application.results import Receipt, Result
from botledger.application.running.run import Progress
from botledger.application.settings import BudgetSettings, LimitSettings, RouteSettings, Settings
from botledger.application.spending import Spend
from botledger.application.trimming import Trimmer
from botledger.domain.bots.memory import StaleEdit
from botledger.domain.call import Call, Reply
from botledger.domain.coding.changes import Conflict
from botledger.domain.effort.cache import CacheStake
from botledger.domain.effort.rounds import ToolUse
from botledger.domain.errors import (
    BadInput,
    BotledgerError,
    BudgetExceeded,
    KeyConflict,
    NoRoute,
    NotFound,
    Refused,
    RoutePaused,
    StalePreview,
    StoreError,
    TaskFailed,
    UnknownPrice,
    WrongState,
)
from botledger.domain.files.library import NameTaken, StaleSave
from botledger.domain.pricing import Price, Tier, Usage
from botledger.domain.request import Message, Step
from botledger.domain.tool import ToolCall, ToolSpec

open_sync = SyncLedger

__all__ = [
    "Attachment",
    "BadInput",
    "BotledgerError",
    "BudgetExceeded",
    "BudgetSettings",
    "CacheStake",
    "Call",
    "Clock",
    "Conflict",
    "CutOff",
    "DecisionGraph",
    "EffortScheduler",
    "KeyConflict",
    "Ledger",
    "LibraryStore",
    "LimitSettings",
    "Message",
    "ModelFacts",
    "NameTaken",
    "NoRoute",
    "NotFound",
    "OnText",
    "OutcomeUnknown",
    "Preview",
    "Price",
    "Progress",
    "Provider",
    "Receipt",
    "Refused",
    "Reply",
    "Result",
    "RoutePaused",
    "RouteSettings",
    "Settings",
    "Spend",
    "StaleEdit",
    "StalePreview",
    "StaleSave",
    "Step",
    "StoreError",
    "SyncLedger",
    "TaskChanges",
    "TaskFailed",
    "Tier",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolSpec",
    "ToolUse",
    "Trimmer",
    "Unbilled",
    "UnknownPrice",
    "Usage",
    "Vault",
    "WrongState",
    "audit",
    "open",
    "open_sync",
    "tool",
]
