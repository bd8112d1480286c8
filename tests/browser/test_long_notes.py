"""Rating long notes: panes, marks by mouse, touch and keys, and work that outlives a cut network."""

from collections import Counter

import pytest
from playwright.sync_api import Error, expect

from medreview.api import admin as people
from medreview.records import Draft, Rating
from tests.app import PASSWORD
from tests.network import Network
from tests.rated import new_audit
from tests.visits import aci_bench, written_visits

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
RATERS = ["rater-a", "rater-b", "rater-c"]
# The two ends of some words on the screen, once they have been scrolled into sight.
ENDS_OF_WORDS = """([name, words]) => {
  const root = document.querySelector(`[data-text=${name}]`), pane = root.closest("[data-pane]");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), range = new Range();
  while (walker.nextNode() && !walker.currentNode.data.includes(words));
  const node = walker.currentNode, start = node.data.indexOf(words);
  range.setStart(node, start);
  range.setEnd(node, start + words.length);
  const [below, shown] = [range.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (below.top < shown.top || below.bottom > shown.bottom) pane.scrollTop += below.top - shown.top - 60;
  const lines = [...range.getClientRects()], [first, last] = [lines[0], lines.at(-1)];
  return [[first.left + 1, first.top + 8], [last.right - 1, last.top + 8]];
}"""


@pytest.fixture
def team(admin):
    people.add_person(admin, "lead", "admin", PASSWORD)
    for name in RATERS:
        people.add_person(admin, name, "reviewer", PASSWORD)


@pytest.fixture
def network(url):
    relay = Network(url)
    yield relay
    relay.close()


@pytest.fixture
def runs(cli, url, tmp_path):
    return written_visits(cli, tmp_path, visits=2)


def begin(open_tab, url, name="rater-a", device=LAPTOP):
    tab = open_tab(url, **device).sign_in(name)
    tab.page.wait_for_selector("#rating")
    return tab


def drag_over(tab, text, words):
    start, end = tab.page.evaluate(ENDS_OF_WORDS, [text, words])
    tab.page.mouse.move(*start)
    tab.page.mouse.down()
    tab.page.mouse.move(*end, steps=3)
    tab.page.mouse.up()


def tap_on(tab, text, words):
    (x, y), _ = tab.page.evaluate(ENDS_OF_WORDS, [text, words])
    tab.page.touchscreen.tap(x + 6, y)


def tap(tab, name):
    tab.page.get_by_role("button", name=name).first.tap()


def tap_scores(tab, *scores):
    for scale, point in enumerate(scores):
        tab.page.locator("fieldset").nth(scale).locator(".point").nth(point - 1).tap()


def has_chosen(tab, words):
    expect(tab.page.locator("[data-chosen]").first).to_have_text(words)


def entered(tab):
    return tab.page.locator("#rating fieldset :checked").evaluate_all("all => all.map(point => point.value)")


def place_in(tab, pane):
    return tab.page.locator(f"[data-pane={pane}]").evaluate("pane => pane.scrollTop")


def exported_marks(cli, runs):
    return [row for run in runs for row in cli("export", run, "--what", "marks").rows]


def test_panes_search_and_marks_by_mouse_and_keys(url, admin, cli, team, runs, open_tab):
    new_audit(admin, *runs)
    tab = begin(open_tab, url)
    tab.sees("1 of 3 to rate")
    for part in (".source", ".subject", "[name=harm]", "[name=comment]", ".finish .primary"):
        expect(tab.page.locator(part)).to_be_in_viewport(ratio=1)
    assert tab.page.evaluate("document.documentElement.scrollHeight") <= 768

    tab.press("o", "ArrowDown", "ArrowDown")
    has_chosen(tab, "😀 The right knee has been swollen for 2 weeks.")
    expect(tab.page.locator("[data-tray=similar] button").first).to_contain_text("my left knee")
    tab.sees("Similar is not the same as supported")
    expect(tab.page.locator(".source").get_by_text("my left knee")).to_be_in_viewport()
    tab.press("ArrowDown")
    has_chosen(tab, "Dr. Ames saw it.")
    tab.press("ArrowUp", *["ArrowRight"] * 3, "Shift+ArrowRight", "x", *"bsh5", " ", "n", *"left 1", "Enter")
    assert entered(tab) == []
    drag_over(tab, "output", "900 mg")
    tab.click("Cancel")
    tab.page.locator("[name=comment]").click()
    expect(tab.page.locator("[data-tray=choice]")).to_be_hidden()
    drag_over(tab, "output", "900 mg")
    tab.click("Invented")
    tab.click("Done")
    drag_over(tab, "input", "allergic to penicillin")
    tab.press("m", "Enter", "/", *"BUS  was", "Enter")
    tab.sees("2 of 40")
    tab.press("Escape", "r")
    tab.sees("A swollen knee.")
    tab.press("t", "Escape")
    place = place_in(tab, "input")
    tab.rate("1", "2", "3")
    tab.sees("2 of 3 to rate")
    assert place_in(tab, "input") == place > 0

    marks = {row["words"]: (row["kind"], row["serious"], row["note"]) for row in exported_marks(cli, runs)}
    assert marks == {
        "right knee": ("wrong", True, "left 1"),
        "900 mg": ("invented", False, ""),
        "allergic to penicillin": ("missing", False, ""),
    }
    tab.press("b")
    tab.click("900 mg")
    tab.click("Remove")
    tab.rate()
    first, revision = admin.db.find(Rating, "revision")
    assert revision.marks == [first.marks[0], first.marks[2]]
    tab.click("Your ratings")
    expect(tab.page.locator("mark.serious")).to_have_text("right knee")


