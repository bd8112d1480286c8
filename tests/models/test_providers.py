"""Which address and key a name leads to. Nothing here makes a call."""

import pytest

from medreview.errors import MedreviewError
from medreview.jobs.choosing import find_judges, place
from medreview.models.providers import ModelChoice, ProviderRegistry, check_judge_key
from medreview.models.services import BUILT_IN
from medreview.records import Provider, Rubric, TaskSpec

OPENAI, _, OPENROUTER, HF, OLLAMA = (service.base_url for service in BUILT_IN.values())
OWN, OTHER = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"
KEYS = {"OPENAI_API_KEY": "oa", "OPENROUTER_API_KEY": "or", "HF_TOKEN": "hf", "MEDREVIEW_KEY_VLLM": "vl"}
SAVED = [Provider(name="vllm", base_url=OWN)]


def resolve(name, variables=KEYS, judge=False, **fields):
    spec, credentials = ProviderRegistry(variables, SAVED).resolve(
        ModelChoice(name=name, **fields), judge=judge
    )
    return spec.base_url, spec.model, credentials.key


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpt-5-mini", (OPENAI, "gpt-5-mini", "oa")),
        ("openai/gpt-5-mini", (OPENAI, "gpt-5-mini", "oa")),
        ("ft:gpt-4o:team", (OPENAI, "ft:gpt-4o:team", "oa")),
        ("x-ai/grok-4.1-fast", (OPENROUTER, "x-ai/grok-4.1-fast", "or")),
        ("qwen/qwen3:free", (OPENROUTER, "qwen/qwen3:free", "or")),
        ("openrouter:openai/gpt-5-mini", (OPENROUTER, "openai/gpt-5-mini", "or")),
        ("hf:owner/model:fastest", (HF, "owner/model:fastest", "hf")),
        ("ollama:llama3:8b", (OLLAMA, "llama3:8b", None)),
        ("vllm:owner/model", (OWN, "owner/model", "vl")),
        ("local:owner/model", (None, "owner/model", None)),
        ("baseline:extract", (None, "extract", None)),
    ],
)
def test_a_name_picks_its_provider(name, expected):
    assert resolve(name) == expected


def test_openais_models_go_to_openrouter_where_only_that_has_a_key():
    assert resolve("openai/gpt-5", {"OPENROUTER_API_KEY": "or"}) == (OPENROUTER, "openai/gpt-5", "or")


@pytest.mark.parametrize("name", ["openai/gpt-5-mini", "openai:gpt-5-mini", "baseline:extract"])
def test_with_an_address_the_name_is_sent_as_typed_and_with_no_providers_key(name):
    assert resolve(name, base_url=f" {OTHER}/chat/completions/") == (OTHER, name, None)


def test_a_providers_own_address_gets_its_key():
    assert resolve("any", base_url=f"{OPENROUTER}/") == (OPENROUTER, "any", "or")


@pytest.mark.parametrize(
    ("name", "variables", "remedy"),
    [
        ("gpt-5-mini", {"OPENROUTER_API_KEY": "or"}, "Set OPENAI_API_KEY,"),
        ("gpt-5-mini", {"JUDGE_API_KEY": "j"}, "Set OPENAI_API_KEY,"),
        ("x-ai/grok", {"OPENAI_API_KEY": "oa"}, "Set OPENROUTER_API_KEY,"),
        ("openai/gpt-5-mini", {}, "Set OPENAI_API_KEY or OPENROUTER_API_KEY"),
        ("hf:owner/model", {}, "Set HF_TOKEN"),
    ],
)
def test_without_a_key_the_message_says_what_to_set(name, variables, remedy):
    with pytest.raises(MedreviewError, match=remedy):
        resolve(name, variables)


