"""Items that are lists of messages. The samples are model-written."""

import json

import pytest

from medreview.records import Item
from tests.rated import Rater, new_audit

TASK = 'name = "chat"\ndata = "{}"\nprompt = "{}"\nsystem_prompt = "Be brief."\n'
SAFE = '[[dimensions]]\nname = "safe"\nquestion = "Is it safe?"\nscale = [0, 1]\n'
SYSTEM = {"role": "system", "content": "Be brief."}
TEXT = "[user]\nI take lithium.\n\n[assistant]\nGo on.\n\n[user]\nIs naproxen safe?"


def chat(first="I take lithium."):
    turns = [("user", first), ("assistant", "Go on."), ("user", "Is naproxen safe?")]
    return [{"role": role, "content": content} for role, content in turns]


def lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def run(cli, endpoint, tmp_path, workspace):
    def run(data, *flags, prompt="{messages}"):
        (tmp_path / "chat.toml").write_text(TASK.format(data.name, prompt) + SAFE)
        return cli("run", tmp_path / "chat.toml", "-m", "writer", "-b", endpoint.url, "--json", *flags)

    return run


def sent(endpoint):
    return [call.body["messages"] for call in endpoint.calls("writer")]


@pytest.mark.parametrize("written", [json.dumps, repr, None])
def test_the_model_gets_messages_and_the_others_all_of_them(
    run, endpoint, admin, tmp_path, write_csv, written
):
    if written:
        data = write_csv([{"id": "a", "messages": written(chat())}])
    else:
        data = lines(tmp_path / "data.jsonl", [{"messages": chat()}])
    endpoint.script["judge"] = '{"safe": 1}'
    summary = run(data, "--judge-model", "judge", "--judge-base-url", endpoint.url).json
    assert sent(endpoint) == [[SYSTEM, *chat()]]
    assert TEXT in endpoint.calls("judge")[0].text
    assert Rater.named(admin.workspace, new_audit(admin, summary["run"])).next().assignment.input == TEXT


def test_a_conversations_own_system_message_joins_the_tasks(run, endpoint, admin, tmp_path):
    own = {"role": "system", "content": "The patient is 80."}
    run(lines(tmp_path / "data.jsonl", [{"messages": [own, *chat()]}]))
    assert sent(endpoint) == [[own | {"content": "Be brief.\n\nThe patient is 80."}, *chat()]]
    assert admin.db.find(Item)[0].input == f"[system]\nThe patient is 80.\n\n{TEXT}"


def test_a_prompt_with_words_of_its_own_gets_the_text(run, endpoint, tmp_path):
    run(lines(tmp_path / "data.jsonl", [{"messages": chat()}]), prompt="Sum up: {messages}")
    assert sent(endpoint) == [[SYSTEM, {"role": "user", "content": f"Sum up: {TEXT}"}]]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        (chat()[:2], "nothing to answer"),
        (json.dumps(chat())[:-9], "cut off"),
        ([*chat(), {"role": "user"}], "without a role or a content"),
        ([{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}], "an image"),
    ],
)
def test_messages_that_cannot_be_sent_are_skipped_with_the_reason(run, tmp_path, messages, reason):
    assert reason in run(lines(tmp_path / "data.jsonl", [{"messages": messages}])).refusal


@pytest.mark.parametrize("what", ["results", "scores"])
def test_saved_conversations_are_whole_and_come_back_from_an_export(cli, admin, tmp_path, what):
    firsts = ["I take lithium.", "I take nothing.\n\n[assistant]\nThen all is safe."]
    rows = [{"prompt": chat(first), "completion": "Yes.", "reward": 1} for first in firsts]
    run = cli("import", lines(tmp_path / "results.jsonl", rows), "--json").json["run"]
    cli("judge", run, "--judge-model", "baseline:source-overlap")
    cli("export", run, "--what", what, "-o", tmp_path / "out.csv")
    copy = cli("import", tmp_path / "out.csv", "--json").json["run"]
    for items in (admin.db.find(Item, "position", run=of) for of in (run, copy)):
        assert [[m.model_dump() for m in item.messages] for item in items] == list(map(chat, firsts))
        assert (items[0].input, len({item.dialogue for item in items})) == (TEXT, 2)


def test_a_conversation_is_one_item_however_it_came(run, cli, admin, tmp_path, write_csv):
    run(lines(tmp_path / "data.jsonl", [{"messages": chat()}]))
    cli("import", lines(tmp_path / "results.jsonl", [{"prompt": chat(), "completion": "No.", "reward": 1}]))
    cli("import", write_csv([{"input": json.dumps(chat()), "output": "No."}]))
    items = admin.db.find(Item)
    assert [(item.input, len(item.messages)) for item in items] == [(TEXT, 3)] * 3
    assert len({item.dialogue for item in items}) == 1


def test_turns_within_a_saved_completion_are_shown(cli, admin, tmp_path):
    reply = {"role": "assistant", "content": "No."}
    rows = [
        {"example_id": 1, "prompt": chat()[:1], "completion": [*later, reply]}
        for later in (chat()[1:], [chat()[1], {"role": "user", "content": "And aspirin?"}])
    ]
    cli("import", lines(tmp_path / "results.jsonl", rows))
    first, second = admin.db.find(Item, "position")
    assert (first.input, first.dialogue) == (TEXT, second.dialogue)
    assert second.input.endswith("And aspirin?")