def test_a_tablet_keeps_each_text_in_its_place_and_marks_by_touch(url, admin, cli, team, runs, open_tab):
    new_audit(admin, *runs)
    tab = begin(open_tab, url, device=TABLET)
    tap_on(tab, "input", "allergic")
    has_chosen(tab, "i am allergic to penicillin .")
    tap(tab, "Missing")
    tab.field("Serious").tap()
    tap(tab, "Done")
    place = place_in(tab, "input")
    tap(tab, "1 of 3")
    expect(tab.page.locator(".source")).to_be_hidden()
    for words, chosen in (("900", "Naproxen 900 mg daily."), ("900", "900"), ("daily", "900 mg daily")):
        tap_on(tab, "output", words)
        has_chosen(tab, chosen)
    tap(tab, "Invented")
    tap(tab, "Done")
    tab.page.locator("[data-name=input]").tap()
    assert place_in(tab, "input") == place > 0
    expect(tab.page.locator(".finish .primary")).to_be_in_viewport(ratio=1)
    assert tab.page.locator(".questions").bounding_box()["height"] > 270
    expect(tab.field("Comment")).to_have_attribute("placeholder", "Comment, optional")
    tap_scores(tab, 1, 2, 3)
    tap(tab, "Save")
    tab.sees("1 of your 6")
    marks = {(row["words"], row["serious"]) for row in exported_marks(cli, runs)}
    assert marks == {("i am allergic to penicillin .", True), ("900 mg daily", False)}

    tab.page.locator("[data-name=output]").tap()
    tab.page.set_viewport_size({"width": 1180, "height": 820})
    expect(tab.page.locator("[data-name=input]")).to_have_attribute("aria-pressed", "true")
    tap_on(tab, "output", "Naproxen")
    tab.page.set_viewport_size(TABLET["viewport"])
    expect(tab.page.locator(".source")).to_be_hidden()


def test_the_tray_keeps_out_of_the_way_and_a_key_walks_its_passages(url, admin, team, runs, open_tab):
    new_audit(admin, *runs)
    tab = begin(open_tab, url, device={"viewport": {"width": 1366, "height": 650}})
    source, pane = tab.page.locator(".source"), tab.page.locator(".source").bounding_box()
    turn = source.locator(".text", has_text="penicillin")
    turn.evaluate("turn => turn.scrollIntoView({block: 'end'})")
    _, (x, y) = tab.page.evaluate(ENDS_OF_WORDS, ["input", "penicillin"])
    tab.page.mouse.dblclick(x - 10, y)
    assert source.bounding_box()["height"] < y - pane["y"]
    has_chosen(tab, "penicillin")
    expect(turn).to_be_in_viewport(ratio=0.9)

    drag_over(tab, "output", "2")
    for passage in ("odd on day 2 .", "for two weeks", "late on day 2 ."):
        expect(source.locator(".text", has_text=passage)).to_be_in_viewport()
        tab.press("p")
    tab.press("?")
    expect(tab.page.get_by_text("How to rate")).to_be_in_viewport()


