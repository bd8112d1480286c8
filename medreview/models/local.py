"""A Hugging Face model in this process, so that no text leaves the machine."""

import asyncio
import inspect
import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from pydantic import Field

from medreview.errors import MedreviewError, plain_errors
from medreview.models.base import Halt, Model, Reply, Request
from medreview.models.replies import read_reply
from medreview.models.thinking import is_marker_token
from medreview.records import Dimension, ModelSpec, Record, Rubric
from medreview.text import listing

HOW_TO_INSTALL = (
    "Local models need the `local` extra: run `make run EXTRAS=local`, or `pip install '.[local]'`."
)
# One thread for all local models: torch already uses every core.
_WORKER = ThreadPoolExecutor(1, thread_name_prefix="local-model")


class _Sampling(Record):
    max_tokens: int = Field(default=256, ge=1)
    temperature: float = Field(default=0, ge=0)
    top_p: float = Field(default=1, ge=0, le=1)


def is_installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


@lru_cache(maxsize=3)
def _load(name: str) -> tuple[Any, Any]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = torch.accelerator.current_accelerator(check_available=True)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # Half precision is many times slower on most CPUs.
        network = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype="auto" if device else torch.float32, trust_remote_code=False
        )
    except Exception as error:  # The Hub, the tokenizer and the weights each raise kinds of their own.
        cause = str(error).partition("\n")[0]
        raise Halt(f"It could not be loaded ({cause}). Check the Hub id or the folder.") from error
    if not tokenizer.chat_template:
        raise Halt("It has no chat template. Choose an instruction-tuned model.")
    return tokenizer, network.to(device or "cpu").eval()


def _defused(text: str, tokenizer: Any) -> str:
    """Break up control tokens, with which a text could end its turn and speak as another."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text


def decode_reply(tokens: list[int], tokenizer: Any) -> str:
    """Leave out special tokens, except those that tell a model's thinking from its answer."""
    skipped = {
        number
        for number, token in tokenizer.added_tokens_decoder.items()
        if token.special and not is_marker_token(token.content)
    }
    kept = [number for number in tokens if number not in skipped]
    return str(tokenizer.decode(kept, skip_special_tokens=False))


def _end_tokens(tokenizer: Any, network: Any) -> list[int]:
    """The tokens with which a model ends its reply. Its settings name none, one or several."""
    named = network.generation_config.eos_token_id
    return [tokenizer.eos_token_id, *(named if isinstance(named, list) else [named])]


