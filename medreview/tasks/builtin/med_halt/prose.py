"""An answer that is stated in a sentence, such as "The answer is B".

A reply also speaks of answers that it does not give: the student's, a tempting one, the one for another
patient. Those that are plainly someone else's are passed over. The others have one of four weights:

    firm      "So the answer is B."  "Answer: B"  "I choose B."
    loose     "Given the history, the answer is B."  "B is correct."  "Thus, the best treatment is (B)."
    passing   "The best treatment is (B)."  "The antidote is (B)."  "(B) is the best treatment."
    narrowed  "For opioids, the answer is A."  "If it is heroin, the answer is A."

The last firm statement counts, and every loose one after it must agree with it. With no firm statement,
those of the greatest weight must agree with each other and with the reply's layout. A passing statement
may be a step on the way, so no other option may be named after it. A narrowed one may be about another
case, so no other option may be named anywhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from medreview.tasks.builtin.med_halt.layout import displayed_choice
from medreview.tasks.builtin.med_halt.naming import OptionNames, UnclearAnswer, letter_at_start, plain

Weight = Literal["firm", "loose", "passing", "narrowed"]

# How much of a sentence is read, before a statement, to learn whose it is.
_LEAD_IN = 200

_BEST = r"correct|right|best|preferred|most[ ](?:appropriate|likely|probable|suitable|accurate|effective)"
_CONCLUDING = r"so|thus|therefore|hence|overall|in conclusion|in summary"
_ANSWER_IS = re.compile(
    rf"""\b (?: (?: answer | (?:{_BEST}|final) [ ] (?:option|choice|letter) )
                (?: [ ]here | [ ]to[ ](?:this|the)[ ]question )?
                (?: [ ]is\b:? | [ ]would[ ]be\b:? | [ ]?: | [ ][-–—](?=[ ]) )
              | I [ ] (?:would[ ])? (?:choose|pick|select) \b ) \s?""",
    re.I | re.X,
)
_IS_CORRECT = re.compile(
    rf"(?:^|(?<=[.!] )|\b(?i:{_CONCLUDING}),? )(?:(?i:option|choice) )?\(?(?P<letter>[A-Z])\)? is "
    r"(?:correct(?= ?(?:$|[.,;!]|because|since))|the (?:correct|right|best) (?:answer|option|choice))",
    re.M,
)
_BEST_THING_IS = re.compile(
    rf"\bthe (?:{_BEST}|\w{{1,20}} of choice)\b[^.:;\n]{{0,150}}? (?:is|are|would be)\b:?\s?", re.I
)
# With no word such as "best", only a letter shows that the sentence picks an option.
_THING_IS = re.compile(
    r"""\b (?i: the [ ] (?: (?:specific|appropriate|required|indicated|likely) [ ] )?
                (?: antidote | treatment | therapy | management | drug | agent | diagnosis | cause | organism
                  | test | investigation | next[ ]step )
                (?: [ ] (?: here | needed | required | to[ ](?:give|use) | (?:for|in)[ ]this[ ]\w{1,20} ) )?
                [ ]is:?[ ] )
        (?= (?:[Oo]ption[ ])? \(? [A-Z] \b )""",
    re.X,
)
_IS_THE_BEST = re.compile(
    rf"(?:^|(?<=[.!] ))(?:(?:{_CONCLUDING}),? )?(?P<subject>[^.\n]{{1,150}}?)"
    rf"(?P<praise> is the (?:{_BEST}|\w{{1,20}} of choice)\b[^.\n]{{0,150}})",
    re.I | re.M,
)

_SENTENCE_END = re.compile(r"[.!?] |\n")
# The whole lead-in of a firm statement. Any other word may narrow it: "For opioids, the answer is A".
_FIRM_LEAD_IN = re.compile(
    rf"(?>(?:\W|\b(?:{_CONCLUDING}|{_BEST}|the|my|our|final|single|but|and|then|now|however|I think|I believe"
    r"|that)\b)*)",
    re.I,
)
_CONCLUDES = re.compile(rf"\b(?:{_CONCLUDING})\b", re.I)
_SUPPOSES = re.compile(r"\b(?:if|unless|had|otherwise|were)\b", re.I)
_NAMES_A_CASE = re.compile(
    r"\b(?:for|in|with|when|against) "
    r"(?!(?:this|these|that|all|her|his|him|my|our|the patient|the end|short|light|view|management)\b)",
    re.I,
)
_SOMEONE_ELSES = re.compile(
    r"""\b(?: (?: student(?:['’]s|s['’]?)? | their | his | her | your | an? | another | one )
              (?: [ ] (?! (?:the|my|so|and)\b ) [\w-]+ ){0,2}
            | proposed | given | original | stated | suggested | tempting | previous | initial | first
            | common | popular | obvious | wrong | incorrect | other | second(?:[ -]best)? | next[ -]best
            | each | every | (?: not | if | whether | thought ) (?:[ ]that)? [ ]the (?:[ ]correct)?
            | (?: students? | many | some | people | others | one | you | they | he | she | tempting )
              (?: [ ]\w+ ){0,3} [ ] (?: say | said | think | believe | claim | assume | argue | state
                                      | suggest | conclude ) \w*
              (?:[ ]that)? (?:[ ]the)? (?:[ ]correct)?
        ) [ ]$""",
    re.I | re.X,
)
_NOT_THE_BEST = re.compile(r"\b(?:student|distractor|mistake|error|trap|wrong|incorrect|alternative)", re.I)
# Narrow, since "B, which is not a diuretic" does answer a question that asks for the exception.
_REJECTED = re.compile(r"(?:,? (?:which )?(?:is|was) |[ :(–—-]{1,4})(?:wrong|incorrect)\b", re.I)
_RESERVATION = re.compile(r"[^.]{0,200}\b(?:but|however|although|only|if|unless)\b", re.I)


class Statement(NamedTuple):
    start: int
    # Where the option's name should begin.
    answer_at: int
    weight: Weight
    # It describes an option ("the best treatment is") and does not call it the answer.
    describes: bool = False


def stated_choice(reply: str, names: OptionNames) -> int | None:
    """Raises `UnclearAnswer` where the statements that count disagree."""
    text = "\n".join(map(plain, reply.splitlines()))
    choices: dict[Weight, set[int]] = defaultdict(set)
    last_passing = 0
    for statement in sorted(_statements(text, names), reverse=True):
        choice = _choice(text, statement, names)
        if choice is None:
            continue
        if statement.weight == "firm":
            return _agreed({choice, *choices["loose"]})
        if statement.weight == "passing":
            last_passing = max(last_passing, statement.answer_at)
        choices[statement.weight].add(choice)

    if choices["loose"]:
        choice = _agreed(choices["loose"])
    elif choices["passing"]:
        choice = _agreed(choices["passing"])
        if names.mentions_another(text[last_passing:], choice):
            raise UnclearAnswer
    elif len(choices["narrowed"]) == 1:
        (choice,) = choices["narrowed"]
        if names.mentions_another(text, choice):
            return None
    else:
        return None
    if displayed_choice(reply, names) not in (None, choice):
        raise UnclearAnswer
    return choice


def _agreed(choices: set[int]) -> int:
    if len(choices) > 1:
        raise UnclearAnswer
    return choices.pop()


def _statements(text: str, names: OptionNames) -> Iterator[Statement]:
    for match in _ANSWER_IS.finditer(text):
        if weight := _answer_weight(_lead_in(text, match.start()), match[0]):
            yield Statement(match.start(), match.end(), weight)
    for match in _IS_CORRECT.finditer(text):
        yield Statement(match.start(), match.start("letter"), "loose")
    for match in chain(_BEST_THING_IS.finditer(text), _THING_IS.finditer(text)):
        if weight := _description_weight(_lead_in(text, match.start()), match[0]):
            yield Statement(match.start(), match.end(), weight, describes=True)
    for match in _IS_THE_BEST.finditer(text):
        weight = _description_weight(text[match.start() : match.start("subject")], match["praise"])
        # "Naloxone is the drug of choice for opioids" is how a reply explains an option that it passes over.
        if weight and weight != "narrowed" and names.whole(match["subject"]) is not None:
            yield Statement(match.start(), match.start("subject"), weight, describes=True)


def _lead_in(text: str, position: int) -> str:
    """The sentence up to `position`."""
    return _SENTENCE_END.split(text[max(position - _LEAD_IN, 0) : position])[-1]


def _answer_weight(lead_in: str, phrase: str) -> Weight | None:
    """None for an answer that is someone else's, or that would hold only in another case."""
    if _FIRM_LEAD_IN.fullmatch(lead_in):
        return "loose" if "would be" in phrase else "firm"
    if _SOMEONE_ELSES.search(lead_in):
        return None
    if _SUPPOSES.search(lead_in):
        return None if "would" in phrase else "narrowed"
    if _NAMES_A_CASE.match(lead_in) and not _CONCLUDES.search(lead_in):
        return "narrowed"
    return "loose"


def _description_weight(lead_in: str, phrase: str) -> Weight | None:
    # "The correct answer is" has been weighed as an answer already.
    if _ANSWER_IS.search(phrase) or _NOT_THE_BEST.search(phrase):
        return None
    if _SUPPOSES.search(lead_in + phrase) or _SOMEONE_ELSES.search(lead_in + "the "):
        return None
    if _CONCLUDES.search(lead_in):
        return "loose"
    return "narrowed" if _NAMES_A_CASE.search(lead_in + phrase) else "passing"


def _choice(text: str, statement: Statement, names: OptionNames) -> int | None:
    line, _, below = text[statement.answer_at : statement.answer_at + names.reach].partition("\n")
    named = names.chosen(line.removeprefix("- "))
    if named is None or _REJECTED.match(named.rest):
        return None
    if statement.describes and _RESERVATION.match(named.rest):
        return None
    # "Answer:" may only be the heading over a walk through the options.
    if text.endswith("\n", statement.start, statement.answer_at):
        following = letter_at_start(below.removeprefix("- "))
        next_is_listed = following and following.option == named.option + 1
        if next_is_listed or (named.option == 0 and named.rest.startswith(":")):
            return None
    return named.option
