"""The part of `assembly` that is imported only once a computer is used."""

from collections.abc import Sequence

from attrs import frozen

from botledger.adapters.remote import RemoteComputers
from botledger.application.attempts import Attempts
from botledger.application.computers.facade import Computers
from botledger.application.computers.operations import Operations
from botledger.application.computers.reach import Reach
from botledger.application.computers.repertoire import Routines
from botledger.application.computers.tools import ComputerTools
from botledger.application.computers.undertaking import Undertakings
from botledger.application.connectors.keeper import Keeper
from botledger.application.files.library import Library
from botledger.application.log.journal import Journal
from botledger.application.ports.tool import Tool
from botledger.application.routes import Routes


@frozen
class Paired:
    computers: Computers
    routines: Routines
    tools: ComputerTools


def assemble(
    journal: Journal,
    attempts: Attempts,
    routes: Routes,
    keeper: Keeper,
    library: Library,
    browsing: Sequence[Tool],
) -> Paired:
    reach, undertakings = Reach(keeper, RemoteComputers()), Undertakings(journal, attempts, routes)
    operations = Operations(undertakings, reach)
    return Paired(
        Computers(undertakings, reach, operations),
        Routines(undertakings, reach),
        ComputerTools(undertakings, reach, operations, library, browsing),
    )
