"""What can be set about automatic effort."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, fields_dict, frozen

from botledger.domain.effort.ladder import EFFORTS, check_level
from botledger.domain.errors import BadInput, suggest

AUTO = "auto"

_RANGES = {
    "hysteresis_steps": (1, 10),
    "simple_streak": (1, 100),
    "hold_steps": (0, 100),
    "max_changes": (1, 1000),
}


@frozen(kw_only=True, cache_hash=True)
class EffortSettings:
    enabled: bool = True
    level: str = AUTO
    """Any other value is used for every request that does not name its own."""
    by_difficulty: bool = True
    by_rounds: bool = True
    allow_upgrade: bool = False
    """Let the scheduler go above high."""
    allow_downgrade: bool = True
    raise_on_trouble: bool = True
    floor: str = "low"
    safe_fallback: str = "high"
    hysteresis_steps: int = 2
    simple_streak: int = 2
    hold_steps: int = 1
    max_changes: int = 6
    """In one turn. A rise after a failure is never withheld."""
    weigh_cache: bool = True
    """Turn it off for a model whose prompt cache survives a change of effort."""
    complex_keywords: tuple[str, ...] = (
        *("重构", "架构", "设计", "调试", "排查", "迁移", "性能", "并发", "安全", "从零", "实现"),
        *("refactor", "design", "debug", "migrate", "optimize", "rewrite"),
        *("from scratch", "implement"),
    )
    heavy_keywords: tuple[str, ...] = (
        *("全部", "整个", "全量", "端到端"),
        *("complete", "entire", "whole", "all", "full", "end-to-end"),
    )
    simple_keywords: tuple[str, ...] = (
        *("读", "查", "看", "列", "搜", "找", "读取", "显示"),
        *("read", "show", "list", "print", "cat"),
    )
    trivial_keywords: tuple[str, ...] = (
        *("谢谢", "好的", "收到", "明白", "继续", "接着"),
        *("ok", "okay", "thanks", "next", "continue"),
    )

    def __attrs_post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if type(value := getattr(self, name)) is not int or not least <= value <= most:
                raise BadInput(f"{name} must be from {least} to {most}, not {value!r}.")
        for name in ("floor", "safe_fallback"):
            if (value := getattr(self, name)) not in EFFORTS[1:]:
                raise BadInput(
                    f"{name} cannot be {value!r:.40}. {suggest(str(value), EFFORTS[1:])}"
                )
        check_level(self.level, "level")
        for kind in ("complex", "heavy", "simple", "trivial"):
            words = getattr(self, f"{kind}_keywords")
            if not isinstance(words, tuple) or not all(isinstance(w, str) and w for w in words):
                raise BadInput(f"{kind}_keywords must be a list of words, none of them empty.")

    def changed(self, changes: Mapping[str, Any]) -> "EffortSettings":
        known = fields_dict(EffortSettings)
        for name, value in changes.items():
            if name not in known:
                raise BadInput(f"Unknown effort setting {name!r:.60}. {suggest(name, known)}")
            if known[name].type is bool and not isinstance(value, bool):
                raise BadInput(f"{name} must be true or false, not {value!r:.60}.")
        given: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in changes.items()}
        return evolve(self, **given)


DEFAULTS = EffortSettings()
