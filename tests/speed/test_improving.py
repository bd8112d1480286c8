"""How often a judge that learns nothing is called better, through the whole of `improve`. Run with -s."""

import random
from collections import Counter

import pytest

import medreview
from tests.pupils import judge_of, rated_sheet, truth


@pytest.mark.timeout(1800)
def test_a_noisy_judge_that_learns_nothing(endpoint, tmp_path, workspace):
    def noisy(number, call):
        return min(5, max(1, round(truth(number) + random.Random(call.text).gauss(0, 1.2))))

    endpoint.script["model"] = judge_of(noisy)
    (tmp_path / "noisy.toml").write_text(f'name = "noisy"\nmodel = "model"\nbase_url = "{endpoint.url}"')
    judge, results = medreview.add_judge(tmp_path / "noisy.toml"), Counter()
    for seed in range(200):
        endpoint.script["teacher"] = f"Think hard about rule {seed}."
        run = medreview.import_file(rated_sheet(tmp_path / "sheet.csv", 40, first=40 * seed))[0].run
        results[medreview.improve(run, judge, "teacher", teacher_base_url=endpoint.url).result] += 1
        endpoint.seen.clear()
        print(dict(results), end="\r", flush=True)
    assert results["better"] <= 10
