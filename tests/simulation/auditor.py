"""Compares what the ledger says, through its public methods, with what the witnesses saw."""

import json

from botledger.adapters.eventlog.sqlite import SqliteStore
from botledger.application.log import chain
from tests.simulation.witnesses import SECRET

EVERYTHING = 10**6


class Auditor:
    def __init__(self, world, vendor):
        self._world, self._vendor = world, vendor
        self._seen = None
        self.tasks = {}
        self.acknowledged = []
        self.reconciled = set()

    @property
    def all_ended(self):
        return all(task.ended_at for task in self.tasks.values())

    def request_of(self, receipt):
        return next((r for r in self._vendor.requests if r.attempt == receipt.id), None)

    def check(self, ledger):
        if self._seen != (now := (len(self._world.log), self._world.clock.now())):
            self._seen, before = now, self.tasks
            self.tasks, spends = self._world.do(self._read(ledger))
            for task in self.tasks.values():
                self._check_receipts(task)
                self._check_state(task, before.get(task.id))
            self._check_keys()
            for spend in spends:
                self._check_spend(spend)
        for told in self.acknowledged:
            task = self.tasks.get(told.id)
            assert task, "Promise 7: an acknowledged task is gone."
            assert told.state != "succeeded" or task.state == "succeeded", "Promise 7"
            assert {r.id for r in told.receipts} <= {r.id for r in task.receipts}, "Promise 7"

    async def _read(self, ledger):
        plans = (record for record in self._world.log if record.name.startswith("plan.confirmed"))
        tasks = [await ledger.show(record.stream.partition("/")[0]) for record in plans]
        spends = [await ledger.spend(scope) for scope in ("global", "tenant:acme", "tenant:zen")]
        return {task.id: task for task in tasks}, spends

    def _check_receipts(self, task):
        for receipt in task.receipts:
            request = self.request_of(receipt)
            if receipt.cost_usd is not None:
                assert not request or request.told, "Promise 3: a cost that nobody gave."
                assert receipt.cost_usd == (request.billed if request else 0), "Promise 3"
            if request and request.in_flight and receipt.state:
                assert self._was_taken_for_dead(receipt), "Promise 6: a live call was ended."

    def _was_taken_for_dead(self, receipt):
        started = next(r for r in self._world.log if r.stream == f"{receipt.id}/attempt")
        return json.loads(started.payload)["owner"] not in self._world.locks

    def _check_state(self, task, before):
        noted = task.id in self.reconciled
        asked = self._vendor.retries[task.labels["job"]]
        if task.ended_at:
            assert all(r.state for r in task.receipts), "Promise 6: it ended with a call open."
            assert all(part.ended_at for part in task.packages), "A package was left behind."
        if task.state == "succeeded" and not noted:
            fates = {r.fate for receipt in task.receipts if (r := self.request_of(receipt))}
            assert fates & {"answer", "no-usage"}, "It succeeded without an answer."
        if before and before.state == "unknown" != task.state and not noted and not asked:
            was = {receipt.id for receipt in before.receipts if receipt.state == "unknown"}
            late = any(r.state != "unknown" for r in task.receipts if r.id in was)
            assert late, "Promise 6: unknown ended without evidence or a note."
        if task.ended_at and not asked and any(r.state == "unknown" for r in task.receipts):
            assert task.state == "unknown", "Promise 6: an unknown call is hidden."

    def _check_keys(self):
        keys = [task.labels["job"].partition("-")[0] for task in self.tasks.values()]
        assert len(keys) == len(set(keys)), "Promise 5: one key made two tasks."

    def _check_spend(self, spend):
        mine = [t for t in self.tasks.values() if spend.scope in ("global", f"tenant:{t.tenant}")]
        receipts = [receipt for task in mine for receipt in task.receipts]
        assert spend.total_usd == sum(r.cost_usd or 0 for r in receipts)
        unknown = sum(r.hold_usd for r in receipts if r.cost_usd is None)
        assert spend.held_usd == unknown, "Promise 3: a hold of unknown cost is not counted."
        for period, window in (("daily", spend.today), ("monthly", spend.month)):
            assert window.limit_usd == self._vendor.limits.limit(spend.scope, period)
            at_stake = self._vendor.at_stake(spend.scope, period)
            assert window.spent_usd + window.held_usd >= at_stake, (
                "Promise 3: it counts too little."
            )

    def check_at_rest(self, ledger):
        assert self.all_ended, [t for t in self.tasks.values() if not t.ended_at]
        for task in self.tasks.values():
            doubts = any(receipt.state == "unknown" for receipt in task.receipts)
            assert doubts or task.state != "unknown", "Promise 6: nothing could end this unknown."
        with self._world.store.read() as reader:
            records, texts = reader.records(0, EVERYTHING), reader.texts(("", ""), EVERYTHING)
        assert list(records) == self._world.log, "Promise 7: the log is not what was committed."
        stored = [record.payload for record in records] + [text.body or b"" for text in texts]
        assert not any(SECRET.encode() in each for each in stored), "Promise 11"
        self._check_chain(records)
        self._check_replay(ledger, records, texts)

    def _check_chain(self, records):
        hash = chain.GENESIS
        for position, r in enumerate(records, 1):
            hash = chain.link(hash, position, r.stream, r.version, r.name, r.at, r.payload)
            assert r.hash == hash, "Promise 9: the chain is broken."

    def _check_replay(self, ledger, records, texts):
        """The log alone, in a new store, opened with no routes."""
        world = self._world
        live, sent = world.do(self._read(ledger)), len(self._vendor.requests)
        for process in world.processes:
            process.die()
        world.store.close()
        world.store = SqliteStore(None, world.clock)
        with world.store.write() as transaction:
            transaction.append(records)
            transaction.put_texts(texts)
        replayed = world.start(lambda _: {"settings": {}})
        assert world.do(self._read(replayed.ledger)) == live, "Promise 8: replay differs."
        assert (len(world.log), len(self._vendor.requests)) == (len(records), sent), "Promise 8"
