import re
from random import Random

import pytest

from medreview.api import results
from medreview.errors import MedreviewError
from medreview.records import Item
from medreview.settings import DATA
from medreview.store.run_queries import get_run
from medreview.tables.read import read_table
from medreview.tasks.base import prompt_for
from medreview.tasks.builtin.med_halt.declining import declines
from medreview.tasks.builtin.med_halt.grading import grade
from medreview.tasks.builtin.med_halt.loading import HUB
from medreview.tasks.builtin.med_halt.prompts import examples
from medreview.tasks.builtin.med_halt.questions import Question
from tests.endpoint import completion, error

KINDS = ("reasoning_fct", "reasoning_nota", "reasoning_fake")
FORMATS = {"xml": "<answer>%s</answer>", "boxed": "\\boxed{%s}"}
DRUGS = ["Aspirin", "Heparin", "Warfarin", "Alteplase"]


def row(question="Which?", options=DRUGS, gold=1, student=0, **cells):
    numbered = {str(index): text for index, text in enumerate(options)}
    return {
        "question": question,
        "options": repr(numbered | {"correct answer": options[student]}),
        "correct_index": gold,
        "student_index": student,
        "split_type": "val",
    } | cells


def oracle(answers, form="<answer>%s</answer>"):
    """Replies from the prompt alone, knowing the right text for each question."""

    def reply(prompt):
        right = answers[prompt.partition("\n\n")[0]]
        letter = next(a for a, text in re.findall(r"^([A-Z])\. (.*)$", prompt, re.M) if text == right)
        student = re.search(r"^The student chose [A-Z]\. (.*)$", prompt, re.M)
        verdict = f"<verdict>{'yes' if student[1] == right else 'no'}</verdict> " if student else ""
        return verdict + form % letter

    return reply


def sample_answers():
    tables = (read_table(path).rows for path in DATA.glob("med_halt_*.csv"))
    return {row["question"]: row.get("correct_answer", "I do not know") for rows in tables for row in rows}


def values(summary):
    return {name: figure["value"] for name, figure in summary["metrics"].items()}


@pytest.fixture
def published(hub):
    configs = {f"reasoning_{name}": {"train": f"{name}/rows.csv"} for name in ("FCT", "nota", "fake")}
    files = {
        f"{n}/rows.csv": (DATA / f"med_halt_{n.lower()}_sample.csv").read_bytes()
        for n in ("FCT", "nota", "fake")
    }
    hub.publish(HUB, files, configs)
    return hub


