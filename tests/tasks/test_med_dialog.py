import json
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from medreview.errors import MedreviewError
from medreview.records import Item
from medreview.tasks.builtin.med_dialog import HUB, RUBRIC, SUBSETS
from tests.endpoint import verdict
from tests.hub import Hub, aim, parquet

RUN = ("run", "med_dialog", "-m", "baseline:extract", "--judge-model", "baseline:source-overlap")


def rows(subset, split, count=6):
    return [{"id": n, "src": f"Patient: {subset} {split} {n}.", "tgt": f"Title {n}"} for n in range(count)]


def wrapped(records):
    return json.dumps({"data": records}).encode()


@pytest.fixture
def published(hub):
    configs = {
        subset: {split: f"{subset}/{split}-00000.parquet" for split in ("train", "validation", "test")}
        for subset in SUBSETS
    }
    files = {
        path: parquet(rows(subset, split)) for subset in SUBSETS for split, path in configs[subset].items()
    }
    hub.publish(HUB, files, configs)
    return hub


def test_the_default_is_the_test_split_of_both_subsets_and_nothing_else_is_fetched(published, cli, tmp_path):
    summary = cli(*RUN, "-n", -1, "--json").json
    assert (summary["outputs"], summary["scored"]) == (12, 12)
    assert published.fetched == {"healthcaremagic/test-00000.parquet", "icliniq/test-00000.parquet"}
    cached = json.loads((tmp_path / "meddialog/icliniq/test.json").read_text())["data"]
    assert [row["src"] for row in cached] == [row["src"] for row in rows("icliniq", "test")]


@pytest.mark.parametrize(
    ("asked", "split", "file"),
    [
        *((name, "validation", "valid") for name in ("val", "valid", "Validation")),
        ("train", "train", "train"),
    ],
)
def test_a_subset_and_split(published, load, tmp_path, asked, split, file):
    items = load("med_dialog", None, split=asked, subset="icliniq").items
    assert {(item.subset, item.input) for item in items} == {
        ("icliniq", r["src"]) for r in rows("icliniq", split)
    }
    assert published.fetched == {f"icliniq/{split}-00000.parquet"}
    assert [path.name for path in (tmp_path / "meddialog").glob("*/*")] == [f"{file}.json"]


def test_codalab_stands_in_for_the_hub_and_gives_the_same_items(published, load, tmp_path):
    from_hub = load("med_dialog", None, subset="icliniq", cache_dir=tmp_path / "first").items
    del published.datasets[HUB]
    published.codalab["icliniq/test.json"] = wrapped(rows("icliniq", "test"))
    assert load("med_dialog", None, subset="icliniq").items == from_hub
    assert "icliniq/test.json" in published.fetched


def test_a_source_with_other_columns_is_passed_over(hub, load):
    hub.publish(HUB, {"t.parquet": parquet([{"text": "x"}])}, {"icliniq": {"test": "t.parquet"}})
    hub.codalab["icliniq/test.json"] = wrapped(rows("icliniq", "test"))
    assert load("med_dialog", None, subset="icliniq").available == 6


def test_a_cached_file_needs_no_network_and_the_flag_beats_the_variable(hub, cli, tmp_path):
    for folder, count in (("meddialog", 2), ("flag", 3)):
        (tmp_path / folder / "icliniq").mkdir(parents=True)
        (tmp_path / folder / "icliniq/test.json").write_bytes(wrapped(rows("icliniq", "test", count)))
    command = (*RUN, "--subset", "icliniq", "--dry-run", "--json")
    assert cli(*command).json["available"] == 2
    assert cli(*command, "--cache-dir", tmp_path / "flag").json["available"] == 3
    assert hub.requests == []


def test_a_damaged_cache_says_what_to_delete(hub, cli, tmp_path):
    path = tmp_path / "meddialog/icliniq/test.json"
    path.parent.mkdir(parents=True)
    path.write_text('{"data": [{"src"')
    assert f"delete {path}" in cli(*RUN, "--subset", "icliniq").refusal


