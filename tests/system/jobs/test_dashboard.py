"""OUT/_report.html in headless Chromium."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service

from launch import mrapp, run, survivor_flags, wait_until
from trouble_job import MAPS, REDUCES, TroubleJob

HOSTILE = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'<\\script>&amp;"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        self.driver.get(Path(path).resolve().as_uri())

    def texts(self, selector):
        try:
            return self.driver.execute_script(
                "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)
        except WebDriverException:  # it is reloading
            return []


@pytest.fixture(scope="module")
def page():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument("--" + flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Page(driver)


def test_a_running_job_reloads_until_it_is_done(page, tmp_path):
    job = TroubleJob(tmp_path)
    with job.start(ranks=3, env={"TROUBLE_MAP_SLEEP": "1.2"}) as running:
        running.wait_for("map", 3)
        page.open(job.out / "_report.html")
        assert page.texts("#state") == ["running"] and "2 running" in page.texts("#map")[0]
        wait_until(lambda: page.texts("#state") == ["done"], pause=0.2)
    assert page.texts("meta[http-equiv=refresh]") == []
    assert len(page.texts("#timeline .map")) == MAPS and len(page.texts("#partitions rect")) == REDUCES
    assert len(page.texts("#rates .rate")) == 3 and "Skewed" not in page.texts("#skew")[0]
    assert "words32,000" in page.texts("#counters tr")
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_restarts_deaths_and_backups_are_marked(page, tmp_path):
    job = TroubleJob(tmp_path)
    job.run("--time-limit", 1, status=75, env={"TROUBLE_MAP_SLEEP": "0.3"})
    with job.start("--worker-timeout", 2, ranks=4, flags=survivor_flags(), env={
            "TROUBLE_MAP_SLEEP": "0.5", "TROUBLE_STUCK": "reduce", "TROUBLE_STUCK_RANK": "1"}) as running:
        running.wait_for("map", 3)
        running.send(3, signal.SIGKILL)
        running.wait_for_ranks()
    page.open(job.out / "_report.html")
    assert len(page.texts("#timeline .restart")) == len(page.texts("#timeline .death")) == 1
    assert page.texts("#timeline .backup") and page.texts("#timeline .cancelled")
    assert "rank 3" in page.texts("#dead")[0]


def test_skew_is_called_out(page):
    Path("in").write_text("same\tvalue\n" * 1000 + "".join(f"{key}\tvalue\n" for key in range(100)))
    mrapp("stream", "-input", "in", "-output", "out", "-mapper", "cat", "-numReduceTasks", 8)
    page.open("out/_report.html")
    heavy = max(Path("out").glob("part-*"), key=lambda path: path.stat().st_size)
    assert f"Skewed: partition {heavy.name[-1]} " in page.texts("#skew")[0]


def test_a_scripts_standard_error_stays_text(page):
    Path("in").write_text("a\n")
    Path("message").write_bytes(f"</pre>{HOSTILE}".encode() + b"\xff\x00")
    mrapp("stream", "-input", "in", "-output", HOSTILE, "-files", "message", "-mapper",
          "sh -c 'echo reporter:counter:\\<b\\>,x,1 >&2; cat message >&2; exit 3'", status=1)
    page.open(Path(HOSTILE, "_report.html"))
    assert page.driver.title == "stream: failed" and page.texts("img, script") == []
    assert HOSTILE in page.texts("#message")[0] and page.texts(".failure") == ["as at the top"]
    assert len(page.texts("#timeline .failed")) == 4 and HOSTILE in page.texts("small")[0]


def test_skipped_records_stay_text(page):
    Path(HOSTILE).write_text("a\nmap!throw\nreduce!throw<script>\n")
    run("trouble", "trouble", HOSTILE, "-o", "out", "--skip-bad-records", 2, env={"TROUBLE_OBEY": "1"})
    page.open("out/_report.html")
    assert page.texts("#skipped td:nth-child(2)") == [f"offset 2 of {HOSTILE}", "key reduce!throw<script>"]
    assert page.texts("img, script") == []


def test_2000_workers_and_200000_tasks(page):
    run("simulate", "page", "large.html")
    page.open("large.html")
    assert Path("large.html").stat().st_size < 500_000 and len(page.texts("svg *")) < 8000
    assert "200,000 of 200,000" in page.texts("#map")[0]
    assert page.texts("#timeline .death") and page.texts("#timeline .backup")
    assert page.driver.find_element("id", "timeline").size["height"] < 500


def test_the_command_the_stages_and_a_repeated_error(page):
    Path("in").write_text("b\na\nb\n")
    mrapp("dedup", "in", "-R", 2, "--memory", "1M", "-o", "out")
    page.open("out/_report.html")
    assert page.texts("#command") == ["mrapp dedup --reducers 2 --output out --memory 1048576 in"]
    assert page.texts("#stages td:nth-child(2)") == ["hash", "order", "copy"]
    mrapp("stream", "in", "--mapper", "sh -c 'echo it broke >&2; false'", "--cmdenv", "KEY=secret", "-o",
          "failed", status=1)
    text = Path("failed/_report.html").read_text()
    assert text.count("map task 0 <small>") == 4 and "secret" not in text
    assert text.count("it broke") == 1
