import random

import pytest

from hunklab.loops import is_looping, looping_since


def steps(letters):
    return [(letter, f"output of {letter}") for letter in letters]


@pytest.mark.parametrize(
    ("letters", "since"),
    [
        ("", None),
        ("aa", None),
        ("aaa", 0),
        ("axyaaaa", 3),
        ("xyababab", 2),
        ("xyababa", None),
        ("x" + "abcde" * 3, 1),
        ("aaaaaaab", None),
        ("".join(f"{edit}tv" for edit in "ABCDEFGHIJKLMN"), None),
        ("tAtBtCtD" + "ab" * 60, 8),
        ("x" + "ab" * 9 + "y" + "ab" * 9, 1),
    ],
)
def test_where_a_loop_of_actions_began(letters, since):
    assert looping_since(steps(letters)) == since


def test_a_loop_may_wander_among_many_commands():
    commands = [f"grep {n}" for n in range(29)]
    wandering = commands + random.Random(0).choices(commands, k=50)
    assert looping_since(steps(["ls", "pwd", *wandering])) is not None


@pytest.mark.parametrize(
    ("output", "loops"),
    [
        ("1 failed in 0.{0}2s", True),
        ("Ran 3 tests in 1.0{0} seconds\nreal\t0m{0}.004s", True),
        ("2024-05-01T10:00:0{0} <Cart at 0x7f3a9c{0}0> in /tmp/tmpab{0}_cdef/x", True),
        ("{0} failed in 0.12s", False),
        ("fee = 0.{0}", False),
    ],
)
def test_outputs_that_differ_only_in_timings_are_the_same(output, loops):
    assert (looping_since([("pytest", output.format(n)) for n in range(5)]) == 0) == loops


def rows(row, count=400):
    rng = random.Random(0)
    return "".join(row(n, rng) for n in range(count))


DOUBTS = ["Let me check the fee again. ", "Wait, the fee is set at the top. ", "So the fee must be wrong. "]
FILE = "".join(
    f'def {name}(text):\n    """Give the {name}."""\n    return text.{name}()\n\n' for name in "abcdef"
)
LOOPS = {
    "exact": rows(lambda n, rng: DOUBTS[0]),
    "blank": "Here:" + "\n" * 9000,
    "numbered": rows(lambda n, rng: f"{n}. Check that the fee is right.\n"),
    "shuffled": rows(lambda n, rng: rng.choice(DOUBTS)),
    "growing": rows(lambda n, rng: f"def get{'_new' * n}_fee(cart):\n    return cart.fee\n"),
    "constants": rows(lambda n, rng: f"+FLAT_FEE_{n} = 5\n"),
    "hunks": rows(lambda n, rng: f"@@ -{3 * n},2 +{3 * n},2 @@\n-FLAT_FEE = old(4)\n+FLAT_FEE = new(5)\n"),
}
HONEST = {
    "table": rows(lambda n, rng: f'+    "zone_{n}": {n + 5},\n'),
    "markdown": rows(lambda n, rng: f"| zone {n} | standard home delivery | {n} |\n"),
    "csv": rows(lambda n, rng: f"{n},{rng.choice(['near', 'far'])},standard,home delivery\n"),
    "bits": rows(lambda n, rng: f"{rng.randrange(2)},\n", 3000),
    "rates": rows(lambda n, rng: f"RATE_{n} = {3 * n}\n"),
    "tests": rows(lambda n, rng: f"def test_fee_{n}():\n    assert fee(total={7 * n}) == {n % 5}\n\n"),
    "functions": rows(lambda n, rng: f"def scale_{n}(value, by):\n    return value * by + {n}\n\n"),
    "sums": rows(lambda n, rng: f"With {n} items in the cart the fee is {n * n}. "),
    "records": rows(lambda n, rng: f"- id: {n}\n  status: {rng.choice(['open', 'paid'])}\n  kind: order\n"),
}


@pytest.mark.parametrize("cap", [256, 512, 1024])
@pytest.mark.parametrize("name", [*LOOPS, *HONEST])
def test_a_cut_reply_is_a_loop_only_if_it_says_nothing_new(name, cap):
    text = (LOOPS | HONEST)[name][: 4 * cap]
    assert is_looping(text, "", 3 * cap // 2) == (name in LOOPS)


@pytest.mark.parametrize("name", ["exact", "numbered", "constants"])
def test_copying_what_the_prompt_repeats_is_no_loop(name):
    assert not is_looping(LOOPS[name][:2000], f"Look:\n{LOOPS[name]}", 768)


def test_a_file_that_starts_again_is_a_loop_unless_it_is_the_replacement():
    assert is_looping(FILE + FILE[:-20], FILE, 336)
    assert not is_looping(f"{FILE}=======\n{FILE[:-20]}", FILE, 336)