def test_a_cache_folder_that_cannot_be_made(published, cli, tmp_path):
    (tmp_path / "file").touch()
    assert "another cache folder" in cli(*RUN, "--cache-dir", tmp_path / "file").refusal


def test_a_web_page_from_codalab_is_not_cached(hub, cli, tmp_path):
    hub.codalab["icliniq/test.json"] = b"<html>Down for maintenance</html>"
    assert "test.json" in cli(*RUN, "--subset", "icliniq").refusal
    assert not (tmp_path / "meddialog").exists()


def test_dead_sources_are_refused_without_waiting_to_retry(hub, cli, monkeypatch, dead_url):
    aim(monkeypatch, dead_url)
    monkeypatch.setattr("huggingface_hub.utils._http.time", None)  # Its retries would call time.sleep.
    refusal = cli(*RUN).refusal
    assert all(part in refusal for part in (HUB, "refused", "codalab", "bundled sample"))
    assert cli("runs", "--json").json == []


def test_a_smaller_sample_is_the_start_of_a_larger_one_whatever_the_order_of_the_file(load, write_csv):
    def keys(records, count, seed=1618):
        return [item.key for item in load("med_dialog", write_csv(records), count, seed=seed).items]

    records = rows("any", "test", 200)
    assert keys(records, 20) == keys(records, 100)[:20] == keys(records[::-1], -1)[:20]
    assert keys(records, 20) != keys(records, 20, seed=1)
    assert len(keys(records, 999)) == 200


def test_the_draw_is_the_same_in_every_release(load, write_csv):
    items = load("med_dialog", write_csv(rows("any", "test", 50)), 5).items
    assert [item.source_id for item in items] == ["42", "38", "36", "2", "37"]


def test_equal_texts_are_one_dialogue_and_separate_items(load, write_csv):
    path = write_csv([{"id": 1, "src": src, "tgt": "t"} for src in ("a b", "a b", "a  b\n", "c")])
    items = load("med_dialog", path).items
    assert (len({item.key for item in items}), len({item.dialogue for item in items})) == (4, 2)


def test_the_subset_column_of_a_file_filters_it(load, write_csv):
    path = write_csv([{"src": f"s{name}", "tgt": "", "subset": name} for name in ("a", "b", "")])
    assert [item.input for item in load("med_dialog", path, subset="a").items] == ["sa"]
    with pytest.raises(MedreviewError, match=r"No row .* 'c'"):
        load("med_dialog", path, subset="c")


def test_an_unnamed_column_is_not_taken_for_the_id_or_subset(load, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps([{"": "index", "src": "s", "tgt": "t"}]))
    (item,) = load("med_dialog", tmp_path / "d.json").items
    assert (item.source_id, item.subset) == ("0", "")


def test_empty_conversations_are_skipped_and_listed(cli, write_csv):
    path = write_csv([{"src": src, "tgt": "t"} for src in ("Patient: Cough.", " ")])
    assert "data.csv, row 3: The conversation is empty." in cli(*RUN, "--data", path).out


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("", (), "empty"),
        ('{"data": []}', (), "data.json"),
        ('{"data": [{"src": "a"', (), "data.json"),
        ('[{"text": "a", "tgt": "b"}]', (), "no column named src"),
        ('[{"src": "", "tgt": "b"}]', (), "No row can be used"),
        (None, ("--split", "dev"), "test, validation, train"),
        (None, ("--subset", "webmd"), "healthcaremagic, icliniq"),
        (None, ("--num-few-shot", 1), "takes no option num_few_shot"),
        (None, ("-n", 0), "1 or more"),
    ],
)
def test_bad_input_leaves_no_run(hub, cli, used_home, tmp_path, content, flags, words):
    if content is not None:
        (tmp_path / "data.json").write_text(content)
        flags = ("--data", tmp_path / "data.json")
    assert words in cli(*RUN, *flags).refusal
    assert (cli("runs", "--json").json, hub.requests) == ([], [])