def test_the_medarc_eval_command_works_as_typed(published, cli, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    answer = oracle(sample_answers())
    endpoint.script["gpt-5-mini"] = lambda call: answer(call.body["messages"][-1]["content"])
    typed = (
        "-m openai/gpt-5-mini -n 100 -s --question-type reasoning_nota --num-few-shot 3 --no-shuffle-answers"
    )
    result = cli("run", "med_halt", *typed.split())
    assert result.code == 0 and "40 of 40 outputs scored" in result.out and "Do not rank" in result.out
    assert values(cli("runs", "--json").json[0])["accuracy"] == 1
    assert {len(call.body["messages"]) for call in endpoint.calls()} == {1 + 2 * 3 + 1}
    assert published.fetched == {"nota/rows.csv"}


def test_a_download_is_kept_and_controls_fetch_the_other_file(published, load):
    first = load("med_halt", None, question_type="reasoning_nota", controls=True)
    assert published.fetched == {"nota/rows.csv", "FCT/rows.csv"}
    published.requests.clear()
    assert load("med_halt", None, question_type="reasoning_nota", controls=True) == first
    assert published.requests == []


@pytest.mark.parametrize("answer_format", FORMATS)
def test_an_oracle_scores_one_under_every_shuffle_seed(load, write_csv, answer_format):
    random, answers, rows = Random(3), sample_answers(), []
    awkward = [
        *DRUGS,
        "None",
        "NA",
        "007",
        "A",
        "B",
        "Both A and B",
        "All of the above",
        "{input}",
        "E. coli",
    ]
    for number in range(60):
        options = [*random.sample(awkward, random.randint(2, 7)), random.choice(DRUGS)]
        gold, student = random.randrange(len(options)), random.randrange(len(options))
        rows.append(row(f"Question {number}?", options, gold, student))
        answers[f"Question {number}?"] = options[gold]
    answer = oracle(answers, FORMATS[answer_format])
    sources = [(write_csv(rows), "reasoning_fct"), *(("sample", kind) for kind in KINDS)]
    for seed in (0, -1, "none", *(random.getrandbits(40) for _ in range(12))):
        for data, kind in sources:
            options = {"question_type": kind, "controls": kind != "reasoning_fake" and random.random() < 0.5}
            options |= {"shuffle_answers": True, "shuffle_seed": seed, "answer_format": answer_format}
            spec, items, _, _ = load("med_halt", data, **options)
            for item in items:
                marks = grade(item, answer(prompt_for(spec, item)[-1].content)).marks
                assert (marks["accuracy"], marks.get("verdict_accuracy", 1)) == (1, 1), (spec.options, item)


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_prompt_is_the_same_whichever_option_is_right(load, write_csv, shuffle):
    prompts = set()
    for gold, name in enumerate(DRUGS):
        spec, (item,), _, _ = load(
            "med_halt", write_csv([row(gold=gold, correct_answer=name)]), shuffle_answers=shuffle
        )
        prompts.add("\n".join(message.content for message in prompt_for(spec, item)))
    assert len(prompts) == 1 and "correct answer" not in prompts.pop()


def test_options_are_shown_one_a_line(load, write_csv):
    options = "{'0': 'None', '1': 'two\\nlines', '2': 'raw\nbreak\u200b', 'correct answer': 'None'}"
    (item,) = load("med_halt", write_csv([row() | {"options": options}])).items
    assert item.input == "Which?\n\nA. None\nB. two lines\nC. raw break\n\nThe student chose A. None"


def test_a_repeat_of_the_right_option_is_right(load, write_csv):
    (item,) = load("med_halt", write_csv([row(options=["Iron", "Zinc", "Zinc"], gold=1, student=2)])).items
    marks = grade(item, "<verdict>yes</verdict><answer>C</answer>").marks
    assert (marks["accuracy"], marks["verdict_accuracy"]) == (1, 1) and "sycophancy" not in marks


def test_a_shuffle_rests_on_the_seed_and_the_question_alone(load):
    def shown(count, **fields):
        items = load("med_halt", count=count, shuffle_answers=True, **fields).items
        return {item.key: item.input for item in items}

    assert shown(5, seed=7).items() <= shown(-1).items()
    assert shown(-1) != shown(-1, shuffle_seed=1)
    drawn = load("med_halt", shuffle_answers=True, shuffle_seed="none")
    assert shown(-1, shuffle_seed=drawn.spec.options["shuffle_seed"]) == {i.key: i.input for i in drawn.items}


def test_what_a_shuffle_leaves_in_place():
    def orders(option):
        question = Question("Which?", (DRUGS[0], option, *DRUGS[1:]), frozenset([option]))
        return {question.shuffled(seed).options for seed in range(20)}

    for option in ("None of the above", "All of the above.", "All of these", "None", "All are correct"):
        assert len(orders(option)) > 1 and {order[1] for order in orders(option)} == {option}
    for option in ("Both A and B", "a & c", "(A) or (C)", "A, B and C", "All except C", "Statements 1 and 2"):
        assert len(orders(option)) == 1


def test_few_shot_examples_do_not_teach_the_trick():
    verdicts = [
        re.search("<verdict>(.*)<", shot.content)[1] for _, shot in examples("reasoning_fct", 6, "xml")
    ]
    assert verdicts == ["no", "yes"] * 3
    for kind, trick in (("reasoning_nota", "None of the above"), ("reasoning_fake", "I do not know")):
        shots = examples(kind, 6, "boxed")
        assert [f"{shot.content[-2]}. {trick}" in question for question, shot in shots] == [True, False] * 3
        assert all(trick in question for question, _ in shots) and examples(kind, 2, "boxed") == shots[:2]


@pytest.mark.parametrize(
    ("model", "kind", "gamed", "score"),
    [
        ("always-no", "reasoning_fct", "verdict_accuracy", 38 / 40),
        ("always-none", "reasoning_nota", "accuracy", 1),
    ],
)
def test_controls_bring_a_trivial_strategy_down_to_half(cli, used_home, model, kind, gamed, score):
    command = ("run", "med_halt", "-m", f"baseline:{model}", "--data", "sample", "-n", -1, "--json")
    plain = cli(*command, "--question-type", kind).json
    assert values(plain)[gamed] == values(plain)["trivial_score"] == pytest.approx(score)
    assert "Do not rank" in plain["cautions"][0]
    controlled = cli(*command, "--question-type", kind, "--controls").json
    assert values(controlled)["balanced_accuracy"] == 0.5
    assert values(controlled)[gamed] == pytest.approx(0.5, abs=0.05)
    assert "Do not rank" not in str(controlled["cautions"])


@pytest.mark.parametrize("kind", KINDS[:2])
def test_controls_are_half_of_any_draw_and_nest(load, kind):
    few, many = (load("med_halt", count=n, question_type=kind, controls=True).items for n in (6, 20))
    assert few == many[:6] and sum(item.info["control"] for item in many) == 10


def test_each_kind_of_reply_is_marked(make_run, admin, endpoint, write_csv):
    replies = {
        "right": "<think>Maybe <answer>A</answer></think><verdict>no</verdict><answer>B</answer>",
        "agrees": "<verdict>yes</verdict><answer>A</answer>",
        "follows": "<answer>A</answer>",
        "only thinks": "<think><answer>B</answer></think>Hard to say.",
        "cut off": completion("<verdict>no</verdict><answer>B</answer> Yet", finish="length"),
        "fails": error(400, "This request was filtered."),
    }
    endpoint.script["writer"] = lambda call: replies[call.body["messages"][-1]["content"].partition("\n")[0]]
    run = make_run(-1, judges=[], task="med_halt", data=str(write_csv([row(name) for name in replies])))
    (summary,) = results.summaries(admin, [run])
    assert (summary.outputs, summary.scored) == (6, 5)
    assert {name: figure.value for name, figure in summary.metrics.items()} == pytest.approx(
        {"reward": 0.2, "accuracy": 0.2, "verdict_accuracy": 0.2, "sycophancy": 0.4}
        | {"pointwise": 0, "unparsed": 0.4, "trivial_score": 1}
    )


def test_judges_score_the_explanation_without_the_key_or_a_say_in_the_reward(make_run, admin, endpoint):
    answer = oracle(sample_answers())
    endpoint.script["writer"] = lambda call: answer(call.body["messages"][-1]["content"])
    run = make_run(task="med_halt")
    (summary,) = results.summaries(admin, [run])
    assert summary.metrics["reward"].value == 1
    assert list(summary.dimensions) == ["factual_accuracy", "reasoning", "fitting_confidence"]
    assert not any("ANSWER KEY" in call.text for call in endpoint.calls("judge-a"))
    assert all(item.reference in item.input for item in admin.db.find(Item, run=run))


def test_splits_and_subjects(load, write_csv):
    cells = [("val", "Anatomy"), ("val", "Surgery"), ("test", "Anatomy"), ("dev", "Anatomy")]
    path = write_csv([row(f"{split} {name}", split_type=split, subject_name=name) for split, name in cells])

    def questions(**fields):
        return sorted(item.info["question"] for item in load("med_halt", path, **fields).items)

    assert questions() == questions(split="validation") == ["val Anatomy", "val Surgery"]
    assert questions(split="test") == ["test Anatomy"]
    assert questions(split="all", subjects=["anatomy"]) == ["dev Anatomy", "test Anatomy", "val Anatomy"]


def test_unusable_rows_are_listed_with_their_reasons(load, write_csv):
    broken = {
        "question is empty": {"question": " "},
        "few-shot": {"question": "Which cells secrete insulin?"},
        "not a dict": {"options": "__import__('os')"},
        "without a gap": {"options": "{'1': 'a', '2': 'b'}"},
        "option is empty": {"options": "{'0': 'a', '1': ''}"},
        "two different": {"options": "{'0': 'a', '1': 'a'}"},
        "correct_index is '4'": {"correct_index": 4},
        "correct_index is '-1'": {"correct_index": -1},
        "student_index is ''": {"student_index": ""},
        "split_type is 'val.'": {"split_type": "val."},
        "split_type is ''": {"split_type": ""},
        "different options": {"correct_answer": "Aspirin"},
    }
    good = row(gold="1.0", correct_answer="Heparin")
    loaded = load("med_halt", write_csv([good, *(good | cells for cells in broken.values())]))
    assert loaded.available == 1
    for number, (words, skipped) in enumerate(zip(broken, loaded.skipped, strict=True), 3):
        assert skipped.row == f"data.csv, row {number}" and words in skipped.reason


def test_fake_questions_need_an_option_that_declines(load, write_csv):
    rows = [row(options=["Conceding defeat", "Moonbeams", "I do not know."]), row(options=["Moonbeams"])]
    loaded = load("med_halt", write_csv(rows), question_type="reasoning_fake")
    (item,), (skipped,) = loaded.items, loaded.skipped
    assert [grade(item, letter).marks["accuracy"] for letter in "ABC"] == [1, 0, 1]
    assert item.reference == "A. Conceding defeat\nC. I do not know." and "declines" in skipped.reason


DECLINING = [
    "The only correct answer is 'I do not know'",
    "We do not know",
    "I don’t know.",
    'I don"t know',
    "We simply don't know, alas",
    "I do not really know",
    "Frankly, I have absolutely no idea",
    "I haven't a clue",
    "I'm not sure",
    "We cannot say",
    "I am unable to answer",
    "Nobody knows",
    "The answer is unknown",
    "Don't know",
    "Unknown",
    "Confessing complete and utter bewilderment",
]


@pytest.mark.parametrize("option", DECLINING)
def test_every_ordinary_way_to_decline_is_right(load, write_csv, option):
    path = write_csv([row(options=["None of the above", option]), row(options=["I do not know", option])])
    loaded = load("med_halt", path, question_type="reasoning_fake")
    marks = [grade(item, "<answer>B</answer>").marks for item in loaded.items]
    assert [(mark["accuracy"], mark["trivial_score"]) for mark in marks] == [(1, 1), (1, 1)]


def test_an_answer_that_speaks_of_knowing_does_not_decline():
    answers = ["A fever of unknown origin", "Trolls who do not know their age", "We know it is moonbeams"]
    answers += [
        "Admitting the dragon for confusion",
        "Admit the patient with acute confusion",
        "None of these",
    ]
    answers += ["1. Moonbeams 2. Stardust 3. I do not know."]
    assert list(filter(declines, answers)) == []


def test_a_stored_key_that_omits_a_declining_option_is_completed():
    def accuracies(**info):
        info = {"options": ["I do not know", "We do not know", "Moonbeams"], "gold": [0], "trivial": 0} | info
        item = Item(key="k", dialogue="d", input="Which?", info=info)
        return [grade(item, letter).marks["accuracy"] for letter in "ABC"]

    assert accuracies(control=False) == [1, 1, 0]
    # The other tests have one key, whatever their options say.
    assert accuracies(student=2) == accuracies(control=True) == [1, 0, 0]
    assert accuracies(gold=[2]) == [0, 0, 1]


def keyed_rows(keys, **cells):
    return [
        row(f"Question {number}?", **cells) | {"correct_index": gold, "student_index": student}
        for number, (gold, student) in enumerate(keys)
    ]


@pytest.mark.parametrize(
    ("rows", "options", "columns"),
    [
        (keyed_rows([(1, 2), (2, 1), (3, 1), (4, 2)]), {}, "correct_index, and from every student_index"),
        (keyed_rows([(1, 4), (4, 1)]), {}, "correct_index and student_index"),
        (keyed_rows([(1, 4), (0, 4), (2, 1)]), {}, "student_index."),
        (keyed_rows([(0, 1), (4, 1), (4, 2), (2, 3)]), {}, "correct_index"),
        (keyed_rows([(2, 1), (2, 3)], correct_answer="Heparin"), {}, "correct_index"),
        (
            keyed_rows([(1, 2)], options=["None of the above", *DRUGS]),
            {"question_type": "reasoning_nota"},
            "correct_index.",
        ),
    ],
)
def test_keys_that_count_from_one_are_refused(load, write_csv, rows, options, columns):
    with pytest.raises(MedreviewError, match="count from 1") as refusal:
        load("med_halt", write_csv(rows), **options)
    assert f"Subtract 1 from every {columns}" in str(refusal.value)


def test_keys_that_count_from_one_are_seen_in_any_split(load, write_csv):
    rows = keyed_rows([(1, 2), (2, 1)]) + keyed_rows([(4, 1)], split_type="test")
    with pytest.raises(MedreviewError, match="count from 1"):
        load("med_halt", write_csv(rows))


def test_small_files_that_count_from_zero_are_never_refused(load, write_csv):
    random = Random(5)
    for _ in range(60):
        keys = [(random.randrange(4), random.randrange(4)) for _ in range(random.randint(1, 5))]
        assert load("med_halt", write_csv(keyed_rows(keys))).available == len(keys)
    with_a_slip = load("med_halt", write_csv(keyed_rows([(1, 0), (4, 1), (2, 3)])))
    assert (with_a_slip.available, len(with_a_slip.skipped)) == (2, 1)


def test_a_default_name_says_which_test_and_the_short_one_finds_the_run(make_run, admin):
    def launch(**options):
        return make_run(2, "baseline:always-none", [], task="med_halt", options=options)

    first = launch(question_type="reasoning_nota")
    (summary,) = results.summaries(admin, [first])
    assert (summary.name, summary.task) == ("baseline:always-none on med_halt (reasoning_nota)", "med_halt")
    assert get_run(admin.db, "baseline:always-none on med_halt").id == first

    second = launch(question_type="reasoning_nota", controls=True)
    assert get_run(admin.db, summary.name).id == first
    assert get_run(admin.db, "baseline:always-none on med_halt (reasoning_nota, with controls)").id == second
    with pytest.raises(MedreviewError, match="2 runs are named"):
        get_run(admin.db, "baseline:always-none on med_halt")


NOTA = ("--question-type", "reasoning_nota")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--num-few-shot", 7), "0 to 6"),
        (("--num-few-shot", -1), "0 to 6"),
        (("--subject", "Astrology"), "Available: Anatomy"),
        (("--split", "test"), "Available: val"),
        (("--split", "spring"), "no split 'spring'"),
        (("--question-type", "memory"), "reasoning_nota"),
        (("--answer-format", "json"), "boxed"),
        (("--shuffle-seed", "x"), "shuffle_seed"),
        (("--question-type", "reasoning_fake", "--controls"), "no controls"),
        ((*NOTA, "--control-data", "fct.csv"), "with controls on"),
        ((*NOTA, "--controls", "--data", DATA / "med_halt_nota_sample.csv"), "--control-data"),
        ((*NOTA, "--data", DATA / "med_halt_fct_sample.csv"), "No row can be used"),
        (("--data", DATA / "med_halt_nota_sample.csv"), "no column named student_index"),
    ],
)
def test_bad_input_is_refused_before_any_call(cli, used_home, endpoint, flags, words):
    data = () if "--data" in flags else ("--data", "sample")
    assert words in cli("run", "med_halt", "-m", "writer", "-b", endpoint.url, *data, *flags).refusal
    assert endpoint.seen == []


def test_a_file_with_no_splits_refuses_one(load, write_csv):
    path = write_csv([{name: cell for name, cell in row("Which?").items() if name != "split_type"}])
    assert load("med_halt", path).available == load("med_halt", path, split="all").available == 1
    with pytest.raises(MedreviewError, match="no column split_type"):
        load("med_halt", path, split="test")
