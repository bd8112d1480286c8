"""Long visits with several models' notes, imported as a team would."""

import csv

from tests.public_data import public

# Model-written. It has Windows line ends and emoji, both of which can move a mark.
TRANSCRIPT = "\r\n".join(
    [
        "[doctor] hello 😀 , what brings you in ?",
        *(f"[patient] the weather was odd on day {day} .\r\n[doctor] i see , go on ." for day in range(40)),
        "[patient] my left knee has been swollen 👩‍⚕️ for two weeks . i am allergic to penicillin .",
        "[doctor] take naproxen twice a day , with food .",
        *(f"[patient] the bus was late on day {day} .\r\n[doctor] that is a pity ." for day in range(40)),
    ]
)
NOTE = (
    "HISTORY\r\n😀 The right knee has been swollen for 2 weeks. Dr. Ames saw it.\r\n"
    "PLAN\r\nNaproxen 900 mg daily."
)


def written_visits(cli, folder, models=3, visits=1):
    """Returns the runs' ids."""
    runs = []
    for model in range(models):
        with (folder / f"{model}.csv").open("w", encoding="utf-8", newline="") as file:
            rows = [
                [f"{TRANSCRIPT} {visit}", f"{NOTE} {model}", "A swollen knee."] for visit in range(visits)
            ]
            csv.writer(file).writerows([["input", "output", "reference"], *rows])
        runs.append(_imported(cli, folder / f"{model}.csv", f"CANARY-{model}", "med_dialog"))
    return runs


def aci_bench(cli):
    """The runs of ACI-Bench's three models."""
    chat = ("--column=input=Dialogues", "--column=reference=Reference Summaries")
    columns = {"bart": ("--column=input=dialogue",), "chatgpt": chat, "gpt4": chat}
    return [
        _imported(
            cli,
            public(f"aci_bench/{model}.csv"),
            f"CANARY-{model}",
            "clinical_note",
            "--column=output=note",
            *flags,
        )
        for model, flags in reversed(columns.items())
    ]


def _imported(cli, path, model, task, *flags):
    return cli("import", path, "--model", model, "--task", task, "--json", *flags).json["run"]
