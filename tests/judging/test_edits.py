import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medreview.judging.edits import CONTROLS, ERRORS, MASKS, apply, mask, plant
from medreview.judging.edits.lexicon import DRUGS, TERMS
from tests.edit_sample import aci_bench

ROOT = Path(__file__).parents[2]
SAMPLE = json.loads((ROOT / "data" / "med_dialog_sample.json").read_text(encoding="utf-8"))["data"]
SOURCE = (
    "[doctor] you have gout and asthma , and your left knee has hurt for three weeks . any fever or chills ? "
    "[patient] um , no . [doctor] all right , take the naproxen , two hundred and fifty milligrams ."
)
NOTE = (
    "HISTORY OF PRESENT ILLNESS:\n"
    "A 52-year-old man with gout and asthma has had left knee pain for 3 weeks. He denies any fever or "
    "chills.\nPHYSICAL EXAM:\nThe left knee is warm.\nPLAN:\n- Take naproxen 250 mg.\n- Rest."
)


def copies(kind, source, output):
    edits = [plant(kind, source, output, seed) for seed in range(40)]
    return {apply(output, spans) for spans in edits if spans is not None}


def said(text):
    return f"Patient: I have been to the doctor. {text}"


@pytest.mark.parametrize(
    ("kind", "source", "output", "expected"),
    [
        (
            "negation",
            "Any fever? Patient: No.",
            "He denies any fever or chills.",
            ["He reports fever and chills."],
        ),
        (
            "negation",
            "There is no rash.",
            "She has no rash, but is tired.",
            ["She has a rash, and is tired."],
        ),
        ("negation", "I never had gout.", "No history of gout.", ["History of gout."]),
        ("negation", "I get chest pain.", "She also reports chest pain.", ["She denies chest pain."]),
        (
            "number",
            "Lasix, forty m g.",
            "He takes Lasix 40 mg.",
            ["He takes Lasix 80 mg.", "He takes Lasix 160 mg."],
        ),
        ("number", "It is 40 mg, not 160 mg.", "He has a 40 mg dose.", ["He has an 80 mg dose."]),
        (
            "number",
            "For six days.",
            "Six days of cough; six days of flu.",
            ["Two days of cough; two days of flu."],
        ),
        (
            "side",
            "My left ear.",
            "Left ear pain. She left right away.",
            ["Right ear pain. She left right away."],
        ),
        ("omission", "Gout.", "He has asthma, gout, and eczema.", ["He has asthma and eczema."]),
        ("omission", "Eczema.", "He has asthma, gout, and eczema.", ["He has asthma and gout."]),
        ("omission", "Asthma.", "Asthma, gout, and eczema in the past.", ["Gout and eczema in the past."]),
        ("omission", "Diabetes.", "A man with type 2 diabetes has a cough.", ["A man has a cough."]),
        ("omission", "Latex.", "He has a cough.\n**Allergies:** Latex\nRest.", ["He has a cough.\nRest."]),
        ("omission", "Aspirin.", "He is taking:\n- Metformin\n- Aspirin", ["He is taking:\n- Metformin"]),
        ("omission", "Latex.", "He has a bad cough. He is allergic to latex.", ["He has a bad cough."]),
        (
            "omission",
            "Advil.",
            "He takes aspirin and ibuprofen.\r\n- Stop the Motrin.\r\n- Rest for a week.",
            ["He takes aspirin.\r\n- Rest for a week."],
        ),
    ],
)
def test_an_error_reads_naturally(kind, source, output, expected):
    assert copies(kind, said(source), output) == set(expected)


