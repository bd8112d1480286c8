"""Trying models before a run depends on them.

A test call is a real call, with the run's own settings, system prompt and schema, on a tiny item. Any other
call could pass where the run's would all fail.
"""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from typing import TypeVar

from medreview.errors import MedreviewError
from medreview.jobs.backlog import ToJudge
from medreview.jobs.lane import JudgeLane, Lane
from medreview.judging.judge import judge
from medreview.models.base import Halt
from medreview.records import Judgment

T = TypeVar("T")


def refusal(lane: Lane, cause: object) -> MedreviewError:
    return MedreviewError(f"The {lane.title} cannot be used. {cause}")


async def check(lanes: Sequence[Lane]) -> None:
    await _side_by_side(lanes, (lane.model.check(lane.test_request) for lane in lanes))


async def first_judgments(lanes: list[JudgeLane], calls: list[ToJudge]) -> list[Judgment]:
    """Check each judge by making its first real call, so that no call is spent on checking alone."""

    async def first(lane: JudgeLane, call: ToJudge) -> Judgment:
        lane.model.being_checked = True
        judgment = await judge(lane.model, lane.prompt, call.item, call.output)
        lane.model.being_checked = False
        if judgment.status == "failed":  # A test call shows whether this output or the judge is at fault.
            await lane.model.check(lane.test_request)
        return judgment

    return await _side_by_side(lanes, map(first, lanes, calls))


async def _side_by_side(lanes: Sequence[Lane], calls: Iterable[Awaitable[T]]) -> list[T]:
    """The first model to halt ends all the calls, and is named."""

    async def named(lane: Lane, call: Awaitable[T]) -> T:
        try:
            return await call
        except Halt as halt:
            raise refusal(lane, halt) from halt

    tasks = [asyncio.create_task(named(lane, call)) for lane, call in zip(lanes, calls, strict=True)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
