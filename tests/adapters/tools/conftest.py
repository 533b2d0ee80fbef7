import anyio
import pytest

from botledger import ToolContext
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.adapters.tools import built_in
from botledger.application.files.library import Library


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def context(work):
    return ToolContext("ann", "task", (str(work),))


@pytest.fixture
def library(work):
    return Library(FolderStore(work / "shelves"), ChildConverter())


@pytest.fixture
def tools(work, library):
    """The work folder contains both the home and the libraries."""
    return {tool.spec.name: tool for tool in built_in(library, [work / "home"])}


@pytest.fixture
def call(tools, context):
    return lambda name, **arguments: anyio.run(tools[name].run, arguments, context)
