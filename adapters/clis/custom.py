"""Tools that a route describes itself: `provider = "cli"` and `provider = "acp"`."""

from importlib.util import find_spec

from attrs import evolve, fields_dict, frozen

from botledger.adapters.clis.provider import CliProvider, Options
from botledger.adapters.clis.readers.base import Reader
from botledger.adapters.clis.readers.others import TextReader
from botledger.adapters.clis.registry import BUILT_IN
from botledger.adapters.clis.spec import Cli, Mode
from botledger.adapters.extras import install_command
from botledger.adapters.files import structure
from botledger.application.settings import RouteSettings
from botledger.domain.errors import BadInput, suggest

_OUTPUTS: dict[str, type[Reader]] = {"text": TextReader} | {c.name: c.reader for c in BUILT_IN}


@frozen(kw_only=True)
class _Described(Options):
    args: tuple[str, ...] = ()
    read_only_args: tuple[str, ...] | None = None
    edit_args: tuple[str, ...] = ()
    model_args: tuple[str, ...] = ()
    effort_args: tuple[str, ...] = ()


@frozen(kw_only=True)
class _Printing(_Described):
    output: str = "text"


def cli(settings: RouteSettings) -> CliProvider:
    given = structure(settings.options, _Printing, "options")
    if given.output not in _OUTPUTS:
        raise BadInput(f"options.output is unknown. {suggest(given.output, _OUTPUTS)}")
    return _connect(settings, given, _OUTPUTS[given.output])


def acp(settings: RouteSettings) -> CliProvider:
    given = structure(settings.options, _Described, "options")
    if find_spec("acp") is None:
        raise BadInput(f"The acp provider needs its extra. Run: {install_command('acp')}")
    from botledger.adapters.clis.readers.acp import AcpReader

    return _connect(settings, given, AcpReader)


def _connect(settings: RouteSettings, given: _Described, reader: type[Reader]) -> CliProvider:
    if not settings.command:
        raise BadInput('The route names no program. Add one, as command = "my-agent".')
    described = Cli(
        name=settings.command.rpartition("/")[2],
        program=settings.command,
        reader=reader,
        args=given.args,
        read_only=None if given.read_only_args is None else Mode(given.read_only_args),
        edit=Mode(given.edit_args),
        model=given.model_args,
        effort=given.effort_args,
        version=(),  # An unknown program might take the question for a task.
    )
    common = {name: v for name, v in settings.options.items() if name in fields_dict(Options)}
    return described(evolve(settings, options=common))
