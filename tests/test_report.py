import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from hypercube_bench.benchmark import analyze, leaderboard, report, train
from hypercube_bench.benchmark.reporting import curves
from hypercube_bench.benchmark.reporting.sections import sections
from hypercube_bench.benchmark.reporting.style import Looks
from record_helpers import named, store, store_h_star

MARKUP = "<img src=x onerror=alert(1)> $\\oops{$"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    for task, h_star, steps in [("add:5", 3.5, 1200), ("cube1:5", 12, 90), (named(MARKUP), None, None)]:
        store(runs, "hypercube", (0, 0.5, 1), task, steps=steps)
        store(runs, "transformer", (0, 0, 0.5), task, steps=300, max_steps=5000)
        if h_star:
            store_h_star(runs, task, h_star)
    return report(runs, out=tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def browser():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        (pytest.fail if os.environ.get("HYPERCUBE_REQUIRE_BROWSER") else pytest.skip)("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    offline = ["disable-background-networking", "disable-component-update", "host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in ["headless", "disable-gpu", *offline, *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def page(browser, written, tmp_path):
    """Opened away from its figures, as when it is sent by mail."""
    browser.get(shutil.copyfile(written.page, tmp_path / "alone.html").as_uri())
    return browser


def sorted_column(page, heading):
    cell = page.find_element(By.XPATH, f"//th[button='{heading}']")
    cell.find_element(By.TAG_NAME, "button").click()
    below = cell.find_elements(By.XPATH, f"ancestor::table//td[{cell.get_property('cellIndex') + 1}]")
    return [found.get_property("textContent") for found in below]


@pytest.mark.xdist_group("browser")
class TestInABrowser:
    def test_the_page_stands_alone_and_keeps_names_as_text(self, page, written):
        assert [path.name.rpartition("0-")[2] for path in written.figures] == ["accuracy.png", "h-star.png"]
        assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in written.figures)
        assert page.execute_script("return [...document.images].map(image => image.naturalWidth > 500)") == [True] * 2
        assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert page.get_log("browser") == []
        assert MARKUP in page.find_element(By.TAG_NAME, "body").text

    def test_columns_sort_by_value_with_gaps_last(self, page):
        assert sorted_column(page, "Steps") == ["90", "300", "300", "300", "1,200", "∞"]
        assert sorted_column(page, "Steps") == ["∞", "1,200", "300", "300", "300", "90"]
        assert sorted_column(page, "H*")[::2] == ["≤ 3.500", "≤ 12.000", "–"]
        assert sorted_column(page, "H*")[::2] == ["≤ 12.000", "≤ 3.500", "–"]
        assert sorted_column(page, "Task")[::2] == [MARKUP, "add:5", "cube1:5"]

    @pytest.mark.parametrize("width", [360, 1366])
    def test_the_page_fits_the_screen(self, page, width):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        assert width - 20 <= page.execute_script("return document.documentElement.scrollWidth") <= width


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


def test_figures_draw_the_leaderboards_numbers_in_each_models_own_colour(tmp_path):
    for task, h_star, accuracy in [("add:5", 3.5, 1), ("cube1:5", 12, 0.25)]:
        store_h_star(tmp_path, task, h_star)
        for seed in (0, 1):
            store(tmp_path, "l2", (0, accuracy * seed, accuracy), task, seed)
    (section,), looks = sections(tmp_path), Looks(["l2", "a-plug-in"])
    (accuracy,), (area,) = curves.accuracy_against_fraction(section, looks), curves.area_against_h_star(section, looks)
    lines = [axes.lines[0] for axes in (*accuracy.figure.axes, area.figure.axes[0])]
    assert [list(line.get_ydata()) for line in lines] == [
        [0, 0.5, 1],
        [0, 0.125, 0.25],
        leaderboard(tmp_path).by_task["area"].tolist(),
    ]
    assert {line.get_color() for line in lines} == {Looks([]).colour("l2")} != {looks.colour("a-plug-in")}


def test_single_runs_are_drawn_from_what_they_stored(tmp_path):
    analyze(train("s3", fraction=0.8, out=tmp_path / "runs").run_dir)
    train("s5", fraction=0.3, width=32, stop_when_solved=True, out=tmp_path / "runs")
    names = [path.stem for path in report(tmp_path / "runs", out=tmp_path / "report").figures]
    assert names == ["runs-s5-speed", "runs-s3-dynamics", "runs-blocks"]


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