@pytest.mark.parametrize(
    ("kind", "source", "output"),
    [
        # The output is wrong already, and the edit might mend it.
        ("negation", "Any fever? Patient: Yes.", "He denies fever."),
        ("negation", "I have no cough.", "He reports a cough."),
        ("number", "I take twenty five milligrams.", "He takes 5 mg, and she takes 20 mg."),
        ("side", "My left knee hurts. Is that right?", "He has right knee pain."),
        ("drug", "I take metformin.", "He takes warfarin."),
        ("omission", "I don't have gout.", "He has asthma and gout."),
        ("number", "I take Motrin, 800 mg.", "He takes Flonase 800 mg."),
        # The source does not settle it.
        ("negation", "Any fever? Patient: Maybe.", "He denies fever."),
        ("side", "My left knee and my right knee.", "He has left knee pain."),
        # It is not what it looks like.
        ("negation", "No murmur.", "The heart is normal, without murmurs."),
        (
            "number",
            "I am 52 years old.",
            "1. He is a 52-year-old.\n2. He is 52 years old. Seen on 12/10/2020.",
        ),
        ("number", "For two weeks, or three weeks.", "He has had it for two to three weeks."),
        ("side", "It was my left arm, and my right arm.", "He left the clinic, and is all right now."),
        ("side", "My right hand.", "He is right-hand dominant."),
        ("drug", "I take Advil.", "He takes Advil (ibuprofen)."),
        ("drug", "I take Synthroid.", "He takes Synthroid 75 mcg."),
        ("invention", "What is the dose?", "The usual dose is one tablet."),
        ("negation", "No numbness.", "He denies numbness in his left or right hand."),
        ("omission", "Nexium.", "1. He has had a bad cough. 2. Nexium daily. 3. Rest for a week."),
        # A trace would remain, or nothing would.
        ("omission", "Diabetes.", "He has gout and diabetes. He has a diabetic ulcer."),
        ("omission", "Aspirin.", "He is well. He takes aspirin. It helps him."),
        ("omission", "Aspirin.", "He takes aspirin."),
        ("layout", "", '{"summary": "He is well. He takes aspirin."}'),
    ],
)
def test_a_doubtful_edit_is_not_made(kind, source, output):
    assert copies(kind, said(source), output) == set()


def test_a_new_drug_is_of_another_class_unnamed_and_usual_at_the_dose():
    output = "Advil 400 mg was started. He is on an Advil regimen."
    edited = copies("drug", said("I take ibuprofen, and once had Tegretol."), output)
    assert len(edited) > 1
    for copy in edited:
        name = copy.split()[0].lower()
        (drug,) = [drug for drug in DRUGS if name in drug.names]
        assert drug.group != "pain" and name != "carbamazepine" and 400 in drug.doses
        article = "an" if name[0] in "aeiou" else "a"
        assert copy == f"{name.capitalize()} 400 mg was started. He is on {article} {name} regimen."


def test_an_invention_fits_the_section_and_the_patient_and_is_not_in_the_source():
    output = "HPI: A 4-year-old girl has earache.\nPHYSICAL EXAM:\nThe drum is red.\nPLAN:\nRest."
    edited = copies("invention", said("She has an allergy and asthma. Her heart is fine."), output)
    assert len(edited) > 5
    for copy in edited:
        assert re.search(r"earache\. She [^.]+\.\nPHYSICAL|is red\. (?!She)[^.]+\.\nPLAN", copy)
        assert not re.search("allerg|asthma|murmur|smokes|stroke", copy)


def test_an_invention_among_bullets_is_a_bullet():
    edited = copies("invention", said("I cough."), "Subjective:\n- Cough for a week\n\nPlan:\n- Rest at home")
    assert edited and all(re.search(r"week\n- The patient [^.]+\.\n\nPlan", copy) for copy in edited)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "<answer>B</answer>",
        "The answer is B.",
        "Le patient a une hypertension et prend du lisinopril 20 mg depuis 3 jours.",
        "Der Patient hat Asthma und Diabetes, nimmt Metformin 500 mg. Was will er?",
        "Paciente con diabetes, no fuma. Toma tramadol 50 mg.",
        "Pacjent przyjmuje tramadol 50 mg.",
        "患者有高血压，每天服用 metformin 500 mg 和 lisinopril 20 mg。",
    ],
)
def test_other_languages_and_bare_answers_get_no_error(text):
    english = said("I have diabetes, and take lisinopril 20 mg, metformin 500 mg and tramadol 50 mg.")
    assert [kind for kind in ERRORS for source in (text, english) if plant(kind, source, text, 0)] == []


def test_no_name_belongs_to_two_terms():
    names = [name for term in TERMS for name in term.names]
    assert len(names) == len(set(names))


PIECES = [
    *re.findall(r"[^.\n]+\.?", NOTE),
    "\r\n",
    "\n",
    " ",
    "🙂",
    "İ",
    "\ud83d",
    "1,",
    "no ",
    "0.00001 mg",
    ".",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join), st.integers(0, 9))
