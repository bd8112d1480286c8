import time

import pytest

from medreview.judging.edits import CONTROLS, ERRORS, MASKS, apply, mask, plant
from tests.edit_sample import aci_bench


def cpu_seconds(pairs):
    began = time.process_time()
    for source, output in pairs:
        edits = [spans for kind in ERRORS + CONTROLS if (spans := plant(kind, source, output, 0)) is not None]
        for spans in edits + [mask(kind, output, edits[0], 0) for kind in MASKS]:
            apply(output, spans)
    return time.process_time() - began


def test_all_the_copies_of_1000_long_notes():
    notes = aci_bench("gpt4", "chatgpt", "bart") * 9
    # The number makes every text a new one, which no cache holds.
    taken = cpu_seconds([(f"{source} {n}", f"{note} {n}") for n, (source, note) in enumerate(notes[:1000])])
    print(f"\n1,000 notes: {taken:.1f} s of CPU", end=" ")
    assert taken < 5


@pytest.mark.parametrize(
    "loop",
    ["He denies fever. ", "no fever, ", "left knee ", "aspirin 81 mg and ", "gout, ", "1,", " ", "\n", "A "],
)
def test_an_output_that_loops_holds_nothing_up(loop):
    text = "The patient has a history of this and that. " + loop * (50_000 // len(loop))
    taken = cpu_seconds([(text, text)])
    print(f"\n{loop!r:22} {taken * 1000:.0f} ms", end=" ")
    assert taken < 1
