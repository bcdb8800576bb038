"""MLflow's UI in a real browser. SCREENSHOT=docs/images/mlflow.png updates the docs' image."""

import os
import shutil
import signal
from contextlib import contextmanager

import psutil
import pytest

from ted_bench.tracking import histogram_svg
from tests.helpers import StoreFixture, is_alive, run_command, start_command, wait_until

COLUMNS = ("label_accuracy", "chance_label_accuracy", "weight_share/Yes", "prediction_share/Yes")
DUMMIES = {"dataset": "retention", "classifier": "dummy", "weighting": ["none", "balanced"]}


@contextmanager
def run_ui(directory):
    process = start_command("ui", cwd=directory)
    try:
        links = [process.stdout.readline().split()[-1] for _ in ("runs", "report")]
        servers = psutil.Process(process.pid).children(recursive=True)
        yield links
    finally:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    wait_until(lambda: not any(map(is_alive, servers)), 30)


def wait_for_columns(page):
    for name in COLUMNS:
        page.get_by_role("columnheader", name=name, exact=True).first.wait_for()


def test_runs_can_be_compared_after_the_directory_has_moved(page, empty_database, tmp_path):
    (tmp_path / "old").mkdir()
    StoreFixture(shutil.copy(empty_database, tmp_path / "old/mlflow.db")).sweep(**DUMMIES)
    directory = (tmp_path / "old").rename(tmp_path / "new")
    # Beside the file store of an old MLflow, which `mlflow ui` would try to open.
    (directory / "mlruns/0").mkdir()
    (directory / "mlruns/0/meta.yaml").write_text("name: Default\n")
    report_output = run_command("report", "--attach", cwd=directory).stdout
    page.set_default_timeout(30_000)
    with run_ui(directory) as (link, report):
        page.goto(link)
        wait_for_columns(page)
        page.locator(".ag-body-horizontal-scroll-viewport").evaluate("e => e.scrollLeft = 700")
        page.locator(".ag-cell[col-id*=Dataset]", has_text="retention").first.wait_for()
        with page.expect_request(lambda request: '"max_results":500' in (request.post_data or "")):
            page.reload()
        wait_for_columns(page)
        page.get_by_role("link", name="retention dummy").first.click()
        page.get_by_role("tab", name="Artifacts").wait_for()
        page.go_back()
        wait_for_columns(page)

        page.goto(f"{link}&compareRunsMode=CHART")
        bars = page.locator(".js-plotly-plot:has(.bars)")
        bars.nth(2).scroll_into_view_if_needed()  # a chart is drawn once it is visible
        bars.nth(4).wait_for()
        # Chance and measured accuracy, then the shares of rows, weight and predictions.
        maxima = bars.evaluate_all("plots => plots.map(plot => Math.max(...plot.data[0].x))")
        assert maxima[:5] == pytest.approx([0.55, 0.55, 0.34, 0.96, 0.96], abs=0.01)

        # With the UI open.
        StoreFixture(directory / "mlflow.db").sweep(
            dataset="retention", classifier="tree", log_models=True
        )
        page.goto(link.replace("/runs", "/models"))
        page.get_by_role("link", name="retention tree").first.wait_for()

        page.goto(link)
        page.get_by_role("button", name="Group by").click()
        page.get_by_role("menuitemcheckbox", name="cell_name").click()
        page.get_by_text("Group: retention dummy no TED weighting=none").wait_for()
        assert page.get_by_role("link", name="retention dummy").count() == 0  # groups are collapsed
        page.get_by_role("button", name="Group by").get_by_role("button").click()  # clears it
        search = page.get_by_placeholder("metrics.rmse")
        search.fill("params.classifier = 'dummy' and params.ted = 'true'")
        search.press("Enter")
        page.get_by_text("2 matching runs").wait_for()
        wait_for_columns(page)
        page.locator(".ag-header-select-all input:visible").first.check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_text("Comparing 2 Runs").wait_for()
        page.get_by_text(histogram_svg.SVG_FILE).click()
        are_images_loaded = (
            f"[...document.images].filter(i => i.naturalWidth == {histogram_svg.WIDTH}).length >= 2"
        )
        page.wait_for_function(are_images_loaded)
        if "SCREENSHOT" in os.environ:
            page.locator("img[src^='blob:']").first.scroll_into_view_if_needed()
            page.wait_for_timeout(2000)
            page.screenshot(path=os.environ["SCREENSHOT"])

        assert "'report on retention (dummy; 4 runs)'" in report_output
        assert report_output.split("#")[-1].strip() == report.split("#")[-1]
        page.goto(report)
        page.frame_locator("iframe").locator("h1").wait_for()


def test_ui_creates_no_store_and_no_experiment(store, tmp_path):
    assert "no runs" in run_command("ui", cwd=tmp_path, code=2).stderr
    assert list(tmp_path.iterdir()) == []
    store.sweep(dataset="iris", classifier="tree")
    misspelled = store.experiment[:-1]
    process = run_command(
        "ui", "--uri", store.uri, "--experiment", misspelled, cwd=tmp_path, code=2
    )
    assert f"Did you mean {store.experiment!r}?" in process.stderr
    assert store.client.get_experiment_by_name(misspelled) is None
