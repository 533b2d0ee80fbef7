"""The part of `blocking` that is imported only once a computer is used."""

from collections.abc import Iterator
from contextlib import contextmanager

from botledger.adapters.blocking import _blocking, _entered, _Twin
from botledger.application.computers.facade import Computers
from botledger.application.computers.live import LiveDesktop
from botledger.application.computers.repertoire import Routines
from botledger.application.ports.computer import Display


class SyncComputers(_Twin[Computers]):
    add = _blocking(Computers.add)
    all = _blocking(Computers.all)
    probe = _blocking(Computers.probe)
    rotate = _blocking(Computers.rotate)
    revoke = _blocking(Computers.revoke)
    grant = _blocking(Computers.grant)
    withdraw = _blocking(Computers.withdraw)
    operate = _blocking(Computers.operate)
    reconcile = _blocking(Computers.reconcile)

    @contextmanager
    def desktop(
        self,
        name: str,
        display: str | None = None,
        *,
        tenant: str | None = None,
        actor: str | None = None,
    ) -> Iterator["SyncDesktop"]:
        with _entered(Computers.desktop)(self, name, display, tenant=tenant, actor=actor) as live:
            yield SyncDesktop(self._loop, live)


class SyncDesktop(_Twin[LiveDesktop]):
    frame = _blocking(LiveDesktop.frame)
    take_control = _blocking(LiveDesktop.take_control)
    give_back = _blocking(LiveDesktop.give_back)
    send = _blocking(LiveDesktop.send)
    start_recording = _blocking(LiveDesktop.start_recording)
    type_credential = _blocking(LiveDesktop.type_credential)
    expect = _blocking(LiveDesktop.expect)
    save_recording = _blocking(LiveDesktop.save_recording)
    discard_recording = _blocking(LiveDesktop.discard_recording)

    @property
    def display(self) -> Display:
        return self._inner.display

    @property
    def fps(self) -> float:
        return self._inner.fps

    @property
    def in_control(self) -> bool:
        return self._inner.in_control

    @property
    def recorded(self) -> int | None:
        return self._inner.recorded


class SyncRoutines(_Twin[Routines]):
    all = _blocking(Routines.all)
    show = _blocking(Routines.show)
    run = _blocking(Routines.run)
    delete = _blocking(Routines.delete)
    set_credential = _blocking(Routines.set_credential)
