import base64
import os
import re
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tests.support import tool
from tests.support.texts import ward
from treec.cli import main

pytest.importorskip("matplotlib")

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror=alert(1)>$\\frac$'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.charts = [], "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        attributes = dict(attributes)
        assert not [name for name in attributes if name.startswith("on")]
        assert attributes.get("href", "#").startswith("#")
        if tag == "img":
            svg = base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,"))
            self.charts[attributes["alt"]] = "".join(ElementTree.fromstring(svg).itertext())

    def handle_data(self, data):
        self.text += data


def report(folder, frame, *options):
    frame.to_csv(folder / "t.csv", index=False)
    arguments = ["evaluate", str(folder / "t.csv"), "--report", str(folder / "t.html"), *options]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return folder / "t.html"


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    frame = ward().replace({"relapse": "<b>ill", "severe": IMAGE, "A": "</svg>\x01"})
    frame = frame.rename(columns={"age": "<i>$x^$", "outcome": SCRIPT})
    options = ["-t", SCRIPT, "-m", "chaid", "--text", "history", "--holdout", "0.4"]
    return report(
        tmp_path_factory.mktemp("page"), frame, *options, "--select", "varimax", "--variance", "1"
    )


def test_the_page_has_every_part_and_needs_nothing_else(marked_up):
    page = Page(marked_up.read_text(encoding="utf-8"))
    assert set(page.charts) == {
        *("ROC curves", "Gains", "Columns kept", "Importance", "SHAP summary"),
        "Similarity of the commonest spellings",
    }
    for part in (
        "Sensitivity",
        "Confusion",
        "Lift so far",
        "Node 0",
        "Rule 1",
        "diabetis",
    ):
        assert part in page.text
    assert "flash" not in page.text and "microcontroller" not in page.text
    assert "history diabetes" in page.charts["SHAP summary"]
    assert f"{ward().frailty.mean():.3f} ± {ward().frailty.std():.3f}" in page.text


def test_markup_in_names_and_labels_stays_text_in_a_browser(marked_up, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [tool("chromium"), *flags.split(), f"--user-data-dir={tmp_path}", marked_up.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    page = Page(dom)
    assert "script" not in page.tags and "i" not in page.tags and page.tags.count("svg") == 1
    assert all(text in page.text for text in (f"Predicting {SCRIPT}", IMAGE, "<b>ill"))
    assert "<i>$x^$" in page.charts["Importance"]


def test_gains_end_at_the_whole_class_with_a_lift_of_one(marked_up):
    gains = (
        marked_up.read_text(encoding="utf-8").partition("Lift so far")[2].partition("</table>")[0]
    )
    rows = [re.findall(r">([^<]*)</td>", row) for row in gains.split("<tr>")[1:]]
    assert sum(int(row[1]) for row in rows) == 240
    assert [rows[-1][place] for place in (3, 4, 6)] == ["100.0%", "100.0%", "1.00"]
    assert float(rows[0][5]) == pytest.approx(
        float(rows[0][2][:-1]) / 100 / (ward().outcome == "relapse").mean(), abs=0.01
    )


def test_a_regression_gets_a_page_too(tmp_path):
    options = ["-t", "frailty", "--drop", "history", "-m", "knn", "--holdout", "0.3"]
    page = Page(report(tmp_path, ward(), *options).read_text(encoding="utf-8"))
    assert "predicted" in page.charts["k nearest neighbours"] and "R²" in page.text