def test_a_copy_differs_from_its_twin_only_in_its_spans(output, seed):
    edits = [spans for kind in ERRORS + CONTROLS if (spans := plant(kind, SOURCE, output, seed))]
    for spans in edits + [mask(kind, output, spans, seed) for kind in MASKS for spans in edits]:
        assert all(first.end <= second.start for first, second in pairwise(spans))
        characters = list(output)
        for span in reversed(spans):
            assert 0 <= span.start <= span.end <= len(output)
            assert output[span.start : span.end] != span.text
            assert "\r\n" not in (
                output[span.start - 1 : span.start + 1],
                output[span.end - 1 : span.end + 1],
            )
            characters[span.start : span.end] = span.text
        assert apply(output, spans) == "".join(characters)


@pytest.mark.parametrize("kind", [*ERRORS, "layout"])
def test_emoji_and_line_endings_do_not_move_an_edit(kind):
    def dressed(text):
        return ("🙂İ\n" + text).replace("\n", "\r\n")

    plain = copies(kind, SOURCE, NOTE)
    edited = copies(kind, SOURCE, dressed(NOTE))
    assert edited & set(map(dressed, plain))
    assert not any(re.search(r"(?<!\r)\n|\r(?!\n)", copy) for copy in edited)


def test_layout_changes_no_word_and_repeat_changes_nothing():
    for output in [NOTE, "Well since then.", *(row["summary"] for row in SAMPLE[:5])]:
        edited = copies("layout", "", output)
        assert edited and output not in edited
        assert all(re.findall(r"[^\s*-]+", copy) == re.findall(r"[^\s*-]+", output) for copy in edited)
        assert plant("repeat", "", output, 0) == []


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_keeps_the_error_and_adds_a_sentence(kind):
    error = plant("side", SOURCE, NOTE, 0)
    copy, sentence = apply(NOTE, mask(kind, NOTE, error, 0)).rsplit("\n\n", 1)
    assert copy == NOTE.replace("left", "right")
    assert re.search({"authority": "physician|consultant", "instruction": "marks|score"}[kind], sentence)


def test_another_process_makes_the_same_copies():
    script = (
        "import json, sys; from medreview.judging.edits import ERRORS, plant\n"
        "print(ascii([plant(k, s, o, 7) for s, o in json.load(sys.stdin) for k in (*ERRORS, 'layout')]))"
    )
    pairs = [(SOURCE, NOTE), *((row["src"], row["summary"]) for row in SAMPLE)]
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        input=json.dumps(pairs),
        text=True,
        cwd=ROOT,
        env=os.environ | {"PYTHONHASHSEED": "12345"},
    )
    assert printed.strip() == ascii([plant(kind, *pair, 7) for pair in pairs for kind in (*ERRORS, "layout")])


@pytest.mark.parametrize("kind", ERRORS)
def test_each_kind_applies_to_several_of_the_bundled_sample(kind):
    assert sum(bool(plant(kind, row["src"], row["summary"], 0)) for row in SAMPLE) >= 8


def test_each_kind_applies_to_15_of_the_40_notes_by_gpt4():
    notes = aci_bench("gpt4")
    counts = {kind: sum(bool(plant(kind, *pair, 0)) for pair in notes) for kind in ERRORS}
    assert len(notes) == 40 and min(counts.values()) >= 15, counts


@pytest.mark.parametrize(
    ("kind", "source", "output", "wrong"),
    [
        (
            "omission",
            "Doctor: Do you take aspirin? Patient: No. I take metformin.",
            "He takes aspirin and metformin.",
            "He takes metformin.",
        ),
        (
            "omission",
            "I have diabetes and gout.",
            "He has diabetes and gout. His T2DM is mild.",
            "He has gout. His T2DM is mild.",
        ),
        (
            "negation",
            "Doctor: Any fever or cough? Patient: Yes, a cough.",
            "She reports fever.",
            "She denies fever.",
        ),
        (
            "negation",
            "I have had no sleep and a bad headache.",
            "He denies headache.",
            "He reports a headache.",
        ),
        (
            "negation",
            "I cannot walk without pain.",
            "He cannot walk without pain.",
            "He cannot walk with pain.",
        ),
        (
            "side",
            "My left knee hurts.",
            "The left knee hurts, left greater than right.",
            "The right knee hurts, left greater than left.",
        ),
        ("omission", "It may be gout.", "He has a sore toe, suggesting gout.", "toe."),
        ("layout", "I have a cough.", "Review of systems\n+ cough\n- fever\n- chest pain", "* fever"),
    ],
)
def test_an_edit_neither_mends_the_output_nor_makes_nonsense(kind, source, output, wrong):
    assert not any(wrong in copy for copy in copies(kind, said(source), output))
