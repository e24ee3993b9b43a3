"""The report as a visitor meets it: in a browser, on a phone, on a desk and on paper."""

import base64
import csv
import os
import re
import shutil
import zlib
from importlib.metadata import version

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from hypercube_bench.benchmark import report
from record_helpers import named, store, store_h_star, store_race

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "<img src=x onerror=alert(1)> $\\oops{$"
# More rows than a screen or a sheet of paper holds.
MORE_TASKS = [f"c{order}" for order in range(6, 23)]
PHONE, DESK, A4_INSIDE_MARGINS = 390, 1280, 703


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    for task, h_star, steps in [("add:5", 3.5, 1200), ("cube1:5", 12, 90), (named(MARKUP), None, None)]:
        for seed in (0, 1):
            store(runs, "hypercube", (0, 0.5 + seed / 4, 1), task, seed, steps=steps)
            store(runs, "transformer", (0, 0, 0.5), task, seed, steps=300, max_steps=5000)
        if h_star:
            store_h_star(runs, task, h_star)
    for task in MORE_TASKS:
        for model in ("closure", "lookup", "l2"):
            store(runs, model, (None, 1, None), task, solved=True)
    store_race(race := tmp_path_factory.mktemp("race"), [step / 40 for step in range(2, 32)])
    return report(runs, race, out=tmp_path_factory.mktemp("report"))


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


def shown(browser, file, width=DESK, media="screen"):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width == PHONE}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get(file.as_uri())
    return browser


@pytest.fixture
def page(browser, written):
    return shown(browser, written.page)


def sheet(page, title, which="", section="Runs of no sweep"):
    heading = f"h3[starts-with(., '{title}') and contains(., '{which}')]"
    return page.find_element(By.XPATH, f"//section[h2='{section}']//div[{heading}]")


def rows(within):
    """The rows that can be seen, each cell with its small print."""
    script = """return [...arguments[0].querySelectorAll('tr')].filter(row => row.checkVisibility())
        .map(row => [...row.cells].map(cell => cell.textContent))"""
    heading, *body = within.parent.execute_script(script, within)
    return [dict(zip(heading, cells, strict=True)) for cells in body]


def every(page, selector, expression):
    return page.execute_script(f"return [...document.querySelectorAll('{selector}')].map(x => {expression})")


def sorted_column(within, heading):
    within.find_element(By.XPATH, f".//th/button[.='{heading}']").click()
    return [row[heading] for row in rows(within)]


def test_the_page_stands_alone_and_keeps_names_as_text(browser, written, tmp_path):
    """Opened away from its figures, as when it is sent by mail."""
    browser.get_log("browser")
    page = shown(browser, shutil.copyfile(written.page, tmp_path / "alone.html"))
    assert every(page, "img", "x.naturalWidth > 500") == [True] * len(written.figures) == [True] * 3
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.get_log("browser") == []
    assert MARKUP in [row["Task"] for row in rows(sheet(page, "Scores by task"))]
    assert written.page.stat().st_size < 350_000


def test_without_its_script_it_has_every_row_and_no_dead_control(page, written):
    with_script = every(page, "tr", "x.textContent")
    page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page.get(written.page.as_uri())
    finally:
        page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert (every(page, "tr", "x.textContent"), every(page, "button, select", "1")) == (with_script, [])


def test_one_accuracy_can_be_looked_up_with_its_seeds_and_recipe(page):
    found = {(row["Task"], row["Model"]): row for row in rows(sheet(page, "Accuracy at each fraction"))}
    row = found["add:5", "hypercube benchmark's fast recipe"]
    assert (row["0.4"], row["Seeds"]) == ("0.625 0.500–0.750", "2")
    assert ("add:5", "transformer Power et al.'s recipe, 5% of published budget") in found


def test_the_opening_says_what_was_found_and_each_term_is_beside_its_table(page):
    opening = page.find_element(By.TAG_NAME, "header").text
    assert "hypercube (benchmark's fast recipe) leads with a mean area of 0.646, on 2 seeds." in opening
    assert "two-layer decoder" in opening and "2 for hypercube (benchmark's fast recipe)" in opening
    assert "cube1:5 a³ + ab (mod 5)" in page.find_element(By.TAG_NAME, "main").text
    notes = sheet(page, "Scores by task").find_element(By.CLASS_NAME, "notes").text
    assert [term in notes for term in ("Area:", "H*:", "never, if", "Seconds", "closure")] == [True] * 3 + [False] * 2
    for text in every(page, ".sheet", "x.textContent"):
        assert ("closure" in text) == ("rules of closure were designed with this suite in view" in text)


def test_each_table_and_figure_links_to_its_files_and_names_its_command(page, written):
    for selector, suffixes in ((".sheet", [".tex", ".csv"]), ("figure", [".pdf", ".png"])):
        for links in every(page, selector, "[...x.querySelectorAll(`a`)].map(a => a.getAttribute(`href`))"):
            files = [written.page.parent / link for link in links]
            assert [file.suffix for file in files if file.stat().st_size] == suffixes
        assert all(text.startswith("hypercube report runs") for text in every(page, f"{selector} code", "x.innerText"))
    by_task = sheet(page, "Scores by task")
    tex, table = (written.page.parent / a.get_dom_attribute("href") for a in by_task.find_elements(By.TAG_NAME, "a"))
    assert [row["Area"] for row in csv.DictReader(table.open())] == [row["Area"] for row in rows(by_task)]
    assert r"\textbackslash{}oops" in tex.read_text() and r"\label{tab:" in tex.read_text()
    assert re.search(r"(?s)\\caption{Scores by task \([^}]*; protocol 2\)}.*H{\*}:.*\\end{table}", tex.read_text())
    citation = page.find_element(By.TAG_NAME, "pre").text
    assert citation.startswith("@software{") and f"version = {{{version('hypercube-bench')}}}" in citation


