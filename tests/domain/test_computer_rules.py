from datetime import UTC, datetime

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.domain.bots.bot import Bindings
from botledger.domain.computers import computer
from botledger.domain.computers.computer import Access, Ceiling, NotAllowed, Paired
from botledger.domain.errors import WrongState

ALL = ("files", "command", "browser", "desktop")
SOME = st.lists(st.sampled_from(ALL), unique=True).map(tuple)


def paired(name="desk", agent="a", capabilities=ALL, folders=("C:\\Work",)):
    ceiling = Ceiling(capabilities, folders)
    event = Paired(
        name=name, agent=agent, host="h", port=1, fingerprint="f", ceiling=ceiling, actor=None
    )
    return computer.evolve(None, event, datetime(2030, 1, 1, tzinfo=UTC))


@given(SOME, SOME, st.sampled_from(ALL))
def test_an_operation_needs_both_the_ceiling_and_the_grant(ceiling, granted, wanted):
    access = [Access("other", ALL, ("C:\\Work",)), Access("desk", granted, ("C:\\Work",))]
    try:
        allowed = bool(computer.authorise(paired(capabilities=ceiling), "ada", access, [wanted]))
    except NotAllowed:
        allowed = False
    assert allowed == (wanted in ceiling and wanted in granted)


@pytest.mark.parametrize("folder", ["C:\\Workshop", "C:\\Work\\..\\Windows", "C:\\", "sub"])
def test_a_grant_stays_within_the_approved_folders(folder):
    with pytest.raises(NotAllowed, match="outside the folders"):
        computer.grant(paired(), ("files",), [folder], trusted=False)


def test_a_ceiling_that_moves_widens_no_grant():
    access = [computer.grant(paired(), ("files",), [], trusted=False)]
    wider = paired(folders=("C:\\Work", "D:\\"))
    assert computer.authorise(wider, "ada", access, ["files"]) == ("C:\\Work",)
    with pytest.raises(NotAllowed, match="approves none"):
        computer.authorise(paired(folders=("D:\\",)), "ada", access, ["files"])


def test_a_name_and_an_agent_go_together_until_revoked():
    desk = paired()
    with pytest.raises(WrongState, match="Another computer is named desk"):
        computer.pair(desk, paired(agent="b").paired, [desk])
    with pytest.raises(WrongState, match="paired as desk"):
        computer.pair(None, paired(name="den").paired, [desk])
    gone = attrs.evolve(desk, revoked=True)
    assert computer.pair(gone, paired(agent="b").paired, [gone])


@given(st.text())
def test_any_host_name_gives_a_name_that_routes_can_be_read_back_to(hostname):
    name = computer.id_of(computer.name_from(hostname))
    assert computer.parse_route(computer.route(name, "write_file")) == (name, "write_file")


def test_trust_is_for_one_computer():
    granted = Access("desk", ALL, trusted=True), Access("desk_2", ALL)
    bindings = Bindings(route="r", computers=granted)
    assert bindings.trusts("computer_desk__command")
    assert not bindings.trusts("computer_desk_2__command")
    assert not bindings.trusts("shell")


def test_a_host_name_is_the_same_in_either_unicode_form():
    assert {computer.name_from(f"Zo{e}s PC.local") for e in ("\u00eb", "e\u0308")} == {"zoes-pc"}
