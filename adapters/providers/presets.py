"""The vendors, as rows."""

from collections.abc import Mapping

from attrs import evolve

from botledger.adapters.providers.dialects.anthropic import Anthropic
from botledger.adapters.providers.dialects.chat import Chat
from botledger.adapters.providers.dialects.gemini import Gemini
from botledger.adapters.providers.dialects.responses import Responses
from botledger.adapters.providers.vendor import Preset, VendorProvider
from botledger.application.ports.provider import Provider
from botledger.application.settings import RouteSettings
from botledger.domain.request import check_choice

# A project's own default may be a dearer tier than the one that the hold was computed for.
_STANDARD_TIER = {"service_tier": "default"}

_OPENAI = Preset(
    dialect=Responses(extra=_STANDARD_TIER),
    base_url="https://api.openai.com/v1",
    key_env="OPENAI_API_KEY",
    catalogue="openai",
    models=("gpt-6-luna", "gpt-6-sol", "gpt-6-astra"),
)

PRESETS: Mapping[str, Preset] = {
    "openai": _OPENAI,
    "openai-responses": evolve(_OPENAI, elsewhere=Responses()),
    "openai-chat": evolve(
        _OPENAI,
        dialect=Chat(limit_field="max_completion_tokens", extra=_STANDARD_TIER),
        elsewhere=Chat(),
    ),
    "anthropic": Preset(
        dialect=Anthropic(),
        base_url="https://api.anthropic.com",
        key_env="ANTHROPIC_API_KEY",
        catalogue="anthropic",
        models=("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6"),
    ),
    "gemini": Preset(
        dialect=Gemini(),
        base_url="https://generativelanguage.googleapis.com",
        key_env="GEMINI_API_KEY",
        catalogue="google",
        models=("gemini-3.5-flash-lite", "gemini-3.8-flash", "gemini-3.1-pro-preview"),
    ),
    "deepseek": Preset(
        dialect=Chat(effort_form="thinking", takes_schema=False, wants_reasoning=True),
        base_url="https://api.deepseek.com",
        key_env="DEEPSEEK_API_KEY",
        catalogue="deepseek",
        models=("deepseek-flash", "deepseek-v4-pro"),
    ),
    "openrouter": Preset(
        dialect=Chat(effort_form="reasoning", cost_is_usd=True, marks_cache=True),
        base_url="https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        catalogue="openrouter",
        models=("openai/gpt-6-luna", "google/gemini-3.8-flash", "anthropic/claude-sonnet-5.6"),
        unbounded=r"^~?x-ai/(?!.*non-reasoning)",
        takes_max_price=True,
    ),
    "xai": Preset(
        dialect=Chat(limit_field="max_completion_tokens", reasoning_apart=True),
        base_url="https://api.x.ai/v1",
        key_env="XAI_API_KEY",
        catalogue="x-ai",
        models=("grok-4.20-0309-non-reasoning",),
        unbounded=r"^(?!.*non-reasoning)",
    ),
    "ollama": Preset(
        dialect=Chat(),
        base_url="http://localhost:11434",
        api_path="/v1",
        models=("llama3.2", "qwen3", "gpt-oss"),
        free_unless=r"[:-]cloud$",
    ),
}


def connect(settings: RouteSettings) -> Provider:
    """The provider of a route. The HTTP library and the catalogue load only when needed."""
    check_choice(settings.provider, tuple(PRESETS), "provider")
    return VendorProvider(PRESETS[settings.provider], settings)
