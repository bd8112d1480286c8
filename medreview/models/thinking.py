"""Separating a model's thinking from its answer, where the server has left both in one text.

Each model family sets its thinking between markers of its own, and `FAMILIES` lists them. A marker
is not always meant as one: a judge may write that a summary "contains a stray </think> tag", and a
note may begin "analysis of the urine". So a marker counts by its spelling and by where it stands:

- A marker in quotation marks, or inside a string of a JSON object, never counts.
- An opener at the start of the reply begins thinking. With no closer, the thinking is unfinished.
- Later in the reply, an opener counts only between sentences, and one in square brackets needs its closer.
- `<thought>` and `<reasoning>` count only at the start of the reply, since a note has fields of those names.
- A closer with no opener ends thinking that the chat template opened, unless it is inside a sentence.
  Once thinking has ended, a spare closer is dropped, and the text on both sides of it is answer.
- A marker made of ordinary words counts only together with its partner.

`<answer>` tags are left on the answer, although Hunyuan adds them by habit, because tasks ask for them.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple


class Family(NamedTuple):
    """`framing` is what the family writes around its thinking or its answer, and is part of neither."""

    name: str
    openers: tuple[str, ...]
    closers: tuple[str, ...]
    framing: tuple[str, ...] = ()


def _tags(name: str, *tags: str, framing: tuple[str, ...] = ()) -> Family:
    return Family(name, tuple(f"<{tag}>" for tag in tags), tuple(f"</{tag}>" for tag in tags), framing)


_RESPONSE = ("<response>", "</response>")
_NOTE_FIELDS = _tags("EXAONE Deep, and prompts that ask for tags", "thought", "reasoning", framing=_RESPONSE)

# fmt: off
FAMILIES = (
    _tags("DeepSeek, Qwen, GLM, Kimi K2, Hunyuan, ERNIE, EXAONE, Granite 3.3, OLMo and most others",
          "think", "thinking", framing=_RESPONSE),
    _NOTE_FIELDS,
    _tags("Seed-OSS", "seed:think"),
    _tags("MiniMax M3", "mm:think"),
    _tags("LongCat", "longcat_think"),
    _tags("K2 Horizon", "ifm|think", "ifm|think_fast", "ifm|think_faster"),
    Family("MedGemma", ("<unused94>thought", "<unused94>"), ("<unused95>",), ("<end_of_turn>",)),
    Family("Gemma 4", ("<|channel>thought", "<|channel>"), ("<channel|>",), ("<turn|>",)),
    Family("gpt-oss", ("<|channel|>analysis", "<|start|>assistant<|channel|>analysis"), ("<|channel|>final",),
           ("<|start|>assistant", "<|constrain|>json", "<|message|>", "<|end|>", "<|return|>")),
    Family("gpt-oss without its special tokens", ("analysis", "assistantanalysis"), ("assistantfinal",)),
    Family("Magistral", ("[THINK]",), ("[/THINK]",)),
    Family("Kimi VL", ("◁think▷",), ("◁/think▷",)),
    Family("Kimi K3", ("<|open|>think<|sep|>",), ("<|close|>think<|sep|>",),
           ("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>")),
    Family("Command R and A", ("<|START_THINKING|>",), ("<|END_THINKING|>",),
           ("<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|START_TEXT|>", "<|END_TEXT|>")),
    Family("Apertus", ("<|inner_prefix|>",), ("<|inner_suffix|>",)),
    Family("PLaMo", ("<|plamo:begin_think:plamo|>",), ("<|plamo:end_think:plamo|>",)),
    Family("Muse", ("to=self<|message|>",), ("<|eom|>",),
           ("<|start|>assistant", "to=user<|message|>", "<|message|>", "<|eot|>")),
    Family("OpenThinker, Sky-T1", ("<|begin_of_thought|>",), ("<|end_of_thought|>",),
           ("<|begin_of_solution|>", "<|end_of_solution|>")),
    Family("Apriel", ("Here are my reasoning steps:",), ("[BEGIN FINAL RESPONSE]",),
           ("[END FINAL RESPONSE]", "<|end|>")),
    Family("Granite 3.2", ("Here is my thought process:", "Here's my thought process:"),
           ("Here is my response:", "Here's my response:")),
    Family("HuatuoGPT-o1", ("## Thinking",), ("## Final Response",)),
)
# fmt: on


class SplitReply(NamedTuple):
    answer: str
    thinking: str
    unfinished: bool


class _Setting(Enum):
    """What surrounds a marker."""

    QUOTED = auto()
    IN_SENTENCE = auto()
    APART = auto()


class _Marker(NamedTuple):
    text: str
    start: int
    end: int
    family: Family
    opens: bool
    setting: _Setting


def _pattern(marker: str) -> str:
    """Tags match in any case, since a model that is only asked to write them may vary it."""
    if marker.startswith("<"):
        return f"<(?ai:{re.escape(marker[1:])})"
    return re.escape(marker)


_FAMILY_OF = {marker.lower(): family for family in FAMILIES for marker in family.openers + family.closers}
_OPENERS = {marker.lower() for family in FAMILIES for marker in family.openers}
_SPELLINGS = [marker for family in FAMILIES for marker in family.openers + family.closers]
_MARKER = re.compile("|".join(map(_pattern, sorted(_SPELLINGS, key=len, reverse=True))))
_FRAMING = [framing for family in FAMILIES for framing in family.framing]
# Framing that is a control token cannot be meant as text, so it goes even from a reply with no thinking.
_CONTROL_FRAMING = tuple(framing for framing in _FRAMING if "|" in framing or "_" in framing)
_ORDINARY_WORDS = re.compile(r"(?!assistantfinal)[\w #':]+")
_OPENS_NOTE_FIELD = re.compile(r"<(?:thought|reasoning)\b", re.I)
# The value of a key, as far as the quote that JSON could go on from. If an object or a list begins
# first, the value was an abandoned draft, and `closed` is empty.
_JSON_STRING = re.compile(
    r"""["']\s*+:[\s\[]*+(?P<quote>["'])
        (?>(?: \\. | (?! (?P=quote)\s*+(?:[}\]]|,\s*+["'}]) | \{\s*+(?:"|(?P=quote)) | \[(?P=quote)\w ) . )*)
        (?P<closed>(?P=quote))?""",
    re.VERBOSE | re.DOTALL,
)
_OPENING_QUOTE = re.compile(r"""(?:^|[\s(])[`"'“‘]\Z""")
_SENTENCE_SO_FAR = re.compile(r"(?:[^\W\d_]{2}[,:]? |\ba |\()\Z")
_BETWEEN_SENTENCES = re.compile(r"(?<=\n)|(?:(?<=[.!?])|(?<=[.!?] ))<[^>]*+>(?! [a-z])")
_SENTENCE_GOES_ON = re.compile(r""" ?[a-z(–—-]|[.,;:)"']|\Z""")
# At the end of a line, a closer is part of the sentence only if the word before it calls for a noun.
_CALLS_FOR_A_NOUN = re.compile(
    r"\b(?:an?|the|stray|spare|extra|literal|leftover|raw|tag|token|marker|with|in|of|by|and|or|has"
    r"|(?:contain|include|show|leak|emit|print|keep|leave)s|leaked)[,:]? \Z|\(\Z",
    re.I,
)
_LINE_ENDS = re.compile(r"\n(?!\n)")


def split_thinking(content: str) -> SplitReply:
    """The answer, the thinking, and whether the reply ended inside its thinking."""
    markers = [marker for marker in _find_markers(content) if marker.setting is not _Setting.QUOTED]
    closers = _Closers(markers)
    answer: list[str] = []
    thoughts: list[str] = []
    framing = _CONTROL_FRAMING
    position = _skip_space(content, 0)
    mentioned_opener: _Marker | None = None
    has_note_field = bool(_OPENS_NOTE_FIELD.search(content))
    for marker in markers:
        if marker.start < position:
            continue
        opens_reply = marker.opens and marker.start == position and not thoughts
        if marker.family is _NOTE_FIELDS and has_note_field and not opens_reply:
            continue
        if marker.opens:
            closer = closers.after(marker)
            if not _begins_thinking(content, marker, closer, at_start=marker.start == position):
                if not _ORDINARY_WORDS.fullmatch(marker.text):
                    mentioned_opener = marker
                continue
            answer.append(content[position : marker.start])
            thought = content[marker.end : closer.start if closer else len(content)]
        elif _ends_thinking(content, marker, mentioned_opener):
            closer, thought = marker, content[position : marker.start]
            if thoughts:
                answer.append(thought)
                thought = ""
        else:
            mentioned_opener = None
            continue
        framing = marker.family.framing + _CONTROL_FRAMING
        thoughts.append(_unframed(thought, framing))
        if closer is None:
            return SplitReply("".join(answer).strip(), "\n".join(thoughts).strip(), unfinished=True)
        position, mentioned_opener = _skip_space(content, closer.end), None
        # The space after the thinking is kept, since it may be all that parts two pieces of the answer.
        answer.append(content[closer.end : position])
    answer.append(content[position:])
    return SplitReply(_unframed("".join(answer), framing), "\n".join(thoughts).strip(), unfinished=False)


def is_marker_token(token: str) -> bool:
    """Whether a tokenizer's special token must be kept in a reply for `split_thinking` to read it."""
    return any(token in spelling for spelling in _SPELLINGS + _FRAMING)


def _find_markers(content: str) -> list[_Marker]:
    matches = list(_MARKER.finditer(content))
    if not matches:
        return []
    # The edges of JSON strings, in order: a place with an odd number of edges before it is inside one.
    strings = _JSON_STRING.finditer(content, content.index("{")) if "{" in content else ()
    edges = [edge for string in strings if string["closed"] for edge in string.span()]
    markers = []
    for match in matches:
        spelling, (start, end) = match[0].lower(), match.span()
        opens = spelling in _OPENERS
        # A JSON string holds no line break, so a quote that reaches past one was left open by mistake.
        in_json = bisect_right(edges, start) % 2 == 1 and "\n" not in (
            content[start - 1],
            content[end : end + 1],
        )
        setting = _Setting.QUOTED if in_json else _setting(content, start, end, opens)
        markers.append(_Marker(match[0], start, end, _FAMILY_OF[spelling], opens, setting))
    return markers


def _setting(content: str, start: int, end: int, opens: bool) -> _Setting:
    before = content[max(start - 4, 0) : start]
    if _OPENING_QUOTE.search(before) and content.startswith(tuple("`\"'”’"), end):
        return _Setting.QUOTED
    if _SENTENCE_SO_FAR.search(before) and (opens or _SENTENCE_GOES_ON.match(content, end)):
        return _Setting.IN_SENTENCE
    if _LINE_ENDS.match(content, end) and _CALLS_FOR_A_NOUN.search(content[max(start - 20, 0) : start]):
        return _Setting.IN_SENTENCE
    return _Setting.APART


class _Closers:
    """The closers of a reply, indexed so that a reply full of openers is not searched once for each."""

    def __init__(self, markers: list[_Marker]) -> None:
        self._closers: dict[tuple[str, _Setting], list[_Marker]] = defaultdict(list)
        for marker in markers:
            if not marker.opens:
                self._closers[marker.family.name, marker.setting].append(marker)

    def after(self, opener: _Marker) -> _Marker | None:
        """The first closer that stands apart. One inside a sentence counts only if there is no such."""
        for setting in (_Setting.APART, _Setting.IN_SENTENCE):
            closers = self._closers[opener.family.name, setting]
            index = bisect_left(closers, opener.end, key=lambda closer: closer.start)
            if index < len(closers):
                return closers[index]
        return None


def _begins_thinking(content: str, opener: _Marker, closer: _Marker | None, at_start: bool) -> bool:
    if _ORDINARY_WORDS.fullmatch(opener.text):
        # No writer runs a word into the next sentence, as in "analysisWe need": a token was dropped there.
        runs_on = opener.text.isalpha() and content[opener.end : opener.end + 1].isupper()
        return at_start and (closer is not None or runs_on)
    if at_start:
        return True
    if opener.setting is _Setting.IN_SENTENCE:
        return False
    if opener.text.startswith("["):
        # On a line of its own, it may be a heading in a note.
        return closer is not None and not content.startswith("\n", opener.end)
    return closer is not None or bool(_BETWEEN_SENTENCES.match(content, opener.start))


def _ends_thinking(content: str, closer: _Marker, mentioned_opener: _Marker | None) -> bool:
    """Whether a closer that no thinking led up to ends thinking that the chat template opened."""
    if closer.setting is _Setting.IN_SENTENCE or _ORDINARY_WORDS.fullmatch(closer.text):
        return False
    if mentioned_opener is None or mentioned_opener.family is not closer.family:
        return True
    # The closer is the other half of the mention, unless the opener was named in passing on an earlier line.
    on_earlier_line = "\n" in content[mentioned_opener.end : closer.start]
    return on_earlier_line and mentioned_opener.setting is _Setting.IN_SENTENCE


def _skip_space(text: str, position: int) -> int:
    while position < len(text) and text[position].isspace():
        position += 1
    return position


def _unframed(text: str, framing: tuple[str, ...]) -> str:
    """`text` without the framing and the white space at its two ends."""
    start, end = _skip_space(text, 0), len(text)
    while piece := next((piece for piece in framing if text.startswith(piece, start)), None):
        start = _skip_space(text, start + len(piece))
    while end > start:
        if text[end - 1].isspace():
            end -= 1
        elif piece := next((piece for piece in framing if text.endswith(piece, start, end)), None):
            end -= len(piece)
        else:
            break
    return text[start:end]