class LocalModel(Model):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        if not is_installed():
            raise MedreviewError(HOW_TO_INSTALL)
        with plain_errors(f"A local model takes only {listing(_Sampling.model_fields)}"):
            self._sampling = _Sampling(**spec.sampling)
        self.spec = spec
        self._closed = threading.Event()

    async def check(self, request: Request) -> None:
        await asyncio.wrap_future(_WORKER.submit(_load, self.spec.model))

    async def complete(self, request: Request) -> Reply:
        return await asyncio.wrap_future(_WORKER.submit(self._answer, request))

    async def aclose(self) -> None:
        self._closed.set()

    def _answer(self, request: Request) -> Reply:
        import torch

        if self.winding_down:
            raise Halt("The call was not begun.")
        tokenizer = _load(self.spec.model)[0]
        messages = [{"role": m.role, "content": _defused(m.content, tokenizer)} for m in request.messages]
        try:
            with torch.inference_mode():
                return self._judge(messages, request.rubric) if request.rubric else self._write(messages)
        except (OverflowError, RuntimeError) as error:
            return Reply("failed", error=str(error).partition("\n")[0])

    def _encode(self, messages: list[dict[str, str]], opening: str = "", room: int = 4) -> list[int]:
        from jinja2 import TemplateError

        tokenizer, network = _load(self.spec.model)
        try:
            text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        except TemplateError as error:
            raise Halt(f"Its chat template refuses the prompt ({error}). Choose another model.") from error
        tokens: list[int] = tokenizer.encode(text + opening, add_special_tokens=False)
        window = getattr(network.config, "max_position_embeddings", None) or math.inf
        if len(tokens) + room > window:
            raise OverflowError(
                f"The prompt and reply need {len(tokens) + room:,} tokens; the model holds {window:,}."
            )
        return tokens

    def _write(self, messages: list[dict[str, str]]) -> Reply:
        import torch

        tokenizer, network = _load(self.spec.model)
        sampling = self._sampling.model_dump()
        limit = sampling.pop("max_tokens")
        prompt = self._encode(messages, room=limit)
        tokens = torch.tensor([prompt], device=network.device)
        written = network.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=limit,
            stopping_criteria=[lambda *_, **__: self._closed.is_set()],
            **({"do_sample": True, **sampling} if sampling["temperature"] else {"do_sample": False}),
        )[0, len(prompt) :].tolist()
        ended = len(written) < limit or written[-1] in _end_tokens(tokenizer, network)
        reply = read_reply(decode_reply(written, tokenizer), finish="stop" if ended else "length")
        return reply._replace(input_tokens=len(prompt), output_tokens=len(written))

    def _judge(self, messages: list[dict[str, str]], rubric: Rubric) -> Reply:
        verdict, spent, context = {}, 0, _Context(_load(self.spec.model)[1])
        for dimension in rubric.dimensions:
            chances, tokens = self._chances(messages, dimension, context)
            spread = listing(
                (f"{point}: {chance:.0%}" for point, chance in chances.items() if chance >= 0.005)
            )
            explanation = f"The likeliest point by next-token probability ({spread})."
            verdict[dimension.name] = {
                "explanation": explanation,
                "score": max(chances, key=chances.__getitem__),
            }
            spent += tokens
        return read_reply(json.dumps(verdict))._replace(input_tokens=spent, output_tokens=0)

    def _chances(
        self, messages: list[dict[str, str]], dimension: Dimension, context: "_Context"
    ) -> tuple[dict[float, float], int]:
        """The probability of each point of the scale, as the score in a verdict begun for the model."""
        tokenizer = _load(self.spec.model)[0]
        prompt = self._encode(messages, "{" + json.dumps(dimension.name) + ': {"score": ')
        # On a scale past 9, the closing brace tells 1 from the start of 10, and on a continuous one, of 1.5.
        ending = "}" if dimension.scale[1] > 9 or dimension.continuous else ""
        logs = {}
        for point in dimension.points:
            spelling = tokenizer.encode(f"{point}{ending}", add_special_tokens=False)
            logs[point] = sum(context.next(prompt + spelling[:i])[t].item() for i, t in enumerate(spelling))
        weights = {point: math.exp(log - max(logs.values())) for point, log in logs.items()}
        return {point: weight / sum(weights.values()) for point, weight in weights.items()}, len(prompt)


class _Context:
    """Next-token log probabilities. The long prompt that all dimensions share is read only once."""

    def __init__(self, network: Any) -> None:
        import transformers

        self._network, self._cache = network, transformers.DynamicCache()
        # transformers is renaming this argument, and swallows one that it does not know.
        takes = inspect.signature(network.forward).parameters
        self._argument = "cache" if "cache" in takes else "past_key_values"
        self._tokens: list[int] = []
        self._logs: Any = None

    def next(self, tokens: list[int]) -> Any:
        import torch

        if tokens != self._tokens:
            pairs = zip(self._tokens, tokens[:-1], strict=False)
            kept = next(
                (i for i, (a, b) in enumerate(pairs) if a != b), min(len(self._tokens), len(tokens) - 1)
            )
            if kept < len(self._tokens):
                self._cache.crop(kept - len(self._tokens))
            fresh = torch.tensor([tokens[kept:]], device=self._network.device)
            logits = self._network(
                fresh, use_cache=True, logits_to_keep=1, **{self._argument: self._cache}
            ).logits
            if self._cache.get_seq_length() != len(tokens):
                raise Halt("Its architecture cannot serve as a local judge. Choose another model.")
            self._tokens, self._logs = tokens, logits[0, -1].float().log_softmax(-1)
        return self._logs
