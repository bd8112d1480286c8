"""What some judges' calls will take, worked out before any is made."""

from medreview.jobs.backlog import Backlog
from medreview.jobs.choosing import ChosenJudge
from medreview.jobs.engine import Engine
from medreview.jobs.opening import judges_with_prices
from medreview.jobs.plan import hosts_of
from medreview.judging.prompt import JudgePrompt
from medreview.records import ModelSpec, Record, Run
from medreview.render.words import dollars
from medreview.text import count, joined

CHARACTERS_A_TOKEN = 4
# A score with its explanation. A model that thinks first writes many times this.
_TOKENS_A_DIMENSION = 60
# Prompts are measured on at most this many outputs, spread evenly.
_MEASURED = 200


class Forecast(Record):
    calls: int = 0
    tokens: int = 0
    # In dollars, of the models that have a price or run on this machine.
    cost: float = 0
    unpriced: list[str] = []
    hosts: dict[str, list[str]] = {}
    remarks: list[str] = []

    def with_calls(self, spec: ModelSpec, calls: int, tokens_in: int, tokens_out: int) -> "Forecast":
        added = self.but(calls=self.calls + calls, tokens=self.tokens + tokens_in + tokens_out)
        if spec.price:
            return added.but(cost=self.cost + spec.price.cost(tokens_in, tokens_out))
        is_unknown = calls and spec.kind == "endpoint" and spec.name not in self.unpriced
        return added.but(unpriced=[*self.unpriced, spec.name]) if is_unknown else added

    def plus(self, other: "Forecast") -> "Forecast":
        hosts = {
            host: list(dict.fromkeys([*self.hosts.get(host, []), *other.hosts.get(host, [])]))
            for host in self.hosts | other.hosts
        }
        return Forecast(
            calls=self.calls + other.calls,
            tokens=self.tokens + other.tokens,
            cost=self.cost + other.cost,
            unpriced=list(dict.fromkeys([*self.unpriced, *other.unpriced])),
            hosts=hosts,
            remarks=[*self.remarks, *other.remarks],
        )

    @property
    def sentences(self) -> list[str]:
        if not self.calls:
            return [*self.remarks, "No call is needed."]
        size = f"{count(self.calls, 'call')}, of roughly {round(self.tokens, -2):,} tokens in all"
        if self.unpriced:
            cost = f"{size}. The cost is not known without a price for {joined(self.unpriced)}."
        elif self.cost:
            cost = f"{size}: about {dollars(self.cost)}, or more for a model that thinks first."
        else:
            cost = f"{count(self.calls, 'call')}, at no cost."
        where = "; ".join(f"{host} (for {joined(models)})" for host, models in self.hosts.items())
        return [cost, f"Text goes to {where}." if where else "No text leaves this machine.", *self.remarks]


def forecast(engine: Engine, judges: list[ChosenJudge], work: list[tuple[Run, Backlog]]) -> Forecast:
    judges, total = judges_with_prices(engine, judges), Forecast()
    for run, backlog in work:
        for judge in judges:
            calls, prompt = backlog.to_judge[judge.recipe.id], JudgePrompt(run.task, judge.recipe)
            measured = calls[:: len(calls) // _MEASURED + 1]
            characters = sum(
                len(prompt.messages(call.item, call.output.text)[0].content) for call in measured
            )
            tokens_in = len(calls) * characters // max(len(measured), 1) // CHARACTERS_A_TOKEN
            tokens_out = len(calls) * len(run.task.rubric.dimensions) * _TOKENS_A_DIMENSION
            total = total.with_calls(judge.spec, len(calls), tokens_in, tokens_out)
    busy = [judge.model for judge in judges if any(backlog.to_judge[judge.recipe.id] for _, backlog in work)]
    return total.but(hosts=hosts_of(busy, work[0][0].task))
