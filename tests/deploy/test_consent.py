"""Who a device's list and a study's roster are taken to hold."""

import pytest

from ldp_client.device import cli as client
from ldp_common.errors import InputError
from tests.deploy.harness import Deployment


@pytest.mark.parametrize(("owner", "matched"), [("ana", "2 of 2"), ("Day, Bo", "0 of 1")])
async def test_a_lone_line_is_read_as_the_owner_is_named(tmp_path, capsys, owner, matched):
    (tmp_path / "contacts").write_text("ben, cho\n")
    with Deployment(tmp_path, [owner, "ben", "cho"]) as deployment:
        deployment.start()
        assert await deployment.command(f"invite DIR --out {tmp_path}/invites") == 0
        [invite] = (tmp_path / "invites").glob(f"{owner[0]}*")
        state, options = tmp_path / "state", f"--study s --neighbours {tmp_path}/contacts"
        assert client.main(["enroll", str(state), "--invite", str(invite), "--budget", "3"]) == 0
        async with deployment.serving():
            assert await deployment.command(f"preview {state} {options}", client) == 0
    assert matched in capsys.readouterr().out


def test_a_member_revoked_while_a_study_is_set_up_is_not_in_it(deployment):
    def revoke_meanwhile(names):
        deployment.store.revoke(["ana"])
        return {}

    with pytest.raises(InputError, match="was revoked"):
        deployment.start(opening=revoke_meanwhile)
    assert deployment.store.names(deployment.start()).count("ana") == 0
