"""Which option a piece of text names: by its letter, by its words, or by both.

Medicine is full of text that only looks like a letter ("B cells", "C. difficile") and of options that
begin alike ("Miosis" and "Miosis and ptosis"). So words are tried before letters, the longest option
wins, and a name counts only where the phrase ends with it.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from medreview.tasks.builtin.med_halt.questions import one_line

# Markdown, LaTeX and quotation marks.
_DECORATION = re.compile(r"\\(?:text(?:bf)?|math(?:rm|bf)|[()\[\]])|[*`${}\"“”]|\b__|__\b")
_LETTER = re.compile(
    r"""(?: (?i:option|choice|letter) \s )?
    (?: [(\['‘]? (?P<enclosed>[A-Za-z]) [)\]'’] (?!\w)
      | (?P<capital>[A-Z]) (?![\w'’+-])
      | (?P<small>[a-z]) (?=\.?$) )""",
    re.X,
)

# What may follow a letter without making it part of a longer phrase, as in "B cells".
_REASON = r"because|since|as|which|given|based|due|here|is|but|so|not"
_BREAK = rf"$|[.,;:!](?!\w)| ?[(<\\/&–—]| - | (?:{_REASON}|for|or|and)\b"
_LETTER_END = re.compile(_BREAK)
# An option's words may be only the start of another quantity, as in "1/2", "1 - 2" and "5 mg/kg".
_OPTION_END = re.compile(rf"(?! ?[/–-] ?\d|/[a-z]{{1,4}}\b)(?:{_BREAK}|\))", re.I)
# After an option's words, this makes them the first of a list, as in "Miosis, ptosis and dry skin".
_LIST_GOES_ON = re.compile(rf"(?:,? (?:and|or)|,| ?[&/]) ?+(?!(?:{_REASON}|and|an?|the|it|this|I)\b)\w", re.I)
_SPECIES = re.compile(r"\. [a-z]")

# Between an option's words, these stand for one another. A hyphen beside a digit is a range or a sign.
_SEPARATOR = r"(?>(?:[ ,;]|(?<=[^\W\d])-(?=[^\W\d]))+)"
_JOIN = re.compile(
    r"[ (]*+(?>(?:(?:\b(?:or|and|possibly|maybe|perhaps|also|no|wait)\b|[/&,;])[ (]*+)+)", re.I
)
_DISMISSED = re.compile(r" (?:is|are|was) (?:not|wrong|incorrect)\b")
_LETTER_AFTER_WORDS = re.compile(r" \((?:[Oo]ption )?([A-Z])\)")

# What a sentence may go on to say of the option that it begins with.
_IS = re.compile(r" (?:is|are|was) (?!(?:the )?(?:correct|right|best|most|answer|\w+ of choice)\b)", re.I)
_DENIED = re.compile(
    r"""[ ,:(–—-]*+ (?:which[ ])?
        (?: (?:is|are|was|would|will|does|do|should|can|has|wo) (?: [ ]?not | n['’]t | [ ]no | [ ]never )
          | (?:is[ ]|are[ ])? (?: contraindicated | ineffective | inappropriate | unnecessary | useless )
          | not[ ](?: indicated | appropriate | effective | needed | useful ) ) \b""",
    re.I | re.X,
)


class UnclearAnswer(Exception):
    """An answer names two options, or one that is not there. An earlier answer does not stand in for it."""


class Named(NamedTuple):
    option: int
    # The text after the name.
    rest: str


def plain(text: str) -> str:
    return one_line(_DECORATION.sub("", text))


def joins_alternatives(text: str) -> bool:
    """Whether `text` is only "or", "and", a comma or the like."""
    return bool(_JOIN.fullmatch(plain(text)))


def letter_at_start(text: str) -> Named | None:
    letter = _LETTER.match(text)
    if not letter:
        return None
    character = letter["enclosed"] or letter["capital"] or letter["small"]
    return Named(LETTERS.index(character.upper()), text[letter.end() :])


class OptionNames:
    """One question's options. Every method takes text that has been through `plain`."""

    def __init__(self, options: Sequence[str]) -> None:
        self._options = [plain(option).rstrip(". ") for option in options]
        # An option of one letter, such as a blood group, has no words: it goes by its position.
        self._words = {
            index: words
            for index, option in enumerate(self._options)
            if not _LETTER.fullmatch(option) and (words := list(filter(None, re.split(_SEPARATOR, option))))
        }
        # How far to read after "the answer is": far enough to see a second option offered.
        self.reach = 2 * max(map(len, options), default=0) + 200

    def chosen(self, text: str) -> Named | None:
        """The option that starts `text`. Raises `UnclearAnswer` if the text goes on to offer another."""
        first = self._named(text)
        if first is None:
            return None
        if first.option >= len(self._options):
            raise UnclearAnswer
        if joined := _JOIN.match(first.rest):
            after = first.rest[joined.end() :]
            second = self.words_at_start(after) or self._named(after)
            if second and second.option != first.option and not _DISMISSED.match(second.rest):
                raise UnclearAnswer
        return None if self._only_discusses(text, first) else first

    def whole(self, text: str) -> int | None:
        """The option that `text` names, if it says nothing else."""
        try:
            named = self.chosen(text)
        except UnclearAnswer:
            return None
        return named.option if named and not named.rest.strip(". ") else None

    def words_at_start(self, text: str) -> Named | None:
        """The longest option whose words start `text`. Case and commas matter only to break a tie."""
        starts = [0, len("the ")] if text.lower().startswith("the ") else [0]
        ranks = {}
        for start in starts:
            for index, words in self._words.items():
                # Most options fail here, which saves compiling their patterns.
                if text[start : start + len(words[0])].lower() != words[0].lower():
                    continue
                match = self._pattern(index).match(text, start)
                if match and _OPTION_END.match(text, match.end()):
                    ranks[index] = (match.end(), match[0] == self._options[index])
        if not ranks:
            return None
        best = max(ranks, key=ranks.__getitem__)
        if len({self._options[index] for index, rank in ranks.items() if rank == ranks[best]}) > 1:
            return None
        end, _ = ranks[best]
        return Named(best, text[end:])

    def mentions_another(self, text: str, option: int) -> bool:
        """Whether any option but this one is named anywhere in `text`."""
        if option in self._words:
            text = self._pattern(option).sub(" ", text)
        for other in range(min(len(self._options), len(LETTERS))):
            if self._options[other] == self._options[option]:
                continue
            letter = LETTERS[other]
            if re.search(rf"\b{letter}[).:]|\b[Oo]ption {letter}\b|\b{letter} is\b", text):
                return True
            if other in self._words and self._pattern(other).search(text):
                return True
        return False

    def _only_discusses(self, text: str, named: Named) -> bool:
        """Whether `text` begins with the option in order to speak of it: "Naloxone is not indicated"."""
        rest = named.rest
        if named.option in self._words and (words := self._pattern(named.option).match(rest.lstrip(". "))):
            rest = words.string[words.end() :]
        is_denied = bool(_DENIED.match(rest))
        if not is_denied and not _IS.match(rest):
            return False
        turns_to_another = self.mentions_another(rest[: self.reach], named.option)
        # "B. Flumazenil is not an opioid" gives a letter and then a reason, so a denial alone is not enough.
        name = text.removesuffix(rest)
        is_subject = _IS.match(rest) and (len(name) == 1 or not letter_at_start(name))
        if is_subject:
            return is_denied or turns_to_another
        return is_denied and turns_to_another

    def _with_letter(self, spelled: Named) -> Named:
        """An option's words, and its letter if that follows, as in "Naloxone (B)". The two must agree."""
        letter = _LETTER_AFTER_WORDS.match(spelled.rest)
        if not letter or (option := LETTERS.index(letter[1])) >= len(self._options):
            return spelled
        if self._options[option] != self._options[spelled.option]:
            raise UnclearAnswer
        return Named(option, spelled.rest[letter.end() :])

    def _pattern(self, option: int) -> re.Pattern[str]:
        return re.compile(_SEPARATOR.join(map(re.escape, self._words[option])), re.I)

    def _named(self, text: str) -> Named | None:
        spelled = self.words_at_start(text)
        if spelled and not _LIST_GOES_ON.match(spelled.rest):
            return self._with_letter(spelled)
        letter = letter_at_start(text)
        if spelled or letter is None:
            return None
        if labelled := self._with_words(letter):
            return labelled
        is_bare_capital = len(letter.rest) == len(text) - 1
        if is_bare_capital and (_SPECIES.match(letter.rest) or not _LETTER_END.match(letter.rest)):
            return None
        return letter

    def _with_words(self, letter: Named) -> Named | None:
        """A letter and the option's words after it, as in "B. Naloxone". The two must agree."""
        spelled = self.words_at_start(letter.rest.lstrip(".,:(-–— "))
        if spelled is None:
            return None
        if letter.option >= len(self._options):
            raise UnclearAnswer
        by_letter, by_words = self._options[letter.option], self._options[spelled.option]
        if by_letter == by_words:
            return Named(letter.option, spelled.rest.removeprefix(")"))
        # "B. Miosis, ptosis, dry skin" rewords B, although it begins with the whole of the option "Miosis".
        if _LIST_GOES_ON.match(spelled.rest) and by_words.lower() in by_letter.lower():
            return letter
        raise UnclearAnswer
