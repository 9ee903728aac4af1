import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from ldp_client.transport.submissions import decode_submission
from ldp_server.protocols import PROTOCOLS
from ldp_server.service.storage.verification import verify
from tests.deploy.harness import NAMES, WAVES, counted_in


async def test_100_kills_lose_no_report_and_overspend_no_budget(deployment, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "waves", WAVES)
    devices = [deployment.device(name, budget=100) for name in NAMES]
    trial = [sys.executable, Path(__file__).with_name("kill_trial.py"), deployment.folder, "50"]
    environment = os.environ | {
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    done = subprocess.run(trial, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    studies = int(done.stdout)

    kills = Counter((deployment.folder / "kills").read_text().splitlines())
    assert kills.total() >= 100
    assert len(kills) == 10, f"some kind of boundary was never hit: {kills}"

    sent = {
        (study, member, number, report)
        for line in (deployment.folder / "sent").read_text().split()
        for study, number, rows in [decode_submission(bytes.fromhex(line))]
        for member, report in rows.items()
    }
    stored = [(s, *report) for s in range(studies) for report in counted_in(deployment.store, s)]
    assert len(stored) >= studies * len(NAMES) * 2
    assert sorted(stored) == sorted(sent)
    for device in devices:
        spent = [device.ledger.balance().accounts[f"s{s}"].spent for s in range(studies)]
        assert set(spent[::2]) == {1_000_000} and max(spent[1::2]) <= 1_800_000

    async with deployment.serving():
        for study in range(studies):
            assert (await deployment.ended(f"s{study}")).state == "done"
        for device in devices:
            await device.verify()
    verify(deployment.store)
