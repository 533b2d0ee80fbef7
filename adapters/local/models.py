"""The models that are fetched by name, and what a server is asked to run."""

from attrs import frozen


@frozen
class Published:
    revision: str
    """Pinned, so that a name always means the same weights."""
    megabytes: int
    quality: float


DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALLEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED = {
    DEFAULT_MODEL: Published("a10cc1512eabd3dde888204e902eca88bddb4951", 724, quality=0.2),
    SMALLEST_MODEL: Published("12fd25f77366fa6b3b4b768ec3050bf629380bac", 269, quality=0.1),
}

CONTEXT_TOKENS = 8192
"""All that SmolLM2 was trained on. It also bounds the memory of a GGUF with a far longer window."""


@frozen
class Spec:
    """Routes with equal specs share a server."""

    model: str
    """A name in `PUBLISHED`, or the absolute path of a GGUF file."""
    context_tokens: int = CONTEXT_TOKENS
    threads: int | None = None