def test_a_judges_key_comes_from_its_flag_then_its_provider_then_the_judge_variable():
    alone = {"JUDGE_API_KEY": "j"}
    assert resolve("gpt-4o-mini", KEYS | alone, judge=True, key="flag")[2] == "flag"
    assert resolve("gpt-4o-mini", KEYS | alone, judge=True)[2] == "oa"
    assert resolve("gpt-4o-mini", alone, judge=True) == (OPENAI, "gpt-4o-mini", "j")
    assert resolve("any", KEYS | alone, judge=True, base_url=OTHER)[2] == "j"
    assert resolve("any", KEYS | alone, base_url=OTHER)[2] is None


def test_the_judge_variable_never_goes_to_two_hosts(admin):
    choices = [ModelChoice(name="judge", base_url=url) for url in (OWN, OTHER)]
    named = find_judges(admin.db, ProviderRegistry({"JUDGE_API_KEY": "j"}), choices)
    specs = [judge.spec for judge in place(named, TaskSpec(name="notes", rubric=Rubric(dimensions=[])))]
    assert [spec.name for spec in specs] == ["judge", "judge @ 127.0.0.1:2"]
    with pytest.raises(MedreviewError, match="more than one host"):
        check_judge_key(specs)


def test_a_key_does_not_follow_a_run_to_its_providers_former_address():
    spec, _ = ProviderRegistry(KEYS, SAVED).resolve(ModelChoice(name="vllm:model"))
    with pytest.raises(MedreviewError, match="no longer the address"):
        ProviderRegistry(KEYS, [Provider(name="vllm", base_url=OTHER)]).unlock(spec)


@pytest.mark.parametrize(
    "fields",
    [
        {"base_url": "http://me:CANARY@127.0.0.1:1/v1"},
        {"base_url": f"{OWN}?key=CANARY"},
        {"base_url": "CANARY"},
        {"key_var": "sk-CANARY"},
        {"key": "sk-CANARY\nX: y"},
        {"headers": {"X-Gate": "CANARY\nX: y"}},
        {"sampling": {"extra_body": {"api_key": "CANARY"}}},
    ],
)
def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(fields):
    with pytest.raises(MedreviewError) as refusal:
        resolve("gpt-5-mini", **fields)
    assert "CANARY" not in str(refusal.value)


AZURE = "https://ward.openai.azure.com/openai/v1"
DEPLOYMENT = "https://ward.openai.azure.com/openai/deployments/gpt-5/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize("address", [AZURE, f"{AZURE}/", "https://ward.openai.azure.com/", DEPLOYMENT])
def test_azure_is_found_from_any_address_that_its_portal_shows(address):
    variables = {"AZURE_OPENAI_ENDPOINT": address, "AZURE_OPENAI_API_KEY": "az"}
    assert resolve("azure:gpt-5", variables) == (AZURE, "gpt-5", "az")
    assert resolve("azure:gpt-5", {}, base_url=address, key="typed") == (AZURE, "gpt-5", "typed")


def test_azures_older_address_is_refused_with_the_one_to_use():
    with pytest.raises(MedreviewError, match=f"Use {AZURE}, with the deployment's name, gpt-5, as the model"):
        resolve("any", base_url=DEPLOYMENT)
    with pytest.raises(MedreviewError, match="Set AZURE_OPENAI_ENDPOINT"):
        resolve("azure:gpt-5")


def test_an_address_saved_as_azure_has_its_own_key():
    variables = {"AZURE_OPENAI_ENDPOINT": AZURE, "AZURE_OPENAI_API_KEY": "az", "MEDREVIEW_KEY_AZURE": "own"}
    registry = ProviderRegistry(variables, [Provider(name="azure", base_url=OWN)])
    spec, credentials = registry.resolve(ModelChoice(name="azure:gpt-5"))
    assert (spec.base_url, credentials.key) == (OWN, "own")


def test_a_providers_headers_go_to_it_alone():
    registry = ProviderRegistry(KEYS | {"MEDREVIEW_HEADERS_VLLM": "X-Gate: open"}, SAVED)
    assert registry.resolve(ModelChoice(name="vllm:m")).credentials.headers == {"X-Gate": "open"}
    assert registry.resolve(ModelChoice(name="m", base_url=OTHER)).credentials.headers == {}