def test_the_writer_never_sees_the_reference_and_the_judge_does(make_run, admin, endpoint, write_csv):
    path = write_csv([{"src": "Patient: {input} {{x}} Hb <LLN", "tgt": "A secret title"}])
    endpoint.script["judge-a"] = verdict(4, 3, 5)
    run = make_run(data=str(path), judges=["judge-a"], system_prompt="Be brief.", use_think=True)
    (item,), (written,), (judged,) = admin.db.find(Item, run=run), *map(endpoint.calls, ("writer", "judge-a"))
    assert item.input in written.text and item.reference not in written.text
    assert written.text.startswith("Be brief.") and "<think>" in written.text
    assert item.input in judged.text and item.reference in judged.text


def test_every_point_of_the_rubric_is_described():
    assert [sorted(dimension.anchors) for dimension in RUBRIC.dimensions] == [[1, 2, 3, 4, 5]] * 3


@pytest.mark.parametrize("choice", [{"subset": "icliniq"}, {"split": "test"}])
def test_a_file_with_no_column_for_a_choice_refuses_it(load, write_csv, choice):
    path = write_csv([{"src": "Patient: a cough.", "tgt": "Cough"}])
    with pytest.raises(MedreviewError, match=f"no column {next(iter(choice))} in data.csv"):
        load("med_dialog", path, **choice)
    assert [item.subset for item in load("med_dialog", path, default_split="test").items] == [""]


def test_the_split_column_of_a_file_filters_it(load, write_csv):
    path = write_csv([{"src": name, "tgt": "", "split": name} for name in ("Test", "val", "validation")])
    assert [item.input for item in load("med_dialog", path, split="test").items] == ["Test"]
    assert load("med_dialog", path, split="validation").available == 2
    assert load("med_dialog", path).available == 3
    with pytest.raises(MedreviewError, match="Use one of test, val"):
        load("med_dialog", path, split="train")


@pytest.fixture
def https(hub, monkeypatch, tmp_path):
    """Serve CodaLab's files under a certificate that signs itself and lasts `days`. Returns its file."""

    def serve(days):
        key, asked, certificate = (tmp_path / name for name in ("key.pem", "asked.pem", "certificate.pem"))
        request = "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
        signing = f"x509 -req -copy_extensions copy -days {days}"
        for command in (
            [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", asked],
            [*signing.split(), "-in", asked, "-signkey", key, "-out", certificate],
        ):
            subprocess.run(["openssl", *command], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        site = stack.enter_context(closing(Hub(context)))
        site.codalab["icliniq/test.json"] = wrapped(rows("icliniq", "test"))
        monkeypatch.setattr("medreview.tasks.builtin.med_dialog.CODALAB", f"{site.url}/codalab")
        return site, certificate

    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    with ExitStack() as stack:
        yield serve


def test_a_certificate_that_fails_its_check_is_named_with_the_remedy(https, cli, tmp_path):
    site, _ = https(days=1)
    refusal = cli(*RUN, "--subset", "icliniq").refusal
    assert "certificate failed its check (self-signed certificate)" in refusal and site.requests == []
    assert "renewed" in refusal and f"put a copy at {tmp_path / 'meddialog/icliniq/test.json'}" in refusal


@pytest.mark.parametrize(("days", "words"), [(1, '"available": 6'), (-1, "(certificate has expired)")])
def test_a_trusted_certificate_serves_until_it_expires(https, hub, tmp_path, days, words):
    """In a process of its own, since the trusted certificates are read once, at import."""
    site, certificate = https(days)
    script = """
import sys
from medreview.cli.main import main
from medreview.tasks.builtin import med_dialog
med_dialog.CODALAB = sys.argv.pop(1)
main()
"""
    command = [sys.executable, "-c", script, f"{site.url}/codalab", *RUN, "--subset", "icliniq", "--dry-run"]
    variables = {"SSL_CERT_FILE": str(certificate), "HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
    done = subprocess.run([*command, "--json"], env=os.environ | variables, capture_output=True, text=True)
    assert words in done.stdout + done.stderr
