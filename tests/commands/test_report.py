import base64
import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from simulator.report.charts import line_styles
from simulator.report.exports import table_as_csv, table_as_latex
from simulator.report.page import Page, Section, write_report
from simulator.report.tables import Cell, Table
from simulator.report.trends import Trends
from tests.commands.helpers import files_in, rows_in

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-logging=stderr",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
A4_WIDTH = 680  # pixels, inside the margins
# A report runs no script, so a page that frames it takes the measurements.
MEASURE = """<script>onload = () => {
  const measured = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const outside = (inner, outer) => inner.left < outer.left - 2 || inner.right > outer.right + 2
      || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2;
    const all = selector => [...page.querySelectorAll(selector)];
    const box = element => element.getBoundingClientRect();
    const cut = (parts, whole) => all(parts)
      .filter(part => outside(box(part), box(part.closest(whole))))
      .map(part => part.textContent);
    return {
      text: page.body.innerText,
      paper: page.defaultView.getComputedStyle(page.body).backgroundColor,
      widths: all("figure svg").map(chart => box(chart).width),
      cut: [...cut("figure svg text", "svg"), ...cut("td > *", "td"), ...cut("td", "section")],
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      injected: all("#loose, script").length,
      dead_links: all("nav a").filter(link => !page.getElementById(link.hash.slice(1))).length,
    };
  });
  document.body.textContent = JSON.stringify(measured);
}</script>"""
AWKWARD = ["=1+1", "[a]_b$c%d#e&f{g}^h~i\\input{x}", "*Zoë <b> 中文 ε", "-2--3", "@SUM(A1)"]


def text_of(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def as_printed(page):
    return page.replace("@media screen", "@media not all").replace("@media print", "@media all")


@pytest.mark.skipif(BROWSER is None, reason="no Chromium is installed")
def test_the_reports_lay_out_in_a_browser_with_no_network(
    cli, comparison, sweep, friends, tmp_path
):
    cli("run --method ldpgen --transport memory --draw --out run", friends)
    pages = [text_of(folder) for folder in (comparison[0], sweep, "run")]
    views = [(page, width) for width in (1280, 390) for page in pages]
    views += [(as_printed(page), A4_WIDTH) for page in pages]
    frames = [f'<iframe width={w} srcdoc="{html.escape(page)}"></iframe>' for page, w in views]
    harness = tmp_path / "harness.html"
    harness.write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    command = [BROWSER, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dark = "--blink-settings=preferredColorScheme=0"
    done = subprocess.run([*command, dark, harness.as_uri()], capture_output=True, timeout=300)
    body = re.search("<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]
    measured = json.loads(html.unescape(body))
    assert b"CONSOLE" not in done.stderr  # where a blocked request or a faulty SVG would show
    assert [page["paper"] for page in measured[::3]] == [
        *["rgb(20, 20, 20)"] * 2,
        "rgb(255, 255, 255)",
    ]
    assert min(width for page in measured[:6] for width in page["widths"]) > 300
    for page in measured:
        assert [page[fault] for fault in ("cut", "overflow", "injected", "dead_links")] == [
            [],
            0,
            0,
            0,
        ]
        assert "so it is not private" in page["text"]
        assert "may be shared" not in page["text"]
    compared, _, run = (page["text"] for page in measured[:3])
    assert friends.name in compared
    assert "ldpgen (local)" in compared
    assert re.match(r"(?s).{0,200}the best local method is (ldpgen|rr)", compared)
    assert re.match(r"(?s).{0,200}(Kept|Lost): .*degrees", run)


def test_each_table_and_chart_can_be_saved_from_the_page(comparison):
    page = text_of(comparison[0])
    links = re.findall(r'download="([^"]*)" href="data:[^,]*,([^"]*)"', page)
    saved = {name: base64.b64decode(data) for name, data in links}
    charts = {name: saved.pop(name) for name in list(saved) if name.endswith(".svg")}
    assert len(charts) == page.count("<figure")
    assert "rr (local)" in ElementTree.fromstring(charts["ldp-ari.svg"]).itertext()
    assert saved == files_in(comparison[0] / "tables")
    shown, full = (
        rows_in(comparison[0] / name)[0] for name in ("tables/ldp-utility.csv", "summary.csv")
    )
    assert (shown["Method"], shown["Community ARI high"]) == (full["method"], full["ari_high"])


def test_names_stay_text_in_csv():
    table = Table("", ["=name", "score"], [[name, Cell("-1", "", (-1.0,))] for name in AWKWARD])
    assert list(csv.reader(table_as_csv(table).splitlines())) == [
        ["'=name", "score"],
        *([f"'{name}", "-1.0"] for name in AWKWARD),
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX is installed")
def test_every_table_compiles_with_no_package_and_fits_the_page(comparison, sweep, tmp_path):
    awkward = Table(AWKWARD[1], AWKWARD[:2], [[name, Cell(name, name)] for name in AWKWARD])
    files = [*comparison[0].glob("tables/*.tex"), *sweep.glob("tables/*.tex")]
    tables = [table_as_latex(awkward), *(file.read_text("ascii") for file in files)]
    body = "\\clearpage".join(tables)
    paper = tmp_path / "paper.tex"
    paper.write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", paper.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout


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


def test_risk_is_charted_against_an_edges_loss_beside_its_bound_and_chance(tmp_path):
    rows = [
        {"method": "ldpgen", "trust": "local", "epsilon": epsilon, "epsilon_edge": 2 * epsilon}
        | {"edge_guess": 0.55, "edge_guess_bound": bound}
        for epsilon, bound in [(0.5, 0.73), (1, 0.88)]
    ]
    own = {"edge_guess": 1, "edge_guess_chance": 0.5}
    chart = Trends(rows, line_styles(rows)).against_epsilon("edge_guess", own)
    lines = {line.get_label(): line for line in chart.figure.axes[0].lines}
    assert lines["the most ε allows"].get_xydata().tolist() == [[1, 0.73], [2, 0.88]]
    assert (lines["chance"].get_ydata()[0], lines["original"].get_ydata()[0]) == (0.5, 1)
    write_report(tmp_path, lambda: Page("", "", [], [], [Section("", charts=[chart])]), "pdf")
    assert (tmp_path / "figures/ldp-edge_guess.pdf").read_bytes().startswith(b"%PDF")


def test_a_small_fall_is_not_drawn_as_a_collapse():
    rows = [
        {"method": "$a$", "trust": "local", "nodes": nodes, "ndcg": ndcg}
        for nodes, ndcg in [(100, 0.97), (1000, 0.92)]
    ]
    low, high = Trends(rows, line_styles(rows)).against_size("ndcg").figure.axes[0].get_ylim()
    assert low <= 0 < 1 <= high
