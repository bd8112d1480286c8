"""The faults that fail every browser test. One is read from Chromium's words, which an upgrade may change."""

from tests.tabs import Tab


def test_a_tab_notes_server_errors_and_requests_to_other_hosts(url, browser):
    with browser.new_context() as context:
        tab = Tab(context.new_page(), url)
        tab.page.route("**/broken", lambda route: route.fulfill(status=500, body="Broken"))
        elsewhere = url.replace("127.0.0.1", "localhost")
        tab.page.goto(f"{url}broken")
        tab.page.evaluate("fetch('also/broken')")
        with tab.page.expect_event("requestfailed"):
            tab.page.evaluate("address => { new Image().src = address }", elsewhere)
        assert tab.faults == [
            f"a server error at {url}broken",
            f"a server error at {url}also/broken",
            f"a request to {elsewhere}",
        ]
