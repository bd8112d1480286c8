"""Print a seeded sample of a probe's edits beside their sources.

    python -m tests.edit_sample SEED [KIND...]

Half of each kind come from ACI-Bench's notes and half from MTS-Dialog's summaries, as far as they go.
"""

import csv
import re
import sys

from medreview.judging.edits import ERRORS, apply, plant
from medreview.judging.edits.lexicon import occurrences
from medreview.judging.edits.passage import Passage
from medreview.text import draw
from tests.public_data import public

SIZE = 30


def table(name):
    with public(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def aci_bench(*writers):
    dialogues = {row["encounter_id"]: row["dialogue"] for row in table("aci_bench/visits.csv")}
    rows = [row for writer in writers for row in table(f"aci_bench/{writer}.csv")]
    return [(dialogues[row["encounter_id"]], row["note"]) for row in rows]


def mts_dialog():
    rows = table("dialogues/mts_dialog_summaries.csv")
    return list(dict.fromkeys((row["Dialogue"], row["Automatic Summary"]) for row in rows))


def edits(kind, pairs, seed):
    shuffled = sorted(pairs, key=lambda pair: draw(seed, kind, pair[1]))
    return [(*pair, spans) for pair in shuffled if (spans := plant(kind, *pair, seed))]


def marked(output, spans):
    """The sentences around the edit, with each change as [[old>new]]."""
    marks = [span.but(text=f"[[{output[span.start : span.end]}>{span.text}]]") for span in spans]
    text = " ".join(apply(output, marks).split())
    return " … ".join(re.findall(r".{0,75}\[\[(?:.*?\]\].{0,60}?\[\[)*.*?\]\][^\[]{0,60}", text)[:3])


def evidence(kind, source, output, span):
    """The places in the source that speak of what was changed."""
    speech = " ".join(source.lower().split())
    cues = [" ".join(re.findall(r"\w+", output[span.start : span.end + 20].lower())[:2])]
    if kind == "number":
        cues = re.findall(r"[a-z]{3,}", output[span.end : span.end + 12].lower().replace("mg", "milligram"))
    elif kind != "side":
        cues = next(mention.term.cues for mention in Passage(output).mentions if mention.end > span.start)
    starts = sorted({start for cue in cues for start in occurrences(cue, speech, whole=False)})
    return " … ".join(speech[max(0, start - 45) : start + 70] for start in starts[:3])


if __name__ == "__main__":
    seed = int(sys.argv[1])
    for kind in sys.argv[2:] or ERRORS:
        notes = edits(kind, aci_bench("gpt4", "chatgpt", "bart"), seed)
        summaries = edits(kind, mts_dialog(), seed)
        print(f"\n## {kind}: applies to {len(notes)} notes and {len(summaries)} summaries")
        summaries = summaries[: SIZE // 2]
        for number, (source, output, spans) in enumerate(notes[: SIZE - len(summaries)] + summaries, 1):
            print(f"{number}. {marked(output, spans)}")
            if kind != "invention":
                print(f"     source: {evidence(kind, source, output, spans[0])}")
