"""Reading a letter and a verdict from a reply, whose thinking has been taken out.

A wrong letter is worse than none: a reply with no letter is counted and shown, but a misread one passes
for the model's own choice. So the rules run from the surest to the least sure, and the first that finds
an answer decides. If that answer names two options, or one that is not there, the reply has no letter.

1. A format that the prompt asks for: `<answer>B</answer>` or `\\boxed{B}`. Only another answer in such a
   format can replace it, and prose never does. See `asides` for one that is only mentioned.
2. What the reply takes back ("No, wait: ...") is dropped, with everything before it.
3. A field of JSON: `{"answer": "B"}`.
4. A sentence: "The answer is B", or "Therefore, the best treatment is (B)". See `prose`.
5. Layout alone: an option on a line of its own, or in bold. See `layout`.

`naming` decides which option a piece of text names. Models loop, so reading takes time in proportion to
the reply: runs of white space are collapsed first, and from each phrase a rule reads a bounded distance.
"""

import re
from collections.abc import Sequence

from medreview.tasks.builtin.med_halt.asides import Commitment, commitment_of
from medreview.tasks.builtin.med_halt.layout import displayed_choice
from medreview.tasks.builtin.med_halt.naming import OptionNames, UnclearAnswer, plain
from medreview.tasks.builtin.med_halt.prose import stated_choice
from medreview.tasks.builtin.med_halt.questions import one_line

_TAKES_BACK = re.compile(
    r"""\b(?: (?: no,?[ ]wait | wait,?[ ]no | scratch[ ]that | my[ ]mistake ) (?=[ ]?[^\w ]|$)
            | (?<!\bif[ ]) (?<!unless[ ]) I[ ](?: was[ ]wrong | made[ ]a[ ]mistake ) \b
            | I[ ]meant \b (?! [ ]that[ ](?:it|this)[ ] (?! (?:is|was|should|must|has[ ]to) \b ) )
            | (?: actually | correction | wait | sorry | on[ ]reflection | on[ ]second[ ]thoughts? ) \W{1,5}
              (?= (?:the[ ]|my[ ])? (?:correct[ ]|final[ ])? answer (?:[ ]is|[ ]should|:)
                | (?: it['’]s | it[ ]is | it[ ]should[ ]be ) [ ][*(]{0,3} (?-i:[A-Z]) \b
                | that[ ]is[ ](?:wrong|incorrect) ) )""",
    re.I | re.X | re.M,
)
# After "I was wrong", this leads to the option that is given up, which need not be the answer.
_WRONG_TO_PICK = re.compile(r" to (?:think of|think it was|consider|suspect|suggest|say|pick|choose) ", re.I)
_FORMATTED = re.compile(
    r"""<answer> (?P<tagged> (?>(?:(?!</?answer>).)*) ) (?P<closed></answer>)?
      | \\boxed\s?\{ (?P<boxed> (?>(?: [^{}]++ | \{[^{}]*+\} )*) ) \}""",
    re.I | re.S | re.X,
)
_JSON_FIELD = re.compile(
    r"""["'] (?: (?:final|correct|best|selected) [_ ]? (?:answer|option|choice|letter)
               | answer (?:[_ ]?letter)? | (?P<label>choice|letter) )
        ["'] \s? : \s? (?: "(?P<double>[^"\n]*+)" | '(?P<single>[^'\n]*+)' )""",
    re.I | re.X,
)
# A list of objects, or an object under a key such as "options", goes through options and chooses none.
_JSON_ENTRIES = re.compile(
    r"""["'] \s?:\s? \[ \s? \{ [^\]]*+
      | ["'] (?:options|choices|distractor|alternative|rejected|wrong|incorrect|student) \w{0,20}
        ["'] \s?:\s? \{ (?>(?: [^{}]++ | \{[^{}]*+\} )*)""",
    re.I | re.X,
)
_JSON_REJECTION = re.compile(r"""["']\s?:\s?["']?(?:wrong|incorrect|false|no["'])""", re.I)

_TAGGED_VERDICT = re.compile(r"<verdict>([^<]*+)</verdict>(\s?(?:or|/)\s?<verdict>[^<]*+</verdict>)?", re.I)
_SAID_VERDICT = re.compile(r"\bverdict[*\"']*+\s?(?::|is\b:?)[\s*]*+(.*)", re.I)
# The word must stand alone: "yes or no" and "no idea" are no verdicts.
_YES_OR_NO = re.compile(
    r"(?:(?P<yes>yes|correct|right)|no|incorrect|wrong)\b(?!\W*(?:/|or\b))(?= ?(?:$|[^\w ]|because|since))",
    re.I,
)


def read_choice(reply: str, options: Sequence[str]) -> int | None:
    """The position of the option that the reply chooses, or None if that is not clear."""
    reply, names = _tidy(reply), OptionNames(options)
    try:
        if (choice := _formatted_choice(reply, names)) is not None:
            return choice
        standing, given_up = _without_retractions(reply, names)
        choice = _unformatted_choice(standing, names)
    except UnclearAnswer:
        return None
    return None if choice in given_up else choice


