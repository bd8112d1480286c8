"""One model-written set of scores, as each of the tools that teams rate in would save it."""

import csv
import io
import json

# By output: what the raters R1 and R2, and the judge, gave it.
SCORES = {"c1": (1, 2, 2), "c2": (2, 2, 3), "c3": (3, 4, 3), "c4": (5, 4, 5)}
RATINGS = [(case, f"R{n + 1}", given[n], given[2]) for case, given in SCORES.items() for n in (0, 1)]
WORDS = {1: "Very poor", 2: "Poor", 3: "Fair", 4: "Good", 5: "Very good"}


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def qualtrics():
    header = ["StartDate", "Status", "Finished", "ResponseId", "item_id", "rater", "Q1", "llm_accuracy"]
    wording = ["Start Date", "Response Type", "Finished", "Response ID", "Case", "Name", "How true?", "LLM"]
    ids = [json.dumps({"ImportId": name}) for name in header]
    rows = [["2026-03-02 10:00", 0, 1, f"R_{n}", *rating] for n, rating in enumerate(RATINGS)]
    return as_csv(header, wording, ids, ["2026-03-01 09:00", 1, 1, "R_preview", "c1", "R1", 5, 2], *rows)


def redcap():
    """With labels, a repeating instrument, and a code for missing data."""
    rows = [["Record ID", "Repeat Instance", "llm_accuracy", "Complete?", "Rater", "Accuracy", "Complete?"]]
    for case, (*given, judge) in SCORES.items():
        rows.append([case, "", judge, "Complete", "", "", ""])
        rows += [[case, n, "", "", f"R{n}", WORDS[score], "Complete"] for n, score in enumerate(given, 1)]
    return as_csv(*rows, ["c4", 3, "", "", "R3", "UNK", "Incomplete"])


def google_forms():
    """R1 sent the first case twice."""
    header = [
        "Timestamp",
        "Email Address",
        "Case",
        "Rate the note (1=poor, 5=good) [Accuracy]",
        "GPT accuracy",
    ]
    sent = [("c1", "R1", 3, 2), *RATINGS]
    return as_csv(header, *(["3/2/2026", who, case, f"{s} - {WORDS[s]}", j] for case, who, s, j in sent))


def label_studio():
    def result(score):
        return [
            {"from_name": "why", "type": "textarea", "value": {"text": ["Read twice"]}},
            {"from_name": "accuracy", "to_name": "note", "type": "rating", "value": {"rating": score}},
        ]

    tasks = [
        {
            "id": case,
            "data": {"dialogue": f"Patient: visit {case}", "summary": f"Note {case}"},
            "annotations": [
                {"id": 9, "completed_by": "R1", "lead_time": 4.2, "result": result(first)},
                {"id": 8, "completed_by": "R3", "was_cancelled": True, "result": []},
                {"id": 7, "completed_by": "R2", "lead_time": 3.1, "result": result(second)},
            ],
            "predictions": [{"model_version": "one", "result": result(judge)}],
        }
        for case, (first, second, judge) in SCORES.items()
    ]
    return json.dumps(tasks, indent=1)


def label_studio_csv():
    rows = ([case, who, json.dumps([{"rating": s}]), 4.2, j] for case, who, s, j in RATINGS)
    return as_csv(["id", "annotator", "accuracy", "lead_time", "llm_accuracy"], *rows)


def langfuse():
    rows = [[case, "ANNOTATION", "accuracy", "NUMERIC", score, who] for case, who, score, _ in RATINGS]
    rows += [[case, "EVAL", "accuracy", "NUMERIC", given[2], ""] for case, given in SCORES.items()]
    header = ["id", "traceId", "source", "name", "dataType", "value", "authorUserId"]
    return as_csv(header, *([f"s{n}", *row] for n, row in enumerate(rows)))


def column_per_rater():
    rows = ([case, *given] for case, given in SCORES.items())
    return as_csv(["id", "R1 Accuracy", "R2 Accuracy", "GPT Accuracy"], *rows)


def lists():
    def row(case, first, second, judge):
        texts = {
            "prompt": [{"role": "user", "content": case}],
            "completion": [{"role": "assistant", "content": "Ok"}],
        }
        return {
            "id": case,
            **texts,
            "rater": ["R1", "R2"],
            "accuracy": [first, second],
            "llm": {"gpt-4.1": {"accuracy": judge}},
        }

    return "\n".join(json.dumps(row(case, *given)) for case, given in SCORES.items())
