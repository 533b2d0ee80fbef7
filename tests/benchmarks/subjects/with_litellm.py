"""LiteLLM's Router with a provider budget, which it keeps in memory."""

import asyncio
from functools import partial

import timing
from timing import CROWD, PAGE, job, mark, measure

# isort: split
import litellm

litellm.telemetry = False


class Routed:
    def __init__(self, url):
        deployment = {
            "model": "openai/stand-in",
            "api_base": url,
            "api_key": "none",
            "input_cost_per_token": timing.RATES["input"] / 1e6,
            "output_cost_per_token": timing.RATES["output"] / 1e6,
        }
        self.router = litellm.Router(
            model_list=[{"model_name": "main", "litellm_params": deployment}],
            provider_budget_config={"openai": {"budget_limit": 10**6, "time_period": "1d"}},
        )
        self.calls = 0

    async def plain(self, prompt):
        assert (await self._send(prompt)).choices[0].message.content

    async def streamed(self, prompt):
        chunks = await self._send(prompt, stream=True, stream_options={"include_usage": True})
        assert "".join([c.choices[0].delta.content or "" async for c in chunks if c.choices])

    async def settle(self):
        """It counts spend in the background, and that work belongs to the calls."""
        spend = partial(self.router.router_budget_logger._get_current_provider_spend, "openai")
        async with asyncio.timeout(60):
            while await spend() < (self.calls - 0.5) * timing.CALL_USD:
                await asyncio.sleep(0.01)

    async def _send(self, prompt, **options):
        self.calls += 1
        messages = [{"role": "user", "content": prompt}]
        return await self.router.acompletion("main", messages, max_tokens=4096, **options)

    def discard(self):
        """Each Router adds its callbacks to every call of the process."""
        self.router.retire()
        litellm.logging_callback_manager._reset_all_callbacks()


async def main():
    quick = Routed(job.quick_url)
    mark("open")
    await quick.plain(PAGE)
    mark("first call")
    for way in (quick.plain, quick.streamed):
        await measure(f"call/{way.__name__}", way, PAGE, settle=quick.settle)
        await measure(f"large call/{way.__name__}", way, PAGE * 10, settle=quick.settle)
    quick.discard()
    slow = Routed(job.slow_url)
    for way in (slow.plain, slow.streamed):
        await measure(f"crowd of calls/{way.__name__}", way, PAGE, CROWD, slow.settle)
    slow.discard()
    long = Routed(job.long_url)
    await measure("long stream", long.streamed, PAGE, settle=long.settle)
    mark("after calls")


asyncio.run(main())
timing.report()
