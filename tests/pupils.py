"""A rated import, and stand-in judges and teachers for it. All of its ratings are scripted."""

import csv
import json
import random
import re
from zlib import crc32

SECRET = "Score a note by the severity that it states."
# The columns by which an export brings its rubric. Without a question, no judge could be called.
RUBRIC = {"dimensions": [{"name": "accuracy", "question": "Is the note right?"}]}
EXPORTED = {
    "output_status": "ok",
    "higher_is_better": "true",
    "definition": json.dumps({"name": "imported", "rubric": RUBRIC}),
}


def truth(number):
    return crc32(b"%d" % number) % 5 + 1


def rated_sheet(path, rated=60, outputs=None, first=0, comment="", group=None):
    """Two clinicians agree on the first `rated` visits. An imported judge gives every output a 3."""
    with path.open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(
            [
                "item_id",
                "dimension",
                "rater",
                "kind",
                "score",
                "input",
                "output",
                "comment",
                "group",
                *EXPORTED,
            ]
        )
        for n in range(first, first + (outputs or rated)):
            texts = f"Visit {n}. The patient has had a dry cough for three days and no fever.", f"Note {n}."
            where = group(n) if group else ""
            sheet.writerow([n, "accuracy", "old-hand", "judge", 3, *texts, "", where, *EXPORTED.values()])
            for rater in ("rater-a", "rater-b") if n < first + rated else ():
                sheet.writerow(
                    [n, "accuracy", rater, "human", truth(n), *texts, comment, where, *EXPORTED.values()]
                )
    return path


def notes_in(call):
    """The numbers of the notes in a request. A judge's last is the one to score."""
    return [int(number) for number in re.findall(r"Note (\d+)\.", call.text)]


def judge_of(rule):
    """`rule` gives a score from the note's number and the request."""

    def reply(call):
        score = rule(notes_in(call)[-1], call)
        return json.dumps({"accuracy": {"explanation": "A scripted reason.", "score": score}})

    return reply


def guess(number):
    """A little better than chance, and never at the top of the scale."""
    return min(4, truth(number)) if number % 3 == 0 else random.Random(number).randint(1, 4)


LEARNER = judge_of(lambda n, call: truth(n) if SECRET in call.text else guess(n))
MEMORISER = judge_of(lambda n, call: truth(n) if n in notes_in(call)[:-1] else guess(n))
SHIFTER = judge_of(lambda n, call: guess(n) + (SECRET in call.text))
