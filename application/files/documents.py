"""The text of one file, be it a document or plain text."""

from botledger.application.ports.documents import Converter
from botledger.domain.errors import BadInput
from botledger.domain.files import text
from botledger.domain.files.documents import KINDS, Unreadable, is_document


async def text_of(converter: Converter, name: str, data: bytes) -> str:
    if not is_document(name):
        if text.is_binary(data):
            raise BadInput(f"{name!r:.200} is binary. Only text, {', '.join(KINDS)} can be read.")
        return text.readable(data)
    results: list[str | Unreadable] = []

    async def keep(_: int, result: str | Unreadable) -> None:
        results.append(result)

    await converter.convert([(name, data)], keep)
    if isinstance(results[0], Unreadable):
        raise results[0].error(name)
    return results[0]
