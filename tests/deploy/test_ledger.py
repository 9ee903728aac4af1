import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from ldp_client.core.budget import Standing
from ldp_client.core.codec.plans import encode_plan
from ldp_client.core.questions import Counts, Plan
from ldp_client.core.responder import Responder
from ldp_client.device.api import Device
from ldp_client.device.ledger import Ledger
from ldp_client.wire.exchange_pb2 import Checkpoint
from ldp_common.arrays import Rows
from ldp_common.database import StoreError
from ldp_common.errors import BudgetError, InputError, MalformedError
from tests.deploy.harness import execute


def ask(ledger, terms, number, epsilon, contacts=(1,)):
    question = Counts(epsilon=epsilon, asked=np.ones(4, bool), groups=np.arange(4))
    plan = encode_plan(Plan(terms.name, number, (question,)))
    listed = Rows(np.array(contacts, int), np.array([0, len(contacts)]))
    return ledger.answer(plan, Responder(terms.study, np.array([0]), listed))


@pytest.fixture
def joined(deployment):
    """A device with a budget of 3, in a study that may cost it 1."""
    device, terms = deployment.device("ana"), deployment.start()
    device.ledger.join(terms.study, terms.signed)
    return device, terms


def test_a_hundred_retries_across_restarts_give_one_report_and_one_charge(joined):
    device, terms = joined
    reports = set()
    for retry in range(100):
        with closing(Ledger(device.state / "ledger.sqlite")) as ledger:
            reports.add(ask(ledger, terms, 1, 100_000, contacts=[1 + retry % 3]).report)
    assert len(reports) == 1
    assert device.status() == {"budget": 3.0, "spent": 0.1}


def test_a_greedy_or_replayed_question_costs_nothing_and_a_split_fits_exactly(joined):
    device, terms = joined
    ask(device.ledger, terms, 2, 100_000)
    for number, epsilon, error in [
        (3, 900_001, BudgetError),
        (2, 100_001, MalformedError),
    ]:
        with pytest.raises(error):
            ask(device.ledger, terms, number, epsilon)
    assert device.status()["spent"] == 0.1
    ask(device.ledger, terms, 1, 900_000)  # late, and so out of order
    assert device.status()["spent"] == 1


def test_leaving_frees_only_what_was_not_spent(joined, deployment):
    device, terms = joined
    ask(device.ledger, terms, 1, 400_000)
    costly = deployment.start("costly", epsilon=5.2)
    with pytest.raises(BudgetError, match=r"unfinished study 's' reserves 0\.6"):
        device.ledger.join(costly.study, costly.signed)
    device.ledger.close_account("s", Standing.LEFT)
    device.ledger.join(costly.study, costly.signed)
    with pytest.raises(BudgetError, match="no longer"):
        ask(device.ledger, terms, 2, 1000)
    with pytest.raises(BudgetError, match="costs up to"):
        device.ledger.join(terms.study, terms.signed)
    device.ledger.close_account("costly", Standing.DONE)
    assert device.ledger.balance().held == 400_000


def test_enrolling_again_keeps_what_was_spent(joined, deployment):
    device, terms = joined
    ask(device.ledger, terms, 1, 400_000)
    assert deployment.device("ana", budget=2).status() == {"budget": 2.0, "spent": 0.4}
    for budget in (3, 0.5):
        with pytest.raises(BudgetError):
            deployment.device("ana", budget)
    with pytest.raises(InputError, match="another member"):
        deployment.device("ben", budget=2, state="ana")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(b"not a database" * 500),
        lambda path: execute(path, "UPDATE accounts SET spent = 0"),
        lambda path: execute(path, "UPDATE budget SET millionths = 9000000"),
        lambda path: execute(path, "DELETE FROM entries"),
        lambda path: execute(path, "DELETE FROM budget"),
        lambda path: execute(path, "PRAGMA user_version = 3"),
    ],
)
def test_a_missing_or_corrupt_ledger_never_refills(joined, deployment, damage):
    device, terms = joined
    ask(device.ledger, terms, 1, 400_000)
    device.ledger.close()
    damage(device.state / "ledger.sqlite")
    with pytest.raises(StoreError):
        deployment.device("ana")
    with pytest.raises(StoreError), Device(device.state) as reopened:
        reopened.status()


def test_losing_the_invite_file_does_not_refill_either(joined, deployment):
    device, terms = joined
    ask(device.ledger, terms, 1, 400_000)
    (device.state / "invite.json").unlink()
    assert deployment.device("ana").status()["spent"] == 0.4


@pytest.mark.parametrize("budget", [0, -1, "nan", "inf", "three"])
def test_a_bad_budget_leaves_no_state(deployment, budget):
    with pytest.raises(InputError, match="the budget"):
        deployment.device("ana", budget)
    assert not (deployment.folder / "ana").exists()


def test_a_second_receipt_does_not_hide_the_first_checkpoint(joined):
    device, terms = joined
    ask(device.ledger, terms, 1, 1000)
    for head in (b"first", b"second"):
        device.ledger.keep_receipt("s", 1, 0, Checkpoint(records=5, head=head))
    assert [checkpoint.head for checkpoint in device.ledger.checkpoints()] == [b"first"]


def test_a_device_enrols_where_there_are_no_hard_links(deployment, monkeypatch):
    def unsupported(*paths):
        raise PermissionError

    monkeypatch.setattr("os.link", unsupported)
    assert deployment.device("ana").status() == {"budget": 3, "spent": 0}


RACER = """
import sys
from ldp_client.device.api import Device
from ldp_common.errors import BudgetError
from ldp_client.transport.terms import StudyTerms

device = Device(sys.argv[1])
print(flush=True)
for line in sys.stdin:
    try:
        terms = StudyTerms(bytes.fromhex(line), device.invite.card.public_key)
        device.ledger.join(terms.study, terms.signed)
        print("joined")
    except BudgetError:
        pass
"""


def test_two_processes_on_one_ledger_cannot_overspend(deployment):
    device = deployment.device("ana")
    studies = [deployment.start(f"s{number}", "dgg", 0.2) for number in range(60)]
    command = [sys.executable, "-c", RACER, device.state]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as other:
        for racer in (one, other):
            racer.stdout.readline()
        for racer, share in [(one, studies[:30]), (other, studies[30:])]:
            racer.stdin.writelines(f"{terms.signed.hex()}\n" for terms in share)
            racer.stdin.close()
        joins = one.stdout.read().count("joined") + other.stdout.read().count("joined")
    assert (one.returncode, other.returncode, joins) == (0, 0, 30)
    assert device.ledger.balance().held == 3_000_000