def test_a_sweep_whose_entries_have_their_own_fractions_compares_speed(page):
    section = page.find_element(By.XPATH, "//section[h2='race']")
    assert not re.search("missing|Rank|Area", section.get_property("textContent"))
    assert len(rows(sheet(page, "Time to 99%", section="race"))) == 32
    assert "From the sweep race" in section.find_element(By.TAG_NAME, "figure").text


def test_columns_sort_by_value_with_gaps_last(page):
    times, by_task = sheet(page, "Time to 99%"), sheet(page, "Scores by task")
    assert sorted_column(times, "Steps") == ["90", "300", "300", "300", "1,200", "∞"]
    assert sorted_column(times, "Steps") == ["∞", "1,200", "300", "300", "300", "90"]
    assert sorted_column(by_task, "H*")[::2] == ["≤ 3.500", "≤ 12.000", "–"]
    assert sorted_column(by_task, "H*")[::2] == ["≤ 12.000", "≤ 3.500", "–"]
    assert sorted_column(by_task, "Task")[::2] == [MARKUP, "add:5", "cube1:5"]


def test_on_a_desk_no_row_or_column_is_hidden_and_rows_can_be_filtered(page):
    assert not any(every(page, "html, .wide", "x.scrollWidth > x.clientWidth"))
    assert not any(every(page, ".wide", "x.scrollHeight > x.clientHeight"))
    long = sheet(page, "Scores by task", "test labels")
    assert len(sorted_column(long, "Task")) == 3 * len(MORE_TASKS)
    task, model = map(Select, long.find_elements(By.TAG_NAME, "select"))
    task.select_by_visible_text("c7")
    assert [row["Task"] for row in rows(long)] == ["c7"] * 3
    model.select_by_visible_text("lookup †")
    assert [row["Model"] for row in rows(long)] == ["lookup † benchmark's own"]
    task.select_by_visible_text("all")
    assert len(rows(long)) == len(MORE_TASKS)


def test_a_task_named_mean_can_be_chosen_and_the_row_of_means_cannot(browser, tmp_path):
    def choices():
        page = shown(browser, report(tmp_path / "runs", out=tmp_path / "report").page)
        return every(page, "[id*=area-by-task] option", "x.text")

    for task in MORE_TASKS[:10]:
        for model in ("l2", "mlp"):
            store(tmp_path / "runs", model, (0, 1, 1), task)
    assert choices() == ["all", *MORE_TASKS[:10]]
    for model in ("l2", "mlp"):
        store(tmp_path / "runs", model, (0, 1, 1), named("Mean"))
    assert choices() == ["all", *MORE_TASKS[:10], "Mean"]


def test_on_a_phone_names_stay_empty_columns_go_and_figures_fit(browser, written):
    page = shown(browser, written.page, PHONE)
    assert page.execute_script("return document.documentElement.scrollWidth") == PHONE
    assert max(every(page, ".wide", "(x.scrollLeft = 9999, x.scrollLeft)")) > 300
    for cells in every(page, "tr", "[...x.querySelectorAll(`.task, .model`)].map(y => y.getBoundingClientRect())"):
        edges = [round(cell[side]) for cell in cells for side in ("left", "right")]
        assert edges == sorted(edges) and edges[0] >= 0 and edges[-1] < 0.6 * PHONE
    assert max(every(page, "tr > :last-child, img", "x.getBoundingClientRect().right")) <= PHONE
    # Drawn for this width, so that their text is not shrunk past reading.
    assert max(every(page, "img", "x.naturalWidth / x.width")) < 2
    assert list(rows(sheet(page, "Scores by task", "test labels"))[0]) == [
        "Task",
        "Model",
        "Area",
        "Seeds",
        "99% from",
    ]


def test_on_a_phone_a_number_in_a_name_stays_on_one_line(browser, tmp_path):
    for steps in (8520, 41100):
        store(tmp_path, "grokfast", (0, 0, 1), max_steps=steps)
    page = shown(browser, report(tmp_path, out=tmp_path / "report").page, PHONE)
    script = """const text = [...arguments[0].childNodes].find(node => node.textContent.includes('41100'));
        const range = new Range(), start = text.data.indexOf('41100');
        range.setStart(text, start), range.setEnd(text, start + 5);
        return range.getClientRects().length"""
    assert page.execute_script(script, page.find_element(By.XPATH, "//td[contains(., '=41100')]")) == 1


def test_on_paper_every_column_fits_and_every_sheet_has_headings(browser, written):
    page = shown(browser, written.page, A4_INSIDE_MARGINS, "print")
    assert max(every(page, "table, img", "x.getBoundingClientRect().right")) <= A4_INSIDE_MARGINS
    headings = sheet(page, "Steps to 99%", section="race").find_elements(By.CSS_SELECTOR, "th:not(.text)")
    assert len({heading.text for heading in headings} - {"Seeds"}) == 30
    # A PDF's text is glyph numbers, but its colours can be read.
    page.execute_script("document.querySelector('style').append('th {color: red} td {color: blue}')")
    pdf = base64.b64decode(page.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})["data"])
    streams = re.findall(rb"FlateDecode\s*/Length \d+>> stream\n(.*?)\nendstream", pdf, re.DOTALL)
    inks = [re.findall(rb"(1 0 0|0 0 1) rg", zlib.decompress(stream)) for stream in streams]
    first_inks = [used[0] for used in inks if used]
    assert len(first_inks) > 5 and set(first_inks) == {b"1 0 0"}
