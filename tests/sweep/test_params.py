import pytest

from hunklab import HunklabError, read_params
from hunklab.sweep.dry_run import describe

TEXT = """\
name: s
tasks: {source: demo, first: 3}
models:
  - {name: 3.10, base_url: "http://127.0.0.1:9/v1/", max_tokens: 100}
conditions:
  - {name: no, kind: single, retries: 1}
"""


@pytest.fixture
def read(tmp_path):
    def changed(old="", new=""):
        (tmp_path / "p.yaml").write_text(TEXT.replace(old, new))
        return read_params(tmp_path / "p.yaml")

    return changed


def test_names_stay_as_typed(read):
    params = read()
    assert (params.models[0].name, params.conditions[0].name, params.models[0].timeout_s) == (
        "3.10",
        "no",
        900,
    )


def test_our_own_names_may_be_typed_in_capitals(read):
    (condition,) = read("kind: single", "kind: SINGLE, protocol: Whole_File, grounding: NONE").conditions
    assert (condition.kind, condition.protocol, condition.grounding) == ("single", "whole_file", "none")
    with pytest.raises(HunklabError, match="Did you mean 'single'"):
        read("single", "SINGEL")


def test_extra_body_keeps_its_types(read):
    params = read("max_tokens: 100", 'extra_body: {top_k: 4, p: 1e-2, o: {think: false}, stop: ["1", end]}')
    assert params.models[0].extra_body == {"top_k": 4, "p": 0.01, "o": {"think": False}, "stop": ["1", "end"]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_tokens", "max_token", "Did you mean 'max_tokens'"),
        ("retries", "retry", r"conditions\[0\].*Did you mean 'retries'"),
        ("single", "singel", "Did you mean 'single'"),
        ("retries: 1", "protocol: diff", "Did you mean 'udiff'"),
        ("http://", "", "expected an address"),
        ("name: s", "name: s\nmax_cost: 5", "needs a price"),
        ("conditions:", "conditions:\n  - {name: no}", "2 conditions are named 'no'"),
    ],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(HunklabError, match=message):
        read(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max_tokens: 100", "api_key: gsk_SECRET1234567890abcdefgh"),
        ("max_tokens: 100", "api_key_env: gsk_SECRET1234567890abcdefgh"),
        ("http://", "http://me:SECRET@"),
    ],
)
def test_a_pasted_key_is_refused_and_not_echoed(read, old, new):
    with pytest.raises(HunklabError, match="api_key_env") as refusal:
        read(old, new)
    assert "SECRET" not in str(refusal.value)


def test_a_dry_run_counts_calls_and_tokens(read):
    said = describe(read())
    assert "3 trials and 3 to 6 calls" in said and "≤ 600" in said and "unknown" in said


def test_a_dry_run_says_what_the_tasks_can_show(read, tmp_path):
    more = "first: 12}\nbaseline: no\nleave_out: out.txt\nconditions: [{name: no}, {name: a}, {name: b}]"
    text = TEXT.partition("conditions:")[0].replace("first: 3}", more)
    (tmp_path / "out.txt").write_text("# flaky\r\nshop-cart\r\n\r\nnot-in-the-study\r\n")
    assert "With 11 tasks and 2 tests, a true gap of 70.5 points is shown" in describe(read(TEXT, text))
    assert "and 6 tests" in describe(read(TEXT, text.replace("baseline: no", "")))
    assert "With 3 tasks and 1 test, no gap can be shown" in describe(read())


def test_a_dry_run_gives_the_power_of_tasks_that_it_cannot_load(read, monkeypatch):
    def fail(params):
        raise HunklabError("The Hub gave no data set")

    monkeypatch.setattr(type(read()), "load_tasks", fail)
    assert "With 300 tasks and 1 test" in describe(read("first: 3", "first: 300"))
    assert "With 2 tasks" in describe(read("first: 3}", "ids: [a, b, c]}\nleave_out: [b]"))
    with pytest.raises(HunklabError, match="no data set"):
        describe(read(", first: 3", ""))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("baseline: nope", "Did you mean 'no'"),
        ("baseline: no", "nothing to compare"),
        ("comparisons: [[no]]", "two different names"),
        ("comparisons: [[no, 3.10]]", "only one is a model"),
        ("leave_out: absent.txt", "absent.txt"),
    ],
)
def test_a_plan_for_the_analysis_is_checked_before_the_run(read, line, message):
    with pytest.raises(HunklabError, match=message):
        read("name: s\n", f"name: s\n{line}\n")
