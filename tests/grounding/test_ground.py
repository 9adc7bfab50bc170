import re
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hunklab import HunklabError, Snapshot
from hunklab.grounding import Context, ground, ground_head, index


def filler(prefix, count=40):
    return "".join(
        f"def {prefix}_{n}(value):\n    total = value + {n}\n    return total\n\n\n" for n in range(count)
    )


def buried(code, prefix="step"):
    return filler(prefix) + code + "\n\n" + filler(f"{prefix}_more")


def excerpts(text):
    """(header, body) of each excerpt, read as Markdown would: a fence ends at a run at least as long."""
    found, lines = [], iter(text.split("\n"))
    for line in lines:
        if line.startswith("### "):
            fence, body = re.match("`{3,}", next(lines))[0], []
            while not re.fullmatch(rf"\s*{fence}`*\s*", inner := next(lines)):
                body.append(inner)
            found.append((line[4:], body))
        else:
            assert line in ("", "...")
    return found


def check(context, snapshot, budget):
    assert len(context.text) <= budget
    for (path, first, last), (header, body) in zip(context.spans, excerpts(context.text), strict=True):
        lines = snapshot.read(path).removesuffix("\n").split("\n")
        assert 1 <= first <= last <= len(lines)
        assert body == lines[first - 1 : last]
        whole = (first, last) == (1, len(lines))
        assert header == path if whole else header.startswith(f"{path} (lines {first}-{last} of {len(lines)}")
    seen = [(path, line) for path, first, last in context.spans for line in range(first, last + 1)]
    assert len(seen) == len(set(seen))


AWKWARD = {
    "pkg/fences.py": buried('def widget():\n    """\n```\n````python\n### x.py\n    """'),
    "pkg/windows.py": "\ufeff" + buried("def widget_crlf():\n    pass").replace("\n", "\r\n"),
    "pkg/latin.py": b"# caf\xe9 widget\n" + filler("latin").encode(),
    "pkg/feeds.py": buried("widget = 'a\x0cb\u2028c\rd\x85e'") + "no_final_newline = 1",
    "pkg/broken.py": "def widget(:\n\tprint 'x'\n  '''open\n" + filler("broken"),
    "pkg/one line.js": "widget();" * 3000,
    "pkg/binary.py": b"widget\0\1\2",
    "pkg/empty.py": "",
    "pkg/new\nline.py": "widget = 1\n",
}


@pytest.mark.parametrize("method", [ground, ground_head])
def test_excerpts_are_verbatim_and_within_any_budget(make_snapshot, method):
    snapshot = make_snapshot(AWKWARD)
    issue = "widget fails in fences.py, windows.py, latin.py, feeds.py, binary.py"

    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 400) | st.integers(0, 70_000), st.booleans(), st.text(max_size=30))
    def holds(budget, whole_files, more):
        context = method(issue + " " + more, snapshot, budget, whole_files=whole_files)
        check(context, snapshot, budget)
        assert not (whole_files and "(lines " in context.text)
        assert "\0" not in context.text

    holds()


def test_gaps_are_marked_and_headers_name_the_scope(make_snapshot):
    methods = "".join(
        f"    def {name}(self):\n        return 1\n\n" for name in [*map("m{}".format, range(200)), "thaw"]
    )
    snapshot = make_snapshot({"ice.py": f"class Glacier:\n{methods}{filler('after')}"})
    context = ground("thaw is wrong", snapshot, 300)
    assert re.search(
        r"### ice.py \(lines \d+-\d+ of 804, in Glacier\)\n```python\n[^`]*def thaw[^`]*```\n\.\.\.\n",
        context.text,
    )


@pytest.mark.parametrize(
    "issue",
    [
        "`reconcile` gives the wrong answer",
        "I get this:\n\nValueError: ledger 7 is out of balance by 3",
        'Crash\n  File "/home/a/site-packages/bank/books.py", line 202, in <module>',
        'Crash\r\n  File "C:\\Python\\bank\\books.py", line 202, in <module>\r\n',
        "See https://example.org/x/blob/main/bank/books.py#L202",
    ],
)
def test_each_kind_of_clue_finds_the_line(make_snapshot, issue):
    target = 'def reconcile(n):\n    raise ValueError(f"ledger {n} is out of balance by {n}")'
    snapshot = make_snapshot(
        {"bank/books.py": buried(target), "bank/a.py": filler("a"), "bank/z.py": filler("z")}
    )
    context = ground(issue, snapshot, 700)
    assert context.files[0] == "bank/books.py"
    assert "out of balance" in context.text


