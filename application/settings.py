"""The settings, as `botledger.toml` spells them and as a host application passes them."""

from typing import Any, Literal

from attrs import field, frozen

from botledger.domain.effort.settings import DEFAULTS, EffortSettings
from botledger.domain.money import Usd
from botledger.domain.pricing import Price
from botledger.domain.request import Preference
from botledger.domain.route import Billing

Limit = Usd | Literal["none"] | None
"""An amount; "none" lifts a stored limit; None leaves it as it is."""
Count = int | Literal["none"] | None
"""The same, for calls or tokens."""


@frozen(kw_only=True)
class LimitSettings:
    daily_usd: Limit = None
    monthly_usd: Limit = None
    task_usd: Limit = None


@frozen(kw_only=True)
class BudgetSettings(LimitSettings):
    timezone: str | None = None
    scopes: dict[str, LimitSettings] = field(factory=dict)
    """By scope, such as "tenant:acme". "tenant:*" is the default for every tenant."""
    wait_s: float = 60.0
    """How long work waits for calls in flight to make room."""


@frozen(kw_only=True)
class QuotaSettings:
    """The user's own limits on a subscription."""

    daily_calls: Count = None
    monthly_calls: Count = None
    daily_tokens: Count = None
    monthly_tokens: Count = None


@frozen(kw_only=True)
class BrowserSettings:
    command: str | None = None
    """Chromium's program. The default is found on PATH, or is Playwright's own."""
    sandbox: bool = True
    timeout_s: float = 30.0
    """For a page to load, or to answer."""


@frozen(kw_only=True)
class RouteSettings:
    provider: str
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    command: str | None = None
    """A coding CLI's program. The default is found on PATH."""
    billing: Billing | None = None
    """How a coding CLI is paid for. The default is "api", under which every limit applies."""
    quota: QuotaSettings = QuotaSettings()
    price: Price | None = None
    ceiling_usd: Usd | None = None
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    efforts: tuple[str, ...] | None = None
    effort: dict[str, Any] = field(factory=dict)
    """Where this route differs from [effort]."""
    quality: float | None = None
    specialties: tuple[str, ...] = ()
    latency: float | None = None
    risk: float | None = None
    options: dict[str, Any] = field(factory=dict)
    """Settings of the provider's own. It refuses those that it does not know."""


@frozen(kw_only=True)
class CredentialSettings:
    """Where a connector is given a secret. The secret itself is in the vault."""

    env: str | None = None
    header: str | None = None
    prefix: str = ""
    """Put before it, such as "Bearer "."""


@frozen(kw_only=True)
class ConnectorSettings:
    """An MCP server: a program to start, or a URL."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = field(factory=dict)
    credentials: dict[str, CredentialSettings] = field(factory=dict)
    timeout_s: float = 120.0
    """For one call."""
    start_timeout_s: float = 30.0
    """To connect and list its tools."""


@frozen(kw_only=True)
class Settings:
    store: str | None = field(default=None, repr=False)
    """A PostgreSQL URL, or "memory". The default is SQLite in the home folder."""
    library: str | None = field(default=None, repr=False)
    """Where the Bots' files are: a folder or a URL. The default is `libraries` in the home."""
    browser: BrowserSettings = BrowserSettings()
    billing: Preference = "subscription-first"
    """Whether planning prefers, requires or avoids routes that are subscriptions."""
    budget: BudgetSettings = field(factory=BudgetSettings)
    effort: EffortSettings = DEFAULTS
    routes: dict[str, RouteSettings] = field(factory=dict)
    connectors: dict[str, ConnectorSettings] = field(factory=dict)
    vault: Literal["keyring", "file"] | None = None
    """Where new credentials go. The default is the system keyring if there is one."""
