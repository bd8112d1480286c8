"""Behind nginx, under a sub-path, with the configuration that the manual gives."""

import re
import shutil
import socket
import subprocess
import time

import pytest

from tests.app import PASSWORD, ROOT


@pytest.fixture
def proxy(monkeypatch, request, tmp_path):
    if not shutil.which("nginx"):
        pytest.skip("nginx is not installed")
    monkeypatch.setenv("MEDREVIEW_ROOT_PATH", "/medreview")
    monkeypatch.setenv("MEDREVIEW_ADMIN_PASSWORD", PASSWORD)
    location = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/hosting.md").read_text("utf-8"), re.S)[1]
    location = location.replace("http://127.0.0.1:7860/", request.getfixturevalue("url"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folders = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}"
        f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        while nginx.poll() is None and not (tmp_path / "nginx.pid").exists():
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}/medreview/"
        nginx.terminate()


def test_sign_in_upload_launch_rate_download_and_invite(proxy, open_tab):
    tab = open_tab(proxy).sign_in("admin")
    tab.sees("Before you launch")
    tab.field("Upload a file").check()
    tab.upload(ROOT / "data/med_dialog_sample.json")
    tab.sees("in med_dialog_sample.json")
    tab.page.get_by_role("button", name="Launch").click()
    tab.click("Rate blind first")
    tab.rate("3", "4", "5")
    tab.click("See agreement")
    with tab.page.expect_download() as download:
        tab.click("Download the report")
    assert "Methods" in download.value.path().read_text("utf-8")
    tab.go("?page=settings")
    tab.field("Whom to invite").fill("डॉ. शर्मा")
    tab.click("Make a link")
    link = tab.page.locator("#link").inner_text()
    tab.click("Sign out")
    tab.page.wait_for_url(f"{proxy}sign-in")

    tab.page.goto(link)
    tab.sees("Welcome, डॉ. शर्मा")
    tab.field("Password").fill(PASSWORD)
    tab.field("The same again").fill(PASSWORD)
    tab.press("Enter")
    tab.page.wait_for_url(f"{proxy}?page=review")
    tab.sees("डॉ. शर्मा")
