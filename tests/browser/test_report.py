import pytest

from specrec_dashboard.report.paper_report import write_paper_report

# The x range of each tile that shows an image, by its title.
RANGES = """() => Object.fromEntries(
    [...Bokeh.documents.at(-1).all_models]
        .filter(model => model.type == "Figure")
        .map(figure => [figure.title.text, [figure.x_range.start, figure.x_range.end]]))"""
OVERVIEW = """() => {
    const figure = [...Bokeh.documents.at(-1).all_models]
        .find(model => model.type == "Figure" && model.title.text.startsWith("Drag"))
    const view = Bokeh.index.find_one(figure)
    view.el.scrollIntoView({block: "center"})
    const corner = view.el.getBoundingClientRect()
    return [corner.x + view.frame.bbox.hcenter, corner.y + view.frame.bbox.vcenter]
}"""


def test_report_opens_offline_and_links_tile_ranges(browser, tmp_path):
    report = tmp_path / "report.html"
    write_paper_report(report, seeds=2)
    page, requests, errors = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(report.as_uri())
    page.wait_for_function("Bokeh.documents.length == 4 && Bokeh.documents.every(d => d.is_idle)")

    text = page.inner_text("body")
    for part in (
        "Table 4",
        "Figure 4",
        "aces190 (built in)",
        "synthetic (built in)",
        "1.73 ± 0.69",
    ):
        assert part in text
    x, y = page.evaluate(OVERVIEW)
    before = page.evaluate(RANGES)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 20, y, steps=4)
    page.mouse.up()
    after = page.evaluate(RANGES)
    page.close()

    assert after.pop("Drag or resize the box") == [-0.5, 383.5]
    assert after["HSCNN-R"][0] > before["HSCNN-R"][0] + 20
    assert all(span == pytest.approx(after["Original"]) for span in after.values())
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert errors == []
