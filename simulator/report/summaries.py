"""What one run came to."""

from __future__ import annotations

from simulator.metrics import METRICS
from simulator.report.tables import SEEDED, Cell, Table, score, seconds, size
from simulator.runs.results import Result


def run_answer(result: Result) -> list[str]:
    answer = [
        f"{result['method']} made {result['edges']:,} edges among {result['nodes']:,} nodes; "
        f"the original has {result['original']['edges']:,}."
    ]
    if result["trust"] == "local":
        answer.append(
            f"Privacy loss: ε = {result['epsilon_edge']:g} for an edge, over both of its ends; "
            f"ε = {result['epsilon_device']:g} for one device's reports."
        )
    elif result["trust"] == "central":
        delta = f" with δ = {result['delta']:g}" if result["delta"] else ""
        answer.append(
            f"Privacy loss: ε = {result['epsilon_edge']:g}{delta} for {result['protects']}, "
            "if the curator, who sees every edge, is trusted."
        )
    if (group := result["settings"]["group_size"]) > 1 and result["trust"] != "none":
        answer.append(f"Any {group} edges together lose ε = {group * result['epsilon_edge']:g}.")
    return answer


def run_warnings(result: Result) -> list[str]:
    if result["trust"] == "none":
        return [f"{result['method']} is a reference line: its output is not private."]
    return [SEEDED] if result["seeded"] else []


def cost_table(result: Result) -> Table:
    rows: list[list[Cell | str]] = []
    if result["trust"] == "local":
        settings = result["settings"]
        rows += [["Transport", settings["transport"]], ["Rounds", str(result["rounds"])]]
        for way in ("upload", "download"):
            mean, most = size(result[f"{way}_bytes_mean"]), size(result[f"{way}_bytes_max"])
            rows += [[f"{way.capitalize()} per client", Cell(mean, f"at most {most}")]]
        if cap := settings["max_download"]:
            rows += [["Download cap", Cell(size(cap), "the roster aside")]]
        rows += [["Roster", Cell(size(result["roster_bytes"]), "downloaded once")]]
        if result["wire_bytes_up"] is not None:
            up, down = size(result["wire_bytes_up"]), size(result["wire_bytes_down"])
            alone = settings["clients_per_connection"] == 1
            note = "in all" if alone else "in all, on shared connections"
            rows += [["On the wire", Cell(f"{up} up, {down} down", note)]]
        if result["reports_missing"]:
            rows += [["Reports missing", f"{result['reports_missing']:,}"]]
    return Table("Cost", [], [*rows, ["Processor time", seconds(result["synthesis_cpu_seconds"])]])


def score_table(result: Result) -> Table:
    rows: list[list[Cell | str]] = []
    for name, value in result["metrics"].items():
        metric, own = METRICS[name], result["original_metrics"].get(name)
        hint = "" if metric.better == "neither" else f" {metric.better.capitalize()} is better."
        note = "" if own is None else f"original {score(own)}"
        rows.append([metric.title, Cell(score(value), note), metric.description + hint])
    return Table("Utility", ["Measure", "Score", "Meaning"], rows)


def rounds_table(result: Result) -> Table:
    rows = [
        [
            *(f"{past[count]:,}" for count in ("round", "asked", "reported")),
            *(size(past[f"{way}_bytes_mean"]) for way in ("upload", "download")),
        ]
        for past in result.get("per_round", [])
    ]
    header = ["Round", "Asked", "Reported", "Upload", "Download"]
    return Table("By round", header, rows, "Bytes are means over the whole roster, asked or not.")
