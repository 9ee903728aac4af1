"""Queries of several rounds, asked of a stored aggregator by devices that take turns."""

import json

import networkx as nx
import pytest

from tests.deploy.harness import Deployment, opened, until


@pytest.mark.parametrize(
    ("statistic", "epsilon", "members", "rounds"), [("edges", 16, 28, 2), ("triangles", 1, 66, 3)]
)
async def test_a_query_counts_only_those_who_joined_and_stayed(
    tmp_path, capsys, statistic, epsilon, members, rounds
):
    graph = nx.relabel_nodes(nx.powerlaw_cluster_graph(members, 3, 0.5, seed=1), "member{}".format)
    absent, leaver, revoked, *others = names = list(graph)
    with Deployment(tmp_path, names) as deployment:
        devices = {name: deployment.device(name, budget=8) for name in names if name != absent}

        async def take_turns(names):
            visits = [await devices[name].visit(list(graph[name]), "s") for name in names]
            return [name for name, [seen] in zip(names, visits, strict=True) if seen.come_back]

        await deployment.command(f"query DIR --study s --ask {statistic} --epsilon {epsilon}")
        async with deployment.serving() as aggregator:
            live = await opened(aggregator)
            await take_turns([leaver, revoked])
            await devices[leaver].withdraw("s")
            await deployment.command(f"revoke DIR --member {revoked}")
            await until(lambda: live.engine.left.sum() == 2)
            for _ in range(rounds + 2):
                others = await take_turns(others)
            await deployment.ended()
        # Noisy degrees may, now and then, make it best to ask about all pairs in round 2.
        assert 2 <= len(live.engine.rounds) <= rounds
        assert max(device.status()["spent"] for device in devices.values()) <= epsilon
        capsys.readouterr()
        assert await deployment.command("query DIR --study s --json") == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["asked"], answer["reported"]) == (members, members - 3)
    assert answer["estimates"][0]["name"] == statistic
