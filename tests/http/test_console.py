"""The console's jobs, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from livefactors import Recommender
from tests.support.learning import LiveModel, events
from tests.support.served import Served
from tests.support.streams import Model, Watched

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

USER = "scifi-fan-1"
MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """It must raise no error, and ask nothing of any other server."""
    page, errors, hosts = browser.new_page(viewport={"width": 1280, "height": 900}), [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert (errors, len(hosts)) == ([], 1)


def expect_list(page, python, best, column="#list"):
    titles = [(python.item(item) or {}).get("title", item) for item, _ in best]
    assert titles
    expect(page.locator(f"{column} li a")).to_have_text(titles)


@pytest.mark.parametrize("width", [1280, 360])
def test_find_filter_compare_and_follow_an_item(
    page, served, python, redis_url, example_model, width
):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(served.url)
    expect(page.locator("#counts")).to_contain_text("Events learned20,002Lag0")
    expect(page.locator("#health")).to_have_text("No worker")
    expect(page.get_by_role("img", name="by events learned")).to_have_count(2)

    page.get_by_role("searchbox").fill(USER)
    page.get_by_role("link", name=f"user {USER}", exact=True).click()
    expect_list(page, python, best := python.recommend(USER))
    expect(page.locator("#subject li")).to_have_count(len(python.history(USER)))
    reason = python.explain(USER, best[0].item)[0]
    words = (
        reason.text.replace(reason.item, python.item(reason.item)["title"])
        if reason.item
        else reason.text
    )
    expect(page.locator("#list li").first).to_contain_text(words)

    filters = ("genre", "any", "drama"), ("genre", "not", "comedy"), ("price", "lt", "30")
    for field, operator, value in filters:
        page.get_by_label("Filter field").fill(field)
        page.get_by_label("Filter operator").select_option(operator)
        page.get_by_label("Filter value").fill(value)
        page.get_by_role("button", name="Add filter").click()
    expect_list(page, python, python.recommend(USER, where={"genre": "drama", "price": {"lt": 30}}))
    for _ in filters:
        page.get_by_role("button", name="Remove the filter").first.click()

    page.get_by_label("Compare with").select_option(example_model)
    with Recommender(redis_url, example_model) as other:
        expect_list(page, other, other.recommend(USER), "#other-list")
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.get_by_role("searchbox").fill("SCIFI story 3")
    page.get_by_role("link", name="item Scifi story 3", exact=True).click()
    expect_list(page, python, python.similar("scifi-3"))
    expect(page.get_by_role("link", name="https://shop.example/scifi-3")).to_be_visible()


def test_a_model_with_no_ranking_has_a_list_though_no_reasons(page, served, redis_url, model):
    LiveModel(redis_url, model, ranking=False).learn(events(400))
    page.goto(f"{served.url}/#visitor")
    page.get_by_label("Compare with").select_option(model)
    with Recommender(redis_url, model) as other:
        expect_list(page, other, other.recommend(), "#other-list")


def test_by_keyboard_a_visitor_logs_in_and_clicks_and_teaches_nothing(page, keyed, python):
    def tab_to(control):
        for _ in range(30):
            page.keyboard.press("Tab")
            if control.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"Tab never reached {control}")

    page.goto(keyed.url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("lists-only\n")
    expect(page.locator("#login")).to_contain_text("That is not the API key.")
    page.keyboard.type("all-of-it\n")
    expect(page.locator("#list li")).to_have_count(10)
    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type(f"{USER}\n")
    expect_list(page, python, python.recommend(USER))

    page.get_by_role("searchbox").focus()
    tab_to(page.get_by_role("button", name="Browse as a new visitor"))
    page.keyboard.press("Enter")
    expect_list(page, python, python.recommend())
    tab_to(page.locator("#list li button").first)
    writes, recent = keyed.metric("http_requests_total", route="events"), []
    for _ in range(2):  # the focus stays on the first row's button
        recent.append(python.recommend(recent=recent)[0].item)
        page.keyboard.press("Enter")
        expect_list(page, python, python.recommend(recent=recent))
    assert keyed.metric("http_requests_total", route="events") == writes


def test_a_visitors_clicks_can_be_sent_to_the_model(page, cli, redis_url, model):
    served = Served(cli)
    assert served.post("/v1/events", {"user": "ada", "item": ["a", "b"], "type": "view"}).ok
    page.goto(f"{served.url}/#visitor")
    expect(page.locator("#problems")).to_contain_text("There is no model")
    Watched(cli).wait_until_ready()
    expect(page.locator("#health")).to_have_text("Learning")
    Model(redis_url, model).wait_for(2)
    page.reload()
    page.get_by_label("Send clicks to the model").check()
    page.get_by_role("button", name="Click b").click()
    expect(page.locator("#counts")).to_contain_text("Events learned3")


def test_markup_and_scripts_in_ids_titles_and_urls_stay_text(page, served):
    page.goto(served.url)
    page.get_by_role("searchbox").fill("onerror")
    page.get_by_role("link", name=f"user a/b?{MARKUP}").click()
    expect(page.locator("#subject-title")).to_have_text(f"a/b?{MARKUP}")
    page.get_by_label("Show").select_option("bought")
    expect(page.locator("#list li")).to_have_count(2)
    assert page.locator("main img").count() == 0
    page.locator("#subject").get_by_role("link", name=MARKUP).click()
    expect(page.locator("#subject-title")).to_have_text(MARKUP)
    page.get_by_text("javascript:document.title='run'").click()
    assert page.locator("main img, #subject a").count() == 0
    assert page.title() == "livefactors"
