"""The effort levels that models are documented to accept. A model with no row is unknown."""

import re

_THREE = ("low", "medium", "high")
_FIVE = (*_THREE, "xhigh", "max")

_LADDERS = {
    r"gpt-6-(sol|luna)|gpt-5\.6(-(sol|terra|luna))?": ("off", *_FIVE),
    r"gpt-5\.(2|4|4-mini|4-nano|5)": ("off", *_THREE, "xhigh"),
    r"gpt-5\.1": ("off", *_THREE),
    r"gpt-5(-mini|-nano)?": ("minimal", *_THREE),
    r"o1|o3|o3-mini|o4-mini": _THREE,
    r"claude-(opus|sonnet|haiku)-5-5|claude-(opus|sonnet|fable)-5|claude-opus-4-[78]": _FIVE,
    r"claude-(opus|sonnet)-4-6": (*_THREE, "max"),
    r"gemini-3-flash-preview|gemini-3\.5-flash|gemini-3\.1-flash-lite": ("minimal", *_THREE),
    r"gemini-3\.1-pro-preview": _THREE,
    r"deepseek-(flash|v4-flash|v4-pro)": ("off", "low", "high", "max"),
}


def known_efforts(model: str) -> tuple[str, ...] | None:
    for names, ladder in _LADDERS.items():
        if re.fullmatch(rf"({names})(-\d{{4}}-?\d\d-?\d\d)?", model):
            return ladder
    return None