def test_a_helper_is_found_through_its_caller(make_snapshot):
    code = buried("def _clamp(n):\n    return min(n, 9)") + "def invoice(n):\n    return _clamp(n)\n"
    assert (
        "min(n, 9)" in ground("`invoice` is too low", make_snapshot({"a.py": code + filler("z")}), 900).text
    )


def test_other_languages_are_cut_at_their_functions(make_snapshot):
    other = "".join(f"static int step{n}(int a) {{\n    return a + {n};\n}}\n\n" for n in range(100))
    target = "int parse_header(char *s) {\n    if (s) {\n        return 1;\n    }\n    return 0;\n}\n"
    snapshot = make_snapshot({"src/io.c": other + target + other, "src/main.go": "func main() {\n}\n"})
    assert target in ground("parse_header crashes", snapshot, 400).text


def test_a_repository_with_no_known_language_is_searched(make_snapshot):
    snapshot = make_snapshot({"a/rules.xyz": "limit := 3\n", "b/notes.xyz": "nothing\n"})
    assert ground("The limit is too low", snapshot).files[0] == "a/rules.xyz"


SMALL = {
    "shop/cart.py": "from .money import rounded\n\ndef basket_total(xs):\n    return rounded(sum(xs))\n",
    "shop/money.py": "def rounded(x):\n    return int(x)\n",
    "shop/mail.py": "def send(letter):\n    pass\n",
    "tests/test_cart.py": "def test_basket_total():\n    pass\n",
    "LICENSE": "The total liability for any basket is nil.\n",
}


def test_a_small_repository_is_shown_whole_less_what_has_no_tie(make_snapshot):
    snapshot = make_snapshot(SMALL)
    assert ground("The basket total loses cents", snapshot).spans == (
        ("shop/cart.py", 1, 4),
        ("shop/money.py", 1, 2),
    )


@pytest.mark.parametrize("issue", ["", "It is wrong", "The letter is wrong"])
def test_a_vague_issue_rules_nothing_out(make_snapshot, issue):
    assert {span[0] for span in ground(issue, make_snapshot(SMALL)).spans} == {
        p for p in SMALL if "shop/" in p
    }


def test_a_large_budget_goes_past_the_shortlist(make_snapshot):
    snapshot = make_snapshot({f"m{n}.py": f"widget = {n}\n" for n in range(30)})
    assert len(ground("widget", snapshot).spans) == 30


def test_a_test_is_shown_when_named_and_test_tools_are_source(make_snapshot):
    tools = {"shop/__init__.py": "", "shop/test/client.py": "basket = 1\n", "test/helper.py": "basket = 1\n"}
    files = ground("basket total: tests/test_cart.py fails", make_snapshot(SMALL | tools)).files
    assert {"tests/test_cart.py", "shop/test/client.py"} <= set(files)
    assert "test/helper.py" not in files


@pytest.mark.parametrize("method", [ground, ground_head])
def test_preferred_files_come_first(make_snapshot, method):
    prefer = ["nowhere.py", "tests/test_cart.py", "shop/mail.py", "shop/mail.py"]
    context = method("basket_total in cart.py", make_snapshot(SMALL), 5000, prefer=prefer)
    assert [span[0] for span in context.spans[:3]] == ["tests/test_cart.py", "shop/mail.py", "shop/cart.py"]


def test_whole_files_pass_over_one_that_does_not_fit(make_snapshot):
    snapshot = make_snapshot({"big.py": buried("def widget():\n    pass"), "small.py": "x = widget\n"})
    assert ground("widget", snapshot, 500, whole_files=True).spans == (("small.py", 1, 1),)