def test_unsent_work_waits_in_the_browser_for_its_rater_alone(url, network, admin, team, make_run, open_tab):
    audit = new_audit(admin, make_run(), raters=RATERS[:2], size=4, overlap=1)
    tab = begin(open_tab, network.url)
    position = tab.position
    network.is_cut = True
    tab.press("1", "2", "3", "c", *"kept", "Escape", "Enter")
    tab.sees("Not saved; your answers are still here")
    tab.click("Rate")
    tab.sees("The app did not answer")
    with pytest.raises(Error):
        tab.page.reload()
    # End the session at the app itself, since a draft that is still on its way may outlast the cut.
    assert tab.page.request.post(f"{url}sign-out").ok
    network.is_cut = False

    tab = type(tab)(tab.page.context.new_page(), network.url).load().sign_in("rater-b")
    assert (tab.position, entered(tab)) == (position, [])
    tab.rate("5", "5", "5")
    assert admin.db.find(Draft, audit=audit, rater="rater-a") == []
    tab.click("Sign out")
    tab.sign_in("rater-a")
    assert (tab.position, entered(tab)) == (position, ["1", "2", "3"])

    network.loses_replies = True
    tab.press("Enter")
    tab.sees("The app did not answer")
    network.loses_replies = False
    tab.rate()
    (rating,) = admin.db.find(Rating, rater="rater-a")
    assert (list(rating.scores.values()), rating.comment) == ([1, 2, 3], "kept")
    assert tab.page.evaluate("Object.keys(localStorage).filter(key => key.includes('unsent'))") == []


def test_drafts_do_not_pile_up_before_a_save_on_a_network_that_hangs(
    network, admin, team, make_run, open_tab
):
    new_audit(admin, make_run(), size=3)
    tab = begin(open_tab, network.url)
    network.hangs = True
    for key in "1234":
        tab.press(key)
        tab.page.wait_for_timeout(450)
    tab.press("Enter")
    assert network.swallowed_drafts == 1
    network.hangs = False
    expect(tab.page.locator(".status b")).to_have_text("1", timeout=15_000)
    assert [list(rating.scores.values()) for rating in admin.db.find(Rating)] == [[1, 2, 3]]


def test_an_interrupted_change_says_that_it_is_not_saved(network, admin, team, make_run, open_tab):
    new_audit(admin, make_run(), size=3)
    tab = begin(open_tab, network.url)
    first = tab.position
    tab.rate("1", "2", "3")
    tab.press("b")
    tab.sees("You have been here before")
    network.is_cut = True
    tab.press("5")
    tab.sees("No connection")
    with pytest.raises(Error):
        tab.page.reload()
    network.is_cut = False
    tab = type(tab)(tab.page.context.new_page(), network.url).load()
    tab.sees("Your change is not saved", "your rating stays accuracy 1, completeness 2, clarity 3")
    assert (tab.position, entered(tab)) == (first, ["5", "2", "3"])
    tab.click("Discard the change")
    tab.sees("The change is discarded")
    assert tab.position != first
    assert [list(rating.scores.values()) for rating in admin.db.find(Rating)] == [[1, 2, 3]]


def test_three_clinicians_in_turn_finish_equal_shares_of_aci_bench(network, admin, cli, team, open_tab):
    runs = aci_bench(cli)
    new_audit(admin, *runs, raters=RATERS, size=3)
    marked, traffic = [], []

    def by_keys(tab):
        tab.press("o", *["ArrowDown"] * 3, "x", " ", "Enter", "Escape", "1", "2", "3")

    def by_mouse(tab):
        tab.page.locator("[data-text=input] .text").nth(4).click(position={"x": 8, "y": 8})
        tab.click("Missing")
        tab.click("Done")
        for scale in tab.page.locator("fieldset").all():
            scale.locator(".point").nth(3).click()

    def by_touch(tab):
        tab.page.locator("[data-name=output]").tap()
        tab.page.locator("[data-text=output]").tap(position={"x": 12, "y": 10})
        tap(tab, "Invented")
        tap(tab, "Done")
        tap_scores(tab, 5, 4, 3)

    for name, device, enter in zip(
        RATERS, (LAPTOP, LAPTOP, TABLET), (by_keys, by_mouse, by_touch), strict=True
    ):
        tab = begin(open_tab, network.url, name, device)
        for number in range(3):
            tab.sees(f"{number} of your 3 rated", f"{number + 1} of 3")
            traffic.append(tab.page.content())
            network.is_cut = number == 1
            enter(tab)
            marked.append((name, tab.page.locator("[data-tray=list] span").text_content()))
            if network.is_cut:
                tab.click("Save")
                tab.sees("Not saved")
                address = tab.page.url.removeprefix(network.url)
                tab.page.goto("about:blank")
                network.is_cut = False
                tab.load(address)
            tab.click("Save")
        tab.sees("Your share is done")

    assert Counter(rating.rater for rating in admin.db.find(Rating)) == dict.fromkeys(RATERS, 3)
    assert sorted((row["rater"], row["words"]) for row in exported_marks(cli, runs)) == sorted(marked)
    assert not [secret for secret in ("CANARY", *runs) for page in traffic if secret in page]
