"""The page in Chromium."""

import io
import re
import shutil

from matplotlib.image import imread

from tests.reporting.helpers import MARKUP_LABELS


def open_expanded(page, path):
    page.goto(f"file://{path}")
    page.click("#toggle-all")


def test_page_is_self_contained_and_escapes_labels(report, page, tmp_path):
    path, urls = shutil.copy(report / "index.html", tmp_path), []
    page.on("request", lambda request: urls.append(request.url))
    open_expanded(page, path)
    assert [url for url in urls if not url.startswith("data:")] == [f"file://{path}"]
    assert page.locator("script").count() == 1  # page.js
    assert all(label in page.inner_text("body") for label in MARKUP_LABELS)
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == len(list(report.glob("figures/*.svg")))
    assert min(widths) > 0


def test_every_figure_and_table_has_working_links(report, page):
    open_expanded(page, report / "index.html")
    for link in page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))"):
        assert page.locator(link).count() if link.startswith("#") else (report / link).is_file()
    for selector, suffix in (("figure", "pdf"), (".table", "csv"), (".table", "tex")):
        linked = page.locator(f"{selector}:has(a[href$='.{suffix}'])")
        assert linked.count() == page.locator(selector).count() > 0


def test_overview_fits_one_screen_and_one_printed_page(report, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"file://{report}/index.html")
    assert page.locator("img:visible").count() == 1
    assert page.locator("table:visible").count() == 0
    assert page.locator("#top").bounding_box()["height"] < 800
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1


def test_anchor_opens_its_question_and_history_restores_the_open_ones(report, page):
    def get_open_ids():
        return page.eval_on_selector_all("details[open]", "items => items.map(item => item.id)")

    page.goto(f"file://{report}/index.html#q-balance-iris")
    assert get_open_ids() == ["q-balance-iris"]
    page.click("#q-reproduce summary")
    page.wait_for_function("history.state?.length == 2")
    page.reload()
    assert get_open_ids() == ["q-balance-iris", "q-reproduce"]
    page.click("#histogram-iris a[href$='.svg']")
    page.go_back()
    assert get_open_ids() == ["q-balance-iris", "q-reproduce"]


def test_page_is_legible_on_a_phone_in_dark_mode(report, page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.emulate_media(color_scheme="dark")
    open_expanded(page, report / "index.html")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    verdict = page.locator("#table-verdicts-iris .verdict").first
    verdict.scroll_into_view_if_needed()
    assert page.evaluate("document.querySelector('#table-verdicts-iris .scroll').scrollLeft") == 0
    assert verdict.bounding_box()["x"] + verdict.bounding_box()["width"] < 390
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.width)")
    assert max(widths) <= 390
    assert page.locator("nav").bounding_box()["y"] == 0
    assert imread(io.BytesIO(page.locator("#answer img").screenshot()))[..., :3].mean() < 0.2
