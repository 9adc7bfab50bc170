"""By how much? Paired differences as a figure, tables and sentences."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hunklab.analysis import comparisons as compared
from hunklab.analysis.comparisons import Comparison, compare, p_text
from hunklab.analysis.report.figure import Legend, figure
from hunklab.analysis.report.marks import label, looks, rows
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Number, Row, number
from hunklab.analysis.study import Results
from hunklab.focus import AXES, Axis, CellName

MOST_SENTENCES = 4
MOST_PAIRS = 40  # that LaTeX lists
EXTRA = ("A better", "B better", "Smallest gap", "p")
_PAIRED = "paired by task. Gaps are A less B, in points, with 95% intervals. The tests are exact."
_UNDECIDED = "significant only with tasks that hold errors or ungraded trials"
# Where an interval and a verdict seem to disagree: by (clear of zero, significant).
_EXPLAINED = {
    (True, False): ("*", "not significant after Holm's correction, which its interval does not have"),
    (False, True): (
        "**",
        "significant on these tasks only: its interval also allows for unseen ones that go the other way",
    ),
}


def gap_columns(c: Comparison) -> Row:
    mark = _EXPLAINED.get((c.clear_of_zero, c.significant), ("", ""))[0]
    low, high = (number(100 * limit, 1) for limit in c.interval) if c.interval else (None, None)
    return {
        "Gap": Number(100 * c.gap, f"{100 * c.gap:z.1f}{mark}"),
        "From": low,
        "To": high,
        "Smallest gap": number(c.smallest_gap and 100 * c.smallest_gap, 1),
        "p": None if c.p is None else Number(c.p, p_text(c.p)),
        "Holm's p": None if c.p_holm is None else Number(c.p_holm, p_text(c.p_holm)),
    }


def notes(found: Sequence[Comparison]) -> list[str]:
    cases = {(c.clear_of_zero, c.significant) for c in found}
    return [f"{mark} The gap is {words}." for case, (mark, words) in _EXPLAINED.items() if case in cases]


def _rows(found: Sequence[Comparison], shared: str) -> list[Row]:
    return [
        {
            "Measure": c.measure,
            **dict(zip((shared, "A", "B"), c.names, strict=True)),
            "Tasks": c.tasks,
            "A better": c.first_better,
            "B better": c.second_better,
            **gap_columns(c),
            "Verdict": c.verdict,
        }
        for c in found
    ]


@table
def differences_table(
    results: Results, baseline: str | None = None, comparisons: Sequence[Sequence[str]] = ()
) -> Table:
    """`baseline` and the names in `comparisons` are a condition's, a model's, or MODEL|CONDITION."""
    found = compared.differences(results, baseline, comparisons)
    tests = max((c.tests for c in found), default=1)
    family = "these" if baseline or comparisons or results.plan is not None else "all pairs'"
    caption = f"Differences, {_PAIRED}" + f" Holm's correction runs over {family} {tests} tests." * (
        tests > 1
    )
    return Table(caption, _rows(found, "Both"), keys=4, extra=EXTRA, notices=notes(found))


def _all_pairs(results: Results, axis: Axis, shared: str) -> Table:
    found = compare(results, axis) if results.plan is None else []
    caption = f"{axis.capitalize()} compared, {_PAIRED} Holm's correction runs over this table."
    digest = _standings(results, found, axis) if len(found) > MOST_PAIRS else None
    return Table(caption, _rows(found, shared), keys=4, extra=EXTRA, notices=notes(found), digest=digest)


def _standings(results: Results, found: Sequence[Comparison], axis: Axis) -> Table:
    """For each cell and measure: how many others it is ahead of, behind, and was tested against."""
    counts = {cell: defaultdict[str, Counter[str]](Counter) for cell in results.cells}
    for c in found:
        for cell, gap in zip(c.cells, (c.gap, -c.gap), strict=True):
            counts[cell][c.measure].update(
                {"ahead": c.won and gap > 0, "behind": c.won and gap < 0, "of": c.p is not None}
            )
    standings: list[Row] = [
        {"Model": model, "Condition": condition}
        | {f"{measure.capitalize()}: {name}": int(n) for measure, of in own.items() for name, n in of.items()}
        for (model, condition), own in counts.items()
        if own
    ]
    caption = (
        f"How many other {axis} each is shown to be ahead of and behind, of those it was tested against. The "
        "tests are exact and paired by task, with Holm's correction over all pairs."
    )
    doubtful = sum(c.won and (c.limited or c.confounded) for c in found)
    said = f"Wins that rest on a token, round or time limit, or are confounded: {doubtful}."
    return Table(caption, standings, notices=[said] * (doubtful > 0))


@table
def condition_tests(results: Results) -> Table:
    return _all_pairs(results, "conditions", "Model")


@table
def model_tests(results: Results) -> Table:
    return _all_pairs(results, "models", "Condition")


def draw_gaps(ax: Axes, found: Sequence[Comparison], names: Sequence[CellName], less: str) -> Legend:
    """A row for each comparison, whose marker tells its verdict."""
    beside = [f"{100 * c.gap:+z.1f}" if c.interval else "invalid" for c in found]
    ys, _ = rows(ax, names, beside)
    strong, plain = next(looks())["color"], mpl.rcParams["text.color"]
    kinds = defaultdict(list)
    for y, c in zip(ys, found, strict=True):
        if c.interval:
            kinds[*_kind(c), c.won].append((y, 100 * c.gap, 100 * c.interval[0], 100 * c.interval[1]))
    entries: dict[str, Artist] = {}
    for (words, marker, won), members in kinds.items():
        heights, gaps, lows, highs = zip(*members, strict=True)
        ink = strong if won else plain
        ax.hlines(heights, lows, highs, color=ink)
        look: dict[str, Any] = {"color": ink, "mfc": ink if won else ax.get_facecolor(), "marker": marker}
        (entries[words],) = ax.plot(gaps, heights, linestyle="", **look)
    ax.axvline(0, color=plain, linewidth=0.5, zorder=1)
    ax.grid(axis="x")
    ax.set_xlabel(label(f"{found[0].measure.capitalize()}{less} (points, 95% interval)"))
    return entries


def _heading(c: Comparison) -> str:
    shared, _, second = c.names
    return f"{shared}, against {second}" if shared in c.cells[0] else f"against {second}"


def _kind(c: Comparison) -> tuple[str, str]:
    if c.significant and not c.won:
        return "rests on errors or ungraded trials", "s"
    if c.limited:
        return "ahead only under these limits", "s"
    if c.won:
        return ("significant", "o") if c.clear_of_zero else ("significant, on these tasks only", "D")
    return ("not significant after Holm's correction", "D") if c.clear_of_zero else ("not significant", "o")


@figure("Differences on the same tasks. Each interval stands by itself.", compared.differences)
def differences_figure(
    results: Results, ax: Axes, baseline: str | None = None, comparisons: Sequence[Sequence[str]] = ()
) -> Legend:
    """`baseline` and `comparisons` are as for the table."""
    found = compared.differences(results, baseline, comparisons)
    names = [(_heading(c), c.names[1]) for c in found]
    return draw_gaps(ax, found, names, ", difference")


def gap_text(c: Comparison) -> str:
    low, high = (100 * limit for limit in c.interval or (-1, 1))
    tasks = f"{c.tasks} task{'s' * (c.tasks > 1)}"
    gap = f"{100 * c.gap:z.1f} points [{low:z.1f}, {high:z.1f}]"
    name = "Holm's p" if c.tests > 1 else "p"
    return f"{gap} on {tasks} ({p_text(c.p_holm or 0, name)})"


def reservations(c: Comparison, behind: str) -> str:
    case = _EXPLAINED.get((c.clear_of_zero, c.significant))
    return (
        (f" The gap is {case[1]}." if case else "")
        + f" It is {_UNDECIDED}." * (c.significant and not c.won)
        + f" That rests on trials in which {behind} met a token, round or time limit." * c.limited
        + " The two were also shown other code." * c.confounded
    )


def _sentence(c: Comparison) -> str:
    c = c.flipped() if c.gap < 0 else c
    shared, ahead, behind = c.names
    verb, rest = ("resolve", " a task") if c.measure == "resolved" else ("land", " a patch")
    if c.won:
        claim = f"{verb}s{rest} more often than {behind}, by"
    else:
        claim = f"is not shown to {verb}{rest} more or less often than {behind}: the gap is"
    lead = "For" if c.cells[0][0] == c.cells[1][0] else "Under"
    return f"{lead} {shared}, {ahead} {claim} {gap_text(c)}.{reservations(c, behind)}"


def conclusions(found: Sequence[Comparison], what: str) -> list[str]:
    """What one family of tests supports. `what` are conditions, models or cells."""
    valid, sentences = [c for c in found if c.p is not None], []
    if invalid := len(found) - len(valid):
        sentences.append(f"{invalid} of {len(found)} comparisons of {what} are invalid and not tested.")
    if not valid:
        return sentences
    ranked = sorted(valid, key=lambda c: (c.measure != "resolved", -abs(c.gap)))
    won = [c for c in ranked if c.won]
    if not won:
        sentences.append(f"The data support no winner between {what}; that does not show them to be equal.")
    elif won[0].measure != ranked[0].measure:
        sentences.append(f"The data support no winner between {what} in the tasks that they resolve.")
    if valid[2:] and (unsure := sum(c.significant and not c.won for c in valid)):
        sentences.append(f"In {unsure} of the {len(valid)} comparisons, a gap is {_UNDECIDED}.")
    if len(won) > MOST_SENTENCES:
        sentences.append(f"{len(won)} of {len(valid)} comparisons of {what} have a winner, among them these.")
    sentences += map(_sentence, valid if len(valid) <= 2 else won[:MOST_SENTENCES])
    widest = max(valid, key=lambda c: (c.tasks, c.must_differ))
    among = f"With Holm's correction over {len(valid)} tests, i" if valid[1:] else "I"
    rule = f"{among}t takes {widest.must_differ} tasks that all go one way"
    if widest.smallest_gap is None:
        return [*sentences, f"{rule}, so no gap between {what} could be shown on {widest.tasks}."]
    least = f"the smallest gap between {what} that {widest.tasks} tasks could show"
    return [*sentences, f"{rule}, so {least} is {100 * widest.smallest_gap:.3g} points."]


def sentences(results: Results) -> list[str]:
    if results.plan is not None:
        return conclusions(compared.differences(results), "the planned pairs")
    return [sentence for axis in AXES for sentence in conclusions(compare(results, axis), axis)]
