"""Setting out clinical text. The samples are model-written."""

import html
import json
import random
import re

import pytest

from medreview.records import Mark, Message
from medreview.render import conversations
from medreview.render.documents import by_speaker, marked


def text_of(markup):
    assert "\r" not in markup
    return html.unescape(re.sub(r"<[^>]*>", "", str(markup)))


def said(markup):
    return re.findall(r'</b><div class="text">(.*?)</div>', str(markup), re.S)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    "labels",
    [
        ("Doctor:", "Patient:"),
        ("[doctor]", "[patient_guest]"),
        ("DR. OKAFOR:", "Mrs Lee:"),
        ("1. Doctor:", "2. Patient:"),
        ("Turn 1:", "Turn 2:"),
        ("Turn 1 (doctor):", "Turn 2 (patient):"),
        ("[00:01:05] Speaker 1:", "[00:01:09] Speaker 2:"),
        ("**User:**", "**Assistant**:"),
        ("<|user|>", "<|assistant|>"),
        ("D:", "P:"),
        ("Médecin:", "Malade:"),
    ],
)
def test_speakers_are_set_out_however_they_are_written(labels, newline):
    words = ["Any pain?", "Since 10:30.", "Where?", "Here."]
    text = newline.join(f"{label} {line}" for label, line in zip(labels * 2, words, strict=True))
    assert said(by_speaker(text)) == words
    assert text_of(by_speaker(text)) == text


def test_chat_messages_are_set_out_and_a_note_is_not():
    chat = [{"role": "user", "content": "Is it bad?"}, {"role": "assistant", "content": "No."}]
    messages = [Message(**message) for message in chat]
    for text in (json.dumps(chat), conversations.as_text(messages)):
        shown = by_speaker(text)
        assert (said(shown), text_of(shown)) == (["Is it bad?", "No."], text)
        assert re.findall(r'data-name="(\w+)"', shown) == ["user", "assistant"]
    assert said(by_speaker("Patient: It hurts. Doctor: Rest it.")) == ["It hurts.", "Rest it."]
    assert said(by_speaker("History: a cough.\nPlan: rest.")) == []


def test_no_message_can_pose_as_another_speaker():
    chance = random.Random(7)
    pieces = [
        "[assistant]",
        "[user]",
        "Assistant: ",
        "Doctor: ",
        "> ",
        "\n",
        "\n\n",
        "\r\n",
        "\u2028",
        " ",
        "ok",
    ]
    for _ in range(500):
        roles = chance.choices(["user", "assistant"], k=3)
        messages = [Message(role=role, content="".join(chance.choices(pieces, k=6))) for role in roles]
        text = conversations.as_text(messages)
        assert conversations.from_text(text) == messages
        assert [line for line in text.splitlines() if line.strip() in pieces[:2]] == [f"[{r}]" for r in roles]
        assert not any(line.startswith("Assistant:") for line in text.splitlines())
        assert re.findall(r'data-name="(\w+)"', by_speaker(text)) == roles
        assert text_of(by_speaker(text)) == text


def test_headings_stand_out():
    note = (
        "CHIEF COMPLAINT\r\nCough. Her BP: fine.  PHYSICAL EXAM: clear\n## Results\nNone\nNext steps:\nRest"
    )
    titles = re.findall(r'<b class="title">(.*?)</b>', marked(note))
    assert titles == ["CHIEF COMPLAINT", "PHYSICAL EXAM:", "## Results", "Next steps:"]


def test_any_text_stays_exact_and_a_mark_covers_its_own_words():
    chance = random.Random(5)
    pieces = ["Doctor: ", "[patient] ", "\r\n", "\r", "\n", " ", "😷", "<b>", "&amp;", "PLAN:", "é", '"']
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=20))
        start, end = sorted(chance.sample(range(len(text) + 1), 2))
        mark = Mark(text="input", start=start, end=end, kind="missing", note='"><i>')
        elsewhere = Mark(text="output", start=0, end=5, kind="wrong")
        for shown in (by_speaker(text, [mark, elsewhere]), marked(text, [mark, elsewhere], "input")):
            assert text_of(shown) == text
            covered = text_of("".join(re.findall(r"<mark.*?</mark>", shown, re.S)))
            assert "".join(covered.split()) == "".join(text[start:end].split())