def read_verdict(reply: str) -> bool | None:
    """Whether the reply says that the student is right. The last tag wins over "Verdict: yes"."""
    reply = _tidy(reply)
    tagged = [verdict for verdict, alternative in _TAGGED_VERDICT.findall(reply) if not alternative]
    verdicts = tagged or _SAID_VERDICT.findall(reply)
    word = _YES_OR_NO.match(plain(verdicts[-1])) if verdicts else None
    return bool(word["yes"]) if word else None


def _tidy(reply: str) -> str:
    """With single spaces, and no blank lines."""
    return "\n".join(filter(None, map(one_line, reply.splitlines())))


def _without_retractions(reply: str, names: OptionNames) -> tuple[str, set[int]]:
    """What follows the last retraction, and the options that the reply gives up by name."""
    start, given_up = 0, set()
    for retraction in _TAKES_BACK.finditer(reply):
        if picked := _WRONG_TO_PICK.match(reply, retraction.end()):
            line = reply[picked.end() : picked.end() + names.reach].partition("\n")[0]
            option = names.whole(plain(line).partition(". ")[0])
            if option is not None:
                given_up.add(option)
                continue
        start, given_up = retraction.end(), set()
    return reply[start:], given_up


def _unformatted_choice(text: str, names: OptionNames) -> int | None:
    for rule in (_json_choice, stated_choice, displayed_choice):
        if (choice := rule(text, names)) is not None:
            return choice
    return None


def _formatted_choice(reply: str, names: OptionNames) -> int | None:
    """The last answer. Unless it is given as final, those before it must agree, back to one that is."""
    answers = _own_answers(reply, names)
    if not answers:
        return None
    last, commitment = answers.pop()
    choice = _choice_inside(last, names)
    if choice is None:
        raise UnclearAnswer
    while answers and commitment is not Commitment.FINAL:
        earlier, commitment = answers.pop()
        if _choice_inside(earlier, names) not in (None, choice):
            raise UnclearAnswer
    return choice


def _own_answers(reply: str, names: OptionNames) -> list[tuple[re.Match[str], Commitment]]:
    """Without the rejected ones, and without the supposed ones if there is any other."""
    matches = [match for match in _FORMATTED.finditer(reply) if _is_answer(match, names)]
    edges = [0, *(edge for match in matches for edge in match.span()), len(reply)]
    gaps = [reply[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    answers = [(match, commitment_of(gaps[index], gaps[index + 1])) for index, match in enumerate(matches)]
    answers = [(match, commitment) for match, commitment in answers if commitment is not Commitment.REJECTED]
    if all(commitment is Commitment.SUPPOSED for _, commitment in answers):
        return answers
    return [(match, commitment) for match, commitment in answers if commitment is not Commitment.SUPPOSED]


def _content(match: re.Match[str]) -> str:
    return (match["tagged"] or match["boxed"] or "").strip()


def _is_answer(match: re.Match[str], names: OptionNames) -> bool:
    """An empty tag only mentions the format. So does an open one, unless an option or a box follows it."""
    content = _content(match)
    if match["tagged"] is None or match["closed"] or "\\boxed" in content:
        return bool(content)
    try:
        return names.chosen(plain(content)) is not None
    except UnclearAnswer:
        return True


def _choice_inside(match: re.Match[str], names: OptionNames) -> int | None:
    """A tag may hold a box, or a whole sentence, in place of a letter."""
    content = _content(match)
    if match["tagged"] and (boxed := _formatted_choice(content, names)) is not None:
        return boxed
    first_line, _, below = content.partition("\n")
    listed = names.whole(plain(first_line)), names.whole(plain(below.partition("\n")[0]))
    if None not in listed and listed[0] != listed[1]:
        raise UnclearAnswer
    if named := names.chosen(plain(content)):
        return named.option
    return _unformatted_choice(_without_retractions(content, names)[0], names)


def _json_choice(reply: str, names: OptionNames) -> int | None:
    """Fields are found without parsing, since a model's JSON is often fenced, broken or set in prose."""
    fields = list(_JSON_FIELD.finditer(_JSON_ENTRIES.sub("", reply)))
    # A key such as "letter" may only label an option, as in {"letter": "A", "why": "wrong"}.
    if _JSON_REJECTION.search(reply):
        fields = [field for field in fields if not field["label"]]
    values = {field["double"] or field["single"] or "" for field in fields}
    choices = {named.option for value in values if (named := names.chosen(plain(value)))}
    if not choices:
        return None
    _, brace, prose_after = reply.rpartition("}")
    if brace and (stated := stated_choice(prose_after, names)) is not None:
        choices.add(stated)
    if len(choices) > 1:
        raise UnclearAnswer
    return choices.pop()
