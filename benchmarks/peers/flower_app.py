"""A recorded study as a Flower app. benchmarks/flower.py runs it, in a folder with the recording.

Importing it fails wherever a network can be reached, before Flower or Ray is loaded.
"""

import socket

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    raise SystemExit("Flower runs only in a network namespace with nothing but loopback")

import json
import pickle
import time
from functools import cache
from pathlib import Path
from typing import Any

import flwr
import numpy as np
import psutil
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.simulation import run_simulation

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.responder import Responder

client, server = ClientApp(), ServerApp()
marks: list[float] = []


@cache
def recording() -> dict[str, Any]:
    """Loaded once in each of Ray's workers, and not for each message."""
    loaded = pickle.loads((Path.home() / "recording").read_bytes())
    return loaded | {"accountant": Accountant.empty(loaded["study"].nodes)}


@client.query()
def answer(message: Message, context: Context) -> Message:
    known, question = recording(), message.content["question"]
    study, members = known["study"], np.array([question["member"]])
    contacts = known["contacts"].take(members)
    devices = Responder(study, members, contacts, known["noise_key"], known["accountant"])
    [report] = devices.answer(decode_plan(question["plan"], study.nodes)).data.to_bytes()
    reply = ConfigRecord({"member": question["member"], "report": report})
    return Message(RecordDict({"answer": reply}), reply_to=message)


@server.main()
def run_experiment(grid: Grid, context: Context) -> None:
    while len(nodes := list(grid.get_node_ids())) < recording()["study"].nodes:
        time.sleep(0.1)

    def ask(plan: bytes, expected: dict[int, bytes]) -> None:
        questions = []
        for member in expected:
            question = RecordDict({"question": ConfigRecord({"plan": plan, "member": member})})
            questions.append(Message(question, nodes[member], "query"))
        answers = [reply.content["answer"] for reply in grid.send_and_receive(questions)]
        if {each["member"]: each["report"] for each in answers} != expected:
            raise RuntimeError("Flower's clients did not send the recorded reports")

    # Ray's workers start, and load their code and data, with their first messages.
    plan, reports = recording()["rounds"][0]
    ask(plan, dict(list(reports.items())[:20]))
    marks.append(cpu_seconds())
    for plan, reports in recording()["rounds"]:
        ask(plan, reports)
    marks.append(cpu_seconds())


def cpu_seconds() -> float:
    """Of every process, living or dead: this namespace holds Flower and Ray and nothing else."""
    everyone = psutil.process_iter(["cpu_times"])
    return sum(sum(process.info["cpu_times"][:4]) for process in everyone)


def main() -> None:
    nodes = recording()["study"].nodes
    marks.append(cpu_seconds())
    # One core a client, so that every core has a worker.
    resources = {"num_cpus": 1, "num_gpus": 0}
    backend = {"client_resources": resources, "init_args": {"log_to_driver": False}}
    run_simulation(server, client, nodes, backend_config=backend)
    (Path.home() / "outcome").write_text(json.dumps([flwr.__version__, marks]))
