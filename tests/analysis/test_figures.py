import io
from itertools import combinations

import matplotlib as mpl
import pandas as pd
import pytest
from analysis.study_frames import FRAMES, full
from analysis.study_records import trials, write
from matplotlib import pyplot
from matplotlib.figure import Figure

import hunklab
from hunklab import HunklabError, figures
from hunklab.analysis.report.figure import STYLE
from hunklab.analysis.study import Results
from hunklab.reasons import Reason

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a missing glyph, or a layout given up


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    return full(tmp_path_factory.mktemp("study"), ["a", "b"], tasks=3)


def texts(figure):
    found = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for ax in figure.axes:
        found += [*ax.texts, *(ax.get_legend().texts if ax.get_legend() else ())]
        for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
            low, high = sorted(axis.get_view_interval())
            found += [axis.label, *(t.label1 for t in axis.get_major_ticks() if low <= t.get_loc() <= high)]
    return [text for text in found if text.get_text() and text.get_visible()]


def bars(ax):
    return [patch for patch in ax.patches if patch.get_linewidth()]


def assert_legible(figure, name):
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent().padded(-1.5)) for text in texts(figure)]
    for words, box in boxes:
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), (name, words)
    for (one, first), (other, second) in combinations(boxes, 2):
        assert not first.overlaps(second), (name, one, other)
    assert all(text.get_fontsize() >= 6 for text in texts(figure)), name


@pytest.mark.parametrize("study", FRAMES)
def test_no_text_overlaps_or_is_cut_off(tmp_path, study):
    results = Results(FRAMES[study](tmp_path / "study"))
    for name in figures.__all__:
        drawing = getattr(figures, name).drawing
        if drawing.applies_to(results) or name == "blame":
            for width in ["page", "column"][: 1 + drawing.column]:
                with mpl.rc_context(STYLE):
                    assert_legible(drawing.laid_out(results, width), (name, width))


def test_a_figure_draws_on_its_ax_alone_in_the_users_style(frame):
    again = pd.read_parquet(io.BytesIO(frame.to_parquet()))
    with mpl.rc_context({"font.size": 9, "font.family": "DejaVu Serif"}):
        before = dict(mpl.rcParams)
        for name in figures.__all__:
            figure = Figure((11, 5), layout="constrained")
            ax, other = figure.subplots(1, 2)
            assert getattr(figures, name)(again, ax) is ax and not ax.get_title()
            assert figure.axes == [ax, other] and not (other.has_data() or figure.texts or figure.legends)
            assert tuple(figure.get_size_inches()) == (11, 5) and not pyplot.get_fignums()
            assert {text.get_fontname() for text in texts(figure)} == {"DejaVu Serif"}
            assert any("gold (oracle)." in " ".join(text.get_text().split()) for text in ax.texts), name
            assert_legible(figure, name)
        assert dict(mpl.rcParams) == before


def test_axes_with_no_layout_engine_still_show_their_labels_and_notices(frame):
    for draw in (figures.blame, figures.rates, figures.curve_cost):
        assert_legible(draw(frame, Figure().subplots()).figure, draw.__name__)


def test_a_figure_of_its_own_keeps_what_the_user_has_set(frame):
    ax = figures.blame(frame)
    ax.figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert ax.figure.get_figwidth() == 5.5
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    own = {"font.size": 12, "figure.figsize": (7, 6), "axes.prop_cycle": mpl.cycler(color=["red", "blue"])}
    with mpl.rc_context(own):
        ax = figures.latency(frame)
    assert tuple(ax.figure.get_size_inches()) == (7, 6) and ax.xaxis.label.get_fontsize() == 12
    assert {line.get_color() for line in ax.lines} == {"red", "blue"}
    bare = figures.rates(frame, width=3, height=4, legend=False, notices=False).figure
    assert tuple(bare.get_size_inches()) == (3, 4) and not (bare.legends or bare.texts)


def test_the_main_figure_has_a_row_for_each_cell_in_the_users_order(tmp_path):
    rows = trials(["resolved", "timeout", "timeout", "no_change"], condition="x") + trials(["resolved"] * 4)
    frame = hunklab.load(write(tmp_path, rows))
    ax = figures.blame(frame.assign(condition=pd.Categorical(frame.condition, ["c", "x"])))
    assert [text.get_text() for text in ax.get_yticklabels()] == ["c", "x"]
    assert [text.get_text() for text in ax.figure.legends[0].texts] == [
        "resolved",
        "lost: model",
        "lost: server",
    ]
    assert [tuple(patch.get_path().get_extents().intervalx) for patch in bars(ax)] == [
        (0, 100),
        (25, 50),
        (50, 100),
    ]


def test_rare_reasons_stand_together_and_no_two_hatches_are_alike(tmp_path):
    ax = figures.reasons(hunklab.load(write(tmp_path, trials(["resolved", *Reason]))))
    hatches = [patch.get_hatch() for patch in bars(ax)[1:]]
    assert len(set(hatches)) == len(hatches) == len(ax.figure.legends[0].texts) - 1
    assert "model: other" in [text.get_text() for text in ax.figure.legends[0].texts]
    assert sum(patch.get_path().get_extents().width for patch in bars(ax)) == pytest.approx(100)


def test_names_stay_text(frame):
    odd = frame.replace({"model": {"a": r"_$\nosuch$", "b": "通义\n"}})
    for draw in (figures.blame, figures.latency):
        figure = draw(odd).figure
        figure.draw_without_rendering()
        words = " ".join(text.get_text() for text in texts(figure))
        assert r"_\$\nosuch\$" in words and "<U+901A>" in words


def test_panels_are_for_a_figure_of_its_own(frame):
    assert [ax.get_title("left") for ax in figures.curve_retries(frame)] == ["a", "b"]
    assert figures.curve_retries(frame, model="b").has_data()
    for call in (lambda: figures.factors(frame, factor="cap"), lambda: figures.curve_cost(frame, model="z")):
        with pytest.raises(HunklabError, match="Choose one of"):
            call()


def test_a_style_with_white_spines_hides_no_line(frame):
    with mpl.style.context("ggplot"):
        for draw in (figures.differences, figures.power, figures.cost):
            ax = draw(frame, Figure().subplots())
            lines = [*ax.lines, *ax.get_legend().legend_handles]
            assert not any(mpl.colors.same_color(line.get_color(), "white") for line in lines)


@pytest.mark.parametrize("layout", ["constrained", None])
def test_notices_stay_within_a_narrow_figure_whose_rows_have_numbers_beside_them(tmp_path, layout):
    rows = trials(["resolved"] * 120) + trials(["not_fixed"] * 100, condition="search-replace")
    frame = hunklab.load(write(tmp_path, rows)).assign(notice="A pilot, so no more than a hint. " * 4)
    for draw in (figures.blame, figures.tasks, figures.differences):
        assert_legible(draw(frame, Figure((4, 4), layout=layout).subplots()).figure, draw.__name__)
