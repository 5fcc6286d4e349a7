import csv
import shutil
from pathlib import Path

import pydicom
import pytest
from playwright.sync_api import sync_playwright

from ..io.scans import make_series, noisy_hu

COMMAND = "compare scan --methods tv mean -o report.html"
IDENTITY = {"PatientName": "Phantom^Secret", "PatientID": "ID-secret-4711", "StudyDate": "19990817"}


def make(name, hu=None, **tags):
    make_series(Path(name), noisy_hu() if hu is None else hu)
    for file in Path(name).iterdir():
        dataset = pydicom.dcmread(file)
        dataset.update({k: v(dataset) if callable(v) else v for k, v in (IDENTITY | tags).items()})
        dataset.save_as(file)


def table():
    with Path("report.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_works_offline_and_its_title_stays_text(run):
    make("scan", SeriesDescription="<script>console.error(1)</script>")
    run(COMMAND)
    problems, requests = [], []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(offline=True)
        page.on("console", problems.append)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        assert page.inner_text("h1").startswith("<script>console.error(1)</script>")
        assert page.evaluate(
            "[...document.images].every(i => i.naturalWidth && i.src.startsWith('data:image'))"
        )
        pair, views = page.locator(".pair").first, []
        for value in ("0", "100"):
            page.locator("[type=range]").first.fill(value)
            views.append(pair.screenshot())
        for window in ("Lung", "Bone"):
            page.get_by_role("radio", name=window).check()
            assert pair.locator("img:visible").first.get_attribute("alt") == f"tv, {window.lower()}"
            views.append(pair.screenshot())
    assert len(set(views)) == 4
    assert not problems
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def test_the_table_holds_no_identity_and_no_formula(run):
    make("scan", SeriesDescription="=1+1")
    make("full", noisy_hu(seed=1), SeriesInstanceUID="1.2.3")
    run(f"{COMMAND} --reference full")
    source, tv, mean = table()
    assert (source["Method"], tv["Method"], mean["Method"]) == ("input", "tv", "mean")
    assert source["Series"].startswith("'=1+1")
    assert float(tv["PSNR (dB)"]) > float(source["PSNR (dB)"])
    for name in ("report.html", "report.csv"):
        assert not any(secret in Path(name).read_text("utf-8") for secret in ("Secret", "4711", "19990817"))


def test_only_an_earlier_report_is_replaced(run):
    make("scan")
    run(COMMAND)
    assert "--overwrite" in run(COMMAND, status=1)
    run(f"{COMMAND} --overwrite --slice 1")
    assert "slice 1 of" in table()[0]["Series"]
    Path("report.csv").write_text("my data")
    assert "not a report" in run(f"{COMMAND} --overwrite", status=1)
    assert Path("report.csv").read_text() == "my data"


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"hu": noisy_hu(shape=(40, 40))}, "matrix"),
        ({"PixelSpacing": [0.9, 0.9]}, "pixel spacing"),
        ({"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0]}, "orientation"),
        (
            {"ImagePositionPatient": lambda d: [*d.ImagePositionPatient[:2], d.ImagePositionPatient[2] + 3]},
            "positions",
        ),
    ],
)
def test_a_reference_on_another_grid_is_refused(run, changes, difference):
    make("scan")
    make("full", **changes)
    assert difference in run(f"{COMMAND} --reference full", status=1)
    assert not Path("report.html").exists()