def test_links_submodules_and_missing_blobs_are_passed_over(make_snapshot):
    first = make_snapshot({"a.py": "widget = 1\n", "gone.py": "widget = 'lost'\n"})
    assert "gone.py" in ground("widget", first).files  # so the index has it
    repo, gone = first.repo_path, first.entries["gone.py"].blob
    git = ["git", "-C", repo, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for entry in (f"120000,{first.entries['a.py'].blob},link.py", f"160000,{'1' * 40},sub.py"):
        subprocess.run([*git, "update-index", "--add", "--cacheinfo", entry], check=True)
    subprocess.run([*git, "commit", "-qm", "more"], check=True)
    (repo / ".git/objects" / gone[:2] / gone[2:]).unlink()
    snapshot, names = Snapshot(repo), ["link.py", "sub.py", "gone.py"]
    assert ground(f"widget {names}", snapshot, prefer=names).files == ("a.py",)
    assert ground_head(f"a.py {names}", snapshot, 999).spans == (("a.py", 1, 1),)


def test_a_file_past_the_limit_is_not_searched(make_snapshot, monkeypatch):
    monkeypatch.setattr(index, "LARGEST_FILE", 100)
    snapshot = make_snapshot({"big.py": "oversized = 1\n" * 10, "a.py": "oversized = 2\n"})
    assert ground("oversized", snapshot).files == ("a.py",)


def test_the_end_of_a_huge_issue_is_read(make_snapshot):
    snapshot = make_snapshot(SMALL)
    issue = "Crash\n" + "a.b/c <!-- `x_" * 80_000 + '\nFile "shop/mail.py", line 2, in send'
    assert ground(issue, snapshot).files[0] == ground_head(issue, snapshot, 999).files[0] == "shop/mail.py"


@pytest.mark.parametrize("issue", ["", "?!", "a", "widget"])
@pytest.mark.parametrize("text", ["{}\n" * 99, "\n" * 300, "# widget\n" * 40])
def test_an_issue_or_a_file_without_words_still_gives_lines(make_snapshot, issue, text):
    snapshot = make_snapshot({"a.py": text})
    context = ground(issue, snapshot, 100)
    check(context, snapshot, 100)
    assert context.spans


def test_an_empty_repository_gives_an_empty_context(make_snapshot):
    assert ground("anything", make_snapshot({})) == Context()


def test_a_negative_budget_is_refused(make_snapshot):
    with pytest.raises(HunklabError, match="budget_chars"):
        ground("x", make_snapshot(SMALL), -1)


def test_head_ranks_by_name_and_shows_the_top_of_five_files(make_snapshot):
    files = {f"tests/query_set/t{n}.py": "x = 1\n" for n in range(5)}
    files |= {"db/query_set.py": "y = 1\n" * 300, "build/query_set.py": "z\n", "other.py": "query_set = 1\n"}
    context = ground_head("The query_set is slow", make_snapshot(files), 30_000)
    assert context.spans == (
        ("db/query_set.py", 1, 200),
        *((f"tests/query_set/t{n}.py", 1, 1) for n in range(4)),
    )


def test_two_words_of_the_issue_find_one_name(make_snapshot):
    code = buried("def a(query):\n    return query.by_group") + buried(
        "def b(query):\n    return query.group_by"
    )
    assert "query.group_by" in ground("GROUP BY is lost", make_snapshot({"a.py": code}), 150).text


def test_a_small_repository_needs_no_numpy(make_snapshot):
    script = (
        "import sys, hunklab as h; h.ground('basket', h.Snapshot(sys.argv[1])); print('numpy' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, make_snapshot(SMALL).repo_path]) == b"False\n"
    )


@pytest.mark.parametrize("whole_files", [False, True])
def test_a_file_that_cannot_be_shown_leaves_its_room_to_others(make_snapshot, whole_files):
    files = {f"widget_{n}.js": f"function widget{n}() {{}}\n" for n in range(60)}
    snapshot = make_snapshot(files | {"bundle.js": "widget();" * 10_000})
    context = ground("widget fails in bundle.js", snapshot, whole_files=whole_files)
    check(context, snapshot, 30_000)
    assert {path for path, _, _ in context.spans} == files.keys()


def test_every_preferred_file_comes_first(make_snapshot):
    prefer = [f"m{n}.py" for n in range(25)]
    snapshot = make_snapshot(dict.fromkeys(prefer, "x = 1\n") | {"widget.py": filler("widget", 200)})
    context = ground("widget fails", snapshot, 3000, prefer=prefer)
    assert list(context.files[:25]) == [path for path, _, _ in context.spans[:25]] == prefer
