"""The page of a study with four tasks, in a real browser."""

from contextlib import chdir

import pytest
from PIL import Image
from selenium.webdriver.support.ui import Select, WebDriverWait

from pipeline import paths
from pipeline.reporting.figures import STYLE, draw_figure
from pipeline.reporting.gallery import make_gallery
from pipeline.reporting.page import render_page
from pipeline.storage.schemas import CLIP_KEY, CLIPS
from tests.browser import all_cards, choose, chromium, find, find_all, open_page

WIDTHS = pytest.mark.parametrize("width", [1280, 390])


@pytest.fixture(scope="module")
def page(report, tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    clips = CLIPS.completed(report.accounts["clips"][CLIP_KEY])
    with chdir(root):
        gallery = make_gallery(report.saved_first, clips, 2, "max_difference")
        paths.PAGE_FILE.write_text(render_page(report, gallery))
        for table in report.tables:
            if table.is_figure:
                draw_figure(table, paths.FIGURES_DIR / f"{table.name}.png")
    return root / paths.PAGE_FILE


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver
        assert driver.get_log("browser") == []


def box(browser, element):
    """Its place in the window."""
    return browser.execute_script("return arguments[0].getBoundingClientRect()", element)


def press(browser, element):
    """The driver would scroll it to the very top, which is under the navigation."""
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def chosen(browser):
    names = ("task", "method", "action", "adverb", "verdict")
    return [find(browser, f"[name={name}]").get_property("value") for name in names]


@WIDTHS
def test_the_first_screen_has_the_saved_model_and_every_task(report, page, browser, width):
    open_page(browser, page, width)
    score = report.saved_task.ranking("100%")["manner_probe"]["score"]
    assert (
        f"Manner probe. Its cross-validated accuracy is {score:.1f}%" in find(browser, ".lead").text
    )
    lines = find_all(browser, ".headlines tbody tr")
    assert [find(line, "a").text for line in lines] == ["folded", "seen", "domains", "actions"]
    assert "A tie between" in lines[0].text
    guide = find(browser, "#summary .note")
    assert guide.text.startswith("Accuracy is the percentage")
    assert box(browser, lines[-1])["bottom"] < box(browser, guide)["bottom"] <= 800


@pytest.mark.parametrize(("width", "height"), [(1280, 6000), (390, 7000)])
def test_the_page_is_short_and_its_navigation_stays_in_view(page, browser, width, height):
    open_page(browser, page, width)
    assert browser.execute_script("return document.documentElement.scrollHeight") < height
    for link in reversed(find_all(browser, "nav a")):
        link.click()
        header = box(browser, find(browser, "header"))
        heading = box(browser, find(browser, f"{link.get_property('hash')} h2"))
        assert header["top"] == 0
        assert header["bottom"] < 50
        assert header["bottom"] <= heading["top"] < 800
    press(browser, find(browser, ".headlines tr:last-child a"))
    assert "Chance is" in find(browser, "#task-4").text


@WIDTHS
def test_figure_text_is_readable_and_nothing_widens_the_page(report, page, browser, width):
    open_page(browser, page, width)
    browser.execute_script("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    figures = [table for table in report.tables if table.is_figure]
    assert len(figures) == 4
    for table in figures:
        with Image.open(page.parent / f"figures/{table.name}.png") as picture:
            scale = box(browser, find(browser, f"#{table.name} img"))["width"] / picture.width
            pixels_per_point = picture.info["dpi"][0] / 72
        assert STYLE["font.size"] * pixels_per_point * scale >= 11.9


def test_a_wide_table_keeps_its_row_names_and_shows_that_it_has_more(page, browser):
    def signs(panel):
        return [sign.text for sign in find_all(panel, ".more span") if sign.is_displayed()]

    open_page(browser, page, 390)
    panel = find(browser, "#differences_folded")
    press(browser, find(panel, "summary"))
    WebDriverWait(browser, 10).until(lambda _: signs(panel) == ["More to the right →"])
    name, cell = find(panel, "tbody th"), find(panel, "tbody td")
    before = box(browser, name)
    browser.execute_script("arguments[0].scrollLeft = 1e5", find(panel, ".scroll"))
    WebDriverWait(browser, 10).until(lambda _: signs(panel) == ["← More to the left"])
    assert box(browser, cell)["right"] < 0
    assert box(browser, name)["left"] == pytest.approx(before["left"], abs=1)
    assert before["width"] < 390 / 2

    open_page(browser, page, 1280)
    panel = find(browser, "#table3_folded")
    press(browser, find(panel, "summary"))
    assert "Manner probe" in panel.text
    assert signs(panel) == []


def test_the_summary_leads_to_all_of_the_saved_models_mistakes(report, page, browser):
    open_page(browser, page)
    assert chosen(browser) == ["folded", "100%/manner_probe", "", "", ""]
    find(browser, ".lead a").click()
    rows = report.saved_task.test_predictions("100%", "manner_probe")
    wrong = rows.loc[
        rows["predicted"] != rows["adverb"], ["clip_id", "action", "adverb", "predicted"]
    ]
    cards = all_cards(browser)
    shown = [[card[key] for key in ("clip_id", "action", "Label", "Prediction")] for card in cards]
    assert sorted(shown) == sorted(wrong.to_numpy().tolist())
    confidences = [int(card["Confidence"].removesuffix("%")) for card in cards]
    assert confidences == sorted(confidences, reverse=True)
    assert 50 <= confidences[-1] < confidences[0] < 100
    about = find(browser, "#about").text
    assert about.startswith("This is a sample")
    assert f"{len(wrong)} of the {len(wrong)} mistakes" in about


def test_a_methods_worst_adverb_leads_to_its_clips_and_filters_can_be_cleared(
    report, page, browser
):
    open_page(browser, page)
    choose(browser, task="seen", method="20%/supervised")
    everything = all_cards(browser)
    assert "Margin" in everything[0]
    assert "Confidence" not in everything[0]
    rows = report.tasks[0].test_predictions("20%", "supervised")
    is_wrong = (rows["predicted"] != rows["adverb"]).groupby(rows["adverb"])
    worst = is_wrong.mean().idxmax()
    button = find(browser, "#worst button")
    assert button.text == f"{worst}: {is_wrong.sum()[worst]} of {is_wrong.size()[worst]} missed"
    press(browser, button)
    assert {(card["Label"], card["verdict"]) for card in all_cards(browser)} == {(worst, "wrong")}
    assert chosen(browser) == ["seen", "20%/supervised", "", worst, "mistakes"]
    press(browser, find(browser, "#clear"))
    assert chosen(browser) == ["seen", "20%/supervised", "", "", ""]
    assert all_cards(browser) == everything


def test_a_name_in_a_ranking_opens_its_clips_with_an_outside_tables_own_confidence(page, browser):
    open_page(browser, page)
    press(browser, find(browser, ".chart [data-run='100%/vlm']"))
    assert Select(find(browser, "[name=method]")).first_selected_option.text == "vlm (labels: 100%)"
    answers = {(card["verdict"], card.get("Confidence")) for card in all_cards(browser)}
    assert answers == {("right", "77%"), ("wrong", "77%"), ("no answer", None)}
