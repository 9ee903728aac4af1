"""The sentences and tables that sum up one run."""

from simulator.metrics import METRICS
from simulator.report.columns import HEADLINE, format_of, meaning_of, title_of
from simulator.report.tables import (
    Cell,
    Table,
    amount,
    hours,
    loss,
    number_cell,
    percent,
    score,
    seconds,
    size,
)
from simulator.report.verdicts import verdict_answer
from simulator.runs.results import Result

MOST_LISTED_ROUNDS = 20


def run_answer(result: Result) -> list[str]:
    answer = [
        *verdict_answer(result),
        f"{result['method']} made {result['edges']:,} edges among {result['nodes']:,} nodes; "
        f"the original has {result['original_edges_joined']:,} among them.",
    ]
    if result["trust"] == "local":
        unit = result["protects"].removeprefix("one ")
        answer.append(
            f"Privacy loss: ε = {loss(result['epsilon_edge'])} for an {unit}, over both of its "
            f"ends; ε = {loss(result['epsilon_device'])} for one device's reports."
        )
    elif result["trust"] == "central":
        delta = f" with δ = {result['delta']:g}" if result["delta"] else ""
        answer.append(
            f"Privacy loss: ε = {loss(result['epsilon_edge'])}{delta} for {result['protects']}, "
            "if the curator, who sees every edge, is trusted."
        )
    if label_loss := result.get("epsilon_label"):
        answer.append(f"One member's label loses ε = {loss(label_loss)} besides.")
    if (group := result["settings"]["group_size"]) > 1 and result["trust"] != "none":
        answer.append(
            f"Any {group} edges together lose ε = {loss(group * result['epsilon_edge'])}."
        )
    return answer


def cost_table(result: Result) -> Table:
    rows: list[list[Cell | str]] = []
    if result["trust"] == "local":
        settings = result["settings"]
        rows += [["Transport", settings["transport"]]]
        rows += [["Rounds", number_cell(result["rounds"], amount)]]
        for way in ("upload", "download"):
            mean, most = result[f"{way}_bytes_mean"], size(result[f"{way}_bytes_max"])
            rows += [[f"{way.capitalize()} per client", number_cell(mean, size, f"at most {most}")]]
        if cap := settings["max_download"]:
            rows += [["Download cap", number_cell(cap, size, "the roster aside")]]
        rows += [["Roster", number_cell(result["roster_bytes"], size, "downloaded once")]]
        if result["wire_bytes_up"] is not None:
            up, down = size(result["wire_bytes_up"]), size(result["wire_bytes_down"])
            alone = settings["clients_per_connection"] == 1
            note = "in all" if alone else "in all, on shared connections"
            rows += [["On the wire", Cell(f"{up} up, {down} down", note)]]
        for name, form in [("turnout", percent), ("visits_mean", amount), ("study_hours", hours)]:
            if result.get(name):
                rows += [[title_of(name), number_cell(result[name], form)]]
        if result["reports_missing"]:
            rows += [["Reports missing", number_cell(result["reports_missing"], amount)]]
    rows += [["Processor time", number_cell(result["synthesis_cpu_seconds"], seconds)]]
    return Table("Cost", [], rows, name="cost")


def score_table(result: Result) -> Table:
    scores, rows = result["metrics"], []
    for name in dict.fromkeys(name for name in [*HEADLINE, *scores] if name in scores):
        own = result["original_metrics"].get(name)
        note = "" if own is None else f"original {score(own)}"
        if not _is_attack(name):
            row: list[Cell | str] = [
                title_of(name),
                number_cell(scores[name], format_of(name), note),
            ]
            rows.append([*row, meaning_of(name)])
    return Table("Scores", ["Measure", "Score", "Meaning"], rows, name="scores")


def attack_table(result: Result) -> Table:
    scores, own = result["metrics"], result.get("original_metrics", {})
    rows: list[list[Cell | str]] = [
        [
            title_of(name),
            *map(number_cell, [own.get(f"{name}_chance"), scores[name], own.get(name)]),
            METRICS[name].description,
        ]
        for name in filter(_is_attack, scores)
    ]
    header = ["Attack", "Chance", "This copy", "True graph", "Meaning"]
    return Table("Attacks", header, rows, name="attacks")


def _is_attack(name: str) -> bool:
    return name in METRICS and METRICS[name].group == "risk"


def rounds_table(result: Result) -> Table:
    """Many rounds are listed in spans."""
    rounds, rows = result.get("per_round", []), []
    span = -(-len(rounds) // MOST_LISTED_ROUNDS) or 1
    columns = "asked", "reported", "upload_bytes_mean", "download_bytes_mean"
    for start in range(0, len(rounds), span):
        part = rounds[start : start + span]
        ends = dict.fromkeys(str(past["round"]) for past in (part[0], part[-1]))
        sums = [number_cell(sum(past[c] for past in part), format_of(c)) for c in columns]
        rows.append([Cell(f"Round {' to '.join(ends)}"), *sums])
    header = ["Round", "Asked", "Reported", "Upload", "Download"]
    footnote = "Bytes are means over the whole roster, asked or not."
    return Table("By round", header, rows, footnote, "rounds")
