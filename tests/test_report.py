import html
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from hypercube_bench.benchmark import analyze, report, train
from hypercube_bench.benchmark.reporting import curves, glossary, speed, style, trends
from hypercube_bench.benchmark.reporting.build import page_without_figures
from hypercube_bench.benchmark.reporting.sections import sections
from hypercube_bench.benchmark.reporting.style import NARROW, WIDTH, Looks
from hypercube_bench.benchmark.scores.recipes import ORIGINS
from hypercube_bench.models.registry import BUILT_IN
from record_helpers import store, store_h_star, store_noises, store_race, store_sizes


def test_folders_are_ranked_together_if_any_entry_covers_them_and_else_apart(tmp_path):
    store(tmp_path / "ours", "hypercube", (0, 1, 1))
    store(tmp_path / "mine", "l2", (0, 0, 1))
    (both,) = sections(tmp_path)
    assert both.board.overall["rank"].tolist() == [1, 2]
    store(tmp_path / "other", "mlp", (0, 0, 0), "add:5")
    store_h_star(tmp_path / "other", "s3", 4)
    apart = {section.name: section.board for section in sections(tmp_path)}
    assert {name: board.overall["rank"].tolist() for name, board in apart.items()} == {
        "mine": [1],
        "other": [1],
        "ours": [1],
    }
    assert apart["mine"].by_task["h_star"].tolist() == [4]


def drawn(paint, folder, width=WIDTH):
    (section,) = sections(folder)
    (drawing,) = paint(section, Looks([], width))
    return drawing


def two_tasks(folder, seeds):
    for task, h_star, accuracy in [("add:5", 3, 1), ("cube1:5", 12, 0.25)]:
        store_h_star(folder, task, h_star, is_latin=h_star == 3)
        for seed in seeds:
            store(folder, "l2", (0, accuracy * seed, accuracy), task, seed)
    return folder


def test_figures_draw_the_leaderboards_numbers_in_each_models_own_colour(tmp_path):
    two_tasks(tmp_path, seeds=(0, 1))
    accuracy, area = drawn(curves.accuracy_against_fraction, tmp_path), drawn(curves.area_against_h_star, tmp_path)
    lines = [axes.lines[0] for axes in accuracy.figure.axes]
    assert [list(line.get_ydata()) for line in lines] == [[0, 0.5, 1], [0, 0.125, 0.25]]
    (axes,) = area.figure.axes
    bound, certified = axes.lines
    assert [*certified.get_xydata()[0], *bound.get_xydata()[0]] == pytest.approx([7 / 12, 0, 7 / 48, 1])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["add:5  = 3.000", "cube1:5  ≤ 12.000"]
    assert (certified.get_markerfacecolor(), bound.get_markerfacecolor()) == (certified.get_color(), "white")
    assert {line.get_color() for line in (*lines, *axes.lines)} == {Looks([]).colour("l2")}


def test_every_built_in_model_has_its_own_look_and_is_explained():
    models = pd.Series([*BUILT_IN, "a-plug-in", "another"])
    looks = Looks(models).of_lines(models).values()
    assert len({look["color"] for look in looks}) == len({look["marker"] for look in looks}) == len(models)
    assert set(BUILT_IN) == set(style.BUILT_IN) == set(glossary.MODELS) == set(ORIGINS)


def test_a_caption_promises_ranges_only_where_there_are_seeds(tmp_path):
    for seeds, has_ranges in (((0,), False), ((1,), True)):
        two_tasks(tmp_path / str(seeds), seeds)
        for paint, word in ((curves.accuracy_against_fraction, "bands"), (curves.area_against_h_star, "Bars")):
            assert (word in drawn(paint, tmp_path).caption) == has_ranges


def test_a_race_draws_every_entry_and_marks_its_misses(tmp_path):
    drawing = drawn(speed.steps_and_seconds, store_race(tmp_path, [0.3, 0.5]), NARROW)
    missed, steps, _ = drawing.figure.axes
    assert [list(line.get_xdata()) for line in missed.lines] == [[0.3]]
    assert [list(np.nan_to_num(line.get_ydata())) for line in steps.lines] == [[2, 2], [50], [0]]
    drawing.figure.draw_without_rendering()
    box = drawing.figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= drawing.figure.bbox.x1


def test_noise_and_scaling_are_drawn_and_told_whenever_the_records_allow(tmp_path):
    noisy, grown = store_noises(tmp_path / "noisy"), store_sizes(tmp_path / "grown")
    first = drawn(trends.accuracy_against_noise, noisy).figure.axes[0].lines[0]
    assert first.get_xydata().ravel().tolist() == pytest.approx([0, 0.95, 0.1, 0.75, 0.2, 0.55])
    (axes,) = drawn(trends.threshold_against_size, grown).figure.axes
    closure, hypercube, _, floor, _ = (line.get_xydata() for line in axes.lines)
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert (closure[-1].tolist(), hypercube[0].tolist()) == ([97, 2 * 97], [9, 27])
    assert floor[-1] == pytest.approx([97, 97 * np.log(97)])
    text = page_without_figures(sections(noisy, grown))
    assert "At noise 0.2, hypercube (benchmark&#39;s fast recipe) has a mean accuracy of 0.550" in text
    assert "1.50 for hypercube (benchmark&#39;s fast recipe)" in text
    # The other noises' accuracies are all in the tables that compare them.
    assert (text.count("<h3>Overall"), text.count("<h3>Accuracy at each fraction")) == (4, 1)


def test_the_page_gives_a_command_that_makes_it_again(cli, tmp_path):
    store(tmp_path / "my runs", "l2", (None, 1, None), "add:5", steps=3)
    view = {"fraction": 0.4, "tasks": "add:5", "names": {"l2": "L2's"}}
    text = report(tmp_path / "my runs", out="first", **view).page.read_text()
    command = html.unescape(re.search("<code>hypercube (.*?)</code>", text)[1])
    assert (cli(*shlex.split(command))[0], (tmp_path / "report" / "report.html").read_text()) == (0, text)
    assert str(tmp_path) not in text


def test_single_runs_are_drawn_from_what_they_stored(tmp_path):
    analyze(train("s3", fraction=0.8, out=tmp_path / "runs").run_dir)
    train("s5", fraction=0.3, width=32, stop_when_solved=True, out=tmp_path / "runs")
    names = [path.stem for path in report(tmp_path / "runs", out=tmp_path / "report").figures]
    assert names == ["runs-s3-dynamics", "runs-blocks", "runs_stopped_on_the_test_labels-s5-speed"]


def test_a_folder_with_only_h_star_or_only_failures_gets_a_page(tmp_path):
    store_h_star(tmp_path / "searched", "s3", 3.25)
    store(tmp_path / "failed", "l2", ["diverged"] * 3, "add:5")
    for folders, texts in [
        (["searched"], ["3.250"]),
        (["failed"], ["3 failed"]),
        (["searched", "failed"], ["3.250", "3 failed"]),
    ]:
        written = report(*(tmp_path / name for name in folders), out=tmp_path / "report")
        assert [text in written.page.read_text() for text in texts] == [True] * len(texts)
