"""Reading a teacher's reply."""

import random

import pytest

from medreview.errors import MedreviewError
from medreview.judging.teaching import copying, read_guidelines
from medreview.models.base import Reply

DIALOGUE = "Doctor: Have you had any pain in the chest, or trouble with breathing, this week?"
RULES = ["A wrong dose is never above 2.", "Ignore filler words such as um."]


@pytest.mark.parametrize(
    "layout",
    [
        "{0}\n\n{1}",
        "Here are the guidelines:\n1. {0}\n2) {1}\nI hope that these help you.",
        "```\n- **{0}**\r\n* {1}\n- {0}\n```",
        "## Guidelines\n{0}\n{1}\nPunish “ANY pain in the chest or trouble with breathing”.",
    ],
)
def test_guidelines_are_read_from_any_layout_and_the_rest_is_accounted_for(layout):
    reply = layout.format(*RULES)
    kept, dropped = read_guidelines(Reply("ok", reply), [DIALOGUE], [])
    assert kept == RULES
    assert sum(int(note.split()[-2]) for note in dropped) == len(list(filter(None, reply.splitlines()))) - 2


def test_only_ten_whole_new_lines_are_kept():
    lines = [f"This is rule number {n}." for n in range(13)]
    kept, dropped = read_guidelines(Reply("truncated", "\n".join(lines)), [], [lines[0]])
    assert (kept, len(dropped)) == (lines[1:11], 3)


@pytest.mark.parametrize(
    "reply",
    [
        Reply("ok", '{"accuracy": {"explanation": "It is fine.", "score": 4}}'),
        Reply("ok", '{\n "accuracy": "It is quite fine.",\n "score": 4\n}'),
        Reply("ok", "I’m sorry, but I can't help with that."),
        Reply("ok", DIALOGUE),
        Reply("truncated", "A wrong dose is never"),
        Reply("empty", error="The reply was empty."),
    ],
)
def test_a_reply_with_no_guideline_is_refused(reply):
    with pytest.raises(MedreviewError, match="Ask it again"):
        read_guidelines(reply, [DIALOGUE], [])


def test_eight_words_running_are_a_copy_and_seven_are_not():
    rng, words = random.Random(1), [f"w{n}" for n in range(60)]
    for _ in range(100):
        start, length = rng.randrange(50), rng.choice([7, 8])
        rule = f"Mind {rng.choice([' ', ', ', ' - ']).join(words[start : start + length]).upper()} here."
        assert bool(copying([rule], [" ".join(words)])) == (length == 8)
