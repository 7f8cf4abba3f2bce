"""Teams on a cluster. test_cluster.py imports this test, so that it shares that file's brokers."""

import pytest

from cluster import Cluster
from rig import wait_for
from test_teams_walk import STILL_ALERTS, Collector, check_isolation, prepare


@pytest.mark.slow
def test_no_method_crosses_teams_in_a_cluster(rig, api, kafka):
    """The second collector stores nothing and does not lead, so it must ask the first for all."""
    tokens = prepare(rig)
    rig.env["TLENS_TOKEN"] = tokens["root"]
    words = ["--tls", "c/collector", "--http", "tls://127.0.0.1:0", *STILL_ALERTS]
    cluster = Cluster(rig, kafka, *words, owners=["all", "none"], scheme="tls://")
    cluster.settle()
    assert cluster.leader() == 0
    shared = ["token", "add", "speech", "--role", "admin", "--team", "speech", "--valid-for", "1h"]
    tokens["speech"] = rig.tlens(*shared, *cluster.via(1)).stdout.strip()
    collectors = [Collector(rig, api, tokens, it) for it in cluster.collectors.values()]
    wait_for(lambda: collectors[0].raw("speech", "Teams/List", b"")[0] == "OK")
    check_isolation(collectors, "default", "speech")
    added = [it for it in collectors[0].ask("root", "Teams/Audit").entries if it.user == "root"]
    assert ("add-token", "speech") in {(it.action, it.subject) for it in added}
