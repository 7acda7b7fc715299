"""`report`, in headless Chromium."""

import contextlib
import shutil

import pytest
from harness import kinds, steps_log, wait_for
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextlib.contextmanager
def opened(browser, file, **options):
    """The page must raise no error and fetch nothing."""
    page, troubles = browser.new_page(**options), []
    page.on("pageerror", troubles.append)
    page.on("console", troubles.append)
    page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request.url))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert troubles == []


def report_of(work, *paths):
    assert work.call("report", *paths, "-o", "page.html").returncode == 0
    return work.path / "page.html"


def ticks(page, axis):
    return page.locator(".chart").first.locator(f"text.{axis}").all_text_contents()


def test_one_spike_in_many_steps_can_be_hovered_and_zoomed(work, browser):
    losses = [2 + step % 7 / 100 for step in range(200_000)]
    losses[100_000] = 77
    with opened(browser, report_of(work, work.write("log", steps_log(losses)))) as page:
        assert (
            [kind for kind in page.locator("article code").all_text_contents() if kind != "plateau"]
            == kinds(work.check("log"))
            == ["loss_spike"]
        )
        plot = page.locator(".plot").first
        plot.hover()
        assert "77 at step 100,001" in page.inner_text("#tip")
        whole, linear = ticks(page, "x"), ticks(page, "y")
        page.click("text=Log scale")
        assert ticks(page, "y") != linear
        box = plot.bounding_box()
        page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 50)
        page.mouse.up()
        assert "30k" in ticks(page, "x")
        assert max(map(float, ticks(page, "y"))) < 3
        page.click("text=Whole run")
        assert ticks(page, "x") == whole


def test_it_reads_without_scripts_on_a_dark_phone(work, browser):
    file = report_of(work, work.write("a.log", steps_log([3, 2, 1])), work.write("b.log", steps_log([4, 3, 2.5, 2])))
    with opened(
        browser, file, java_script_enabled=False, color_scheme="dark", viewport={"width": 360, "height": 700}
    ) as page:
        assert [path.get_attribute("d").count("L") for path in page.locator(".chart path").all()] == [2, 3]
        assert page.locator("figcaption span").all_text_contents() == ["a.log", "b.log"]
        assert ticks(page, "y")
        assert page.evaluate(
            "[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]"
        ) == [360, "rgb(18, 22, 29)"]


def test_a_run_leaves_its_report_and_its_text_stays_text(work, browser):
    trick, token = '</script><img src=x onerror="alert(1)">', "hf_" + "a1" * 17
    source = f"""
    import json
    for step in range(1, 31):
        print(json.dumps({{"step": step, "loss": 1 / step, {trick!r}: step % 5}})); time.sleep(0.1)
    if not os.path.exists("again"): open("again", "w"); os.kill(os.getpid(), 9)
    raise ValueError({trick!r} + " {token}")
    """
    work.call("run", "--auto-restart", "--", *work.script(source), trick)
    file = work.path / "runs/job_1/report.html"
    assert token not in file.read_text()
    with opened(browser, file) as page:
        assert page.inner_text("h1").startswith("Failed")
        assert trick in page.locator(".evidence").first.inner_text()
        assert page.locator("img").count() == 0
        assert {"training", "restart"} <= set(page.locator(".timeline span").all_text_contents())
        assert page.locator(".chart:has-text('CPUs') text.limit").count() == 1
        page.click("text=By time")
        assert ticks(page, "x")[-1].endswith(" s")


def test_an_input_is_not_written_over(work):
    log = work.write("log", steps_log([2, 1]))
    assert [work.call(command, log, "-o", "./log").returncode for command in ("report", "export")] == [3, 3]
    assert work.read(log) == steps_log([2, 1])


@pytest.mark.long
def test_a_flood_of_steps_gets_its_report_after_the_run(work):
    source = """
    for first in range(0, 2_000_000, 20_000):
        print("".join(f"step {n} loss 2 lr 1 gnorm 1 accuracy 1\\n" for n in range(first, first + 20_000)))
        time.sleep(0.1)
    """
    assert work.start("run", "--", *work.script(source)).wait() == 0
    assert "in the background" in work.read("err")
    wait_for(lambda: not work.processes())
    assert "1,999,999" in work.read("runs/job_1/report.html")


def test_several_runs_have_their_table_and_curves_named_by_what_differs(work, browser):
    source = "for step in range(1, 30): print(f'step {step} loss {float(sys.argv[2]) / step}')"
    for rate in "2", "1":
        work.call("run", "--", *work.script(source), "--lr", rate, "--note", "<b>" + rate, "--seed", "0")
    with opened(browser, report_of(work, "job_1", "job_2")) as page:
        assert page.locator("table").first.locator("th").all_text_contents()[:3] == ["RUN", "lr", "note"]
        assert page.locator("table").first.locator("td").all_text_contents()[:3] == ["job_2", "1", "<b>1"]
        assert page.locator(".chart figcaption span").first.text_content() == "lr=1 note=<b>1 (job_2)"


def test_the_markers_are_explained(work, browser):
    with opened(browser, report_of(work, work.write("log", steps_log([2] * 50 + ["nan"] * 9)))) as page:
        assert "a critical finding" in page.locator(".marks").text_content()
