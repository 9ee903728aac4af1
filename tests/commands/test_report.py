import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from simulator.report.page import Page, Section, write_report
from simulator.report.trends import risk_against_epsilon

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-logging=stderr",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# A report runs no script, so a page that frames it takes the measurements.
MEASURE = """<script>onload = () => {
  const measured = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const outside = (inner, outer) => inner.left < outer.left - 2 || inner.right > outer.right + 2
      || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2;
    const charts = [...page.querySelectorAll("figure svg")];
    return {
      text: page.body.innerText,
      widths: charts.map(chart => chart.getBoundingClientRect().width),
      clipped: charts.flatMap(chart => [...chart.querySelectorAll("text")]
        .filter(text => outside(text.getBoundingClientRect(), chart.getBoundingClientRect()))
        .map(text => text.textContent)),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      injected: page.querySelectorAll("#loose, script").length,
    };
  });
  document.body.textContent = JSON.stringify(measured);
}</script>"""


def text_of(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(BROWSER is None, reason="no Chromium is installed")
def test_the_reports_lay_out_in_a_browser_with_no_network(
    cli, comparison, sweep, friends, tmp_path
):
    cli("run --method ldpgen --transport memory --draw --out run", friends)
    pages = [(folder, width) for folder in (comparison[0], sweep, "run") for width in (1280, 390)]
    frames = [f'<iframe width={w} srcdoc="{html.escape(text_of(f))}"></iframe>' for f, w in pages]
    harness = tmp_path / "harness.html"
    harness.write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    command = [BROWSER, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, harness.as_uri()], capture_output=True, timeout=300)
    body = re.search("<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]
    measured = json.loads(html.unescape(body))
    assert b"CONSOLE" not in done.stderr  # where a blocked request or a faulty SVG would show
    assert [len(page["widths"]) for page in measured[::2]] == [15, 11, 3]
    for page in measured:
        assert min(page["widths"]) > 300
        assert (page["clipped"], page["overflow"], page["injected"]) == ([], 0, 0)
        assert "so it is not private" in page["text"]
    assert friends.name in measured[0]["text"]
    assert re.match(r"(?s).{0,200}the best local method is (ldpgen|rr)", measured[0]["text"])
    assert re.search(r"Fitted growth: rr n\^0\.\d\d", measured[2]["text"])


def test_a_report_needs_no_other_file_and_shows_no_node(comparison):
    page = text_of(comparison[0])
    targets = re.findall(r'(?:href|src)="([^"]*)"|url\(([^)]*)\)', page)
    assert {"".join(target)[:1] for target in targets} <= {"#", "d"}
    assert "<b id=loose>" not in page
    assert "Zoë" not in page
    assert "The graph itself" not in page


def test_a_finished_comparison_can_be_redrawn_for_a_paper(cli, comparison):
    shutil.copytree(comparison[0], "out")
    assert cli("", *comparison[1], "--out", "out", "--figures", "svg", "--draw").status == 0
    labels = list(ElementTree.parse("out/figures/ldp-overall.svg").getroot().itertext())
    assert {"rr (local)", "tmf (central)", "random (reference)"} <= set(labels)
    assert "It draws true edges." in text_of("out")


def test_risk_is_charted_against_an_edges_loss_beside_its_bound(tmp_path):
    rows = [
        {"method": "ldpgen", "trust": "local", "epsilon": epsilon, "epsilon_edge": 2 * epsilon}
        | {"edge_guess": 0.55, "edge_guess_bound": bound}
        for epsilon, bound in [(0.5, 0.73), (1, 0.88)]
    ]
    chart = risk_against_epsilon(rows, "edge_guess")
    assert chart.keys["the most ε allows"].get_xydata().tolist() == [[1, 0.73], [2, 0.88]]
    write_report(tmp_path, lambda: Page("", "", [], [], [Section("", charts=[chart])]), "pdf")
    assert (tmp_path / "figures/ldp-edge_guess.pdf").read_bytes().startswith(b"%PDF")
