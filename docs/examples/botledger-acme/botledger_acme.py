"""A provider for Acme, a made-up service that streams its answer as lines of JSON."""

import json
import os
from decimal import Decimal

import httpx2

import botledger as bl


class Acme(bl.Provider):
    def __init__(self, route: bl.RouteSettings) -> None:
        self.url = f"{route.base_url or 'https://acme.example'}/generate"
        # botledger masks the key that a route's api_key_env names.
        key = os.environ.get(route.api_key_env or "")
        self.headers = {"authorization": f"Bearer {key}"} if key else {}

    def describe(self) -> bl.ModelFacts:
        return bl.ModelFacts(model="acme-1", price=bl.Price(Decimal(2), Decimal(10)))

    async def complete(self, call: bl.Call, on_text: bl.OnText) -> bl.Reply:
        turns = [{"role": turn.role, "text": turn.text} for turn in call.messages]
        body = {"model": call.model, "system": call.system, "turns": turns}
        limit, text = {"limit": call.max_output_tokens}, ""
        async with (  # No timeout and no retries here: the ledger does both.
            httpx2.AsyncClient(headers=self.headers, timeout=None) as client,
            client.stream("POST", self.url, json=body | limit) as response,
        ):
            if response.status_code in (401, 429):
                busy = response.status_code == 429
                raise bl.Unbilled(f"Acme said {response.status_code}.", retryable=busy)
            async for line in response.raise_for_status().aiter_lines():
                event = json.loads(line)
                if "finish" in event:
                    usage = bl.Usage(*event["tokens"]) if "tokens" in event else None
                    return bl.Reply(text, usage, event["finish"])
                text += event["text"]
                await on_text(event["text"])
        raise bl.OutcomeUnknown("Acme's reply ended early.")
