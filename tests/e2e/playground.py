"""A cluster to try things on: three Kafka brokers, three collectors and four simulated nodes.

python tests/e2e/playground.py BUILD

All is on loopback, in a scratch folder that goes at Ctrl-C. One rank is slow, so an alert comes.
"""

import contextlib
import pathlib
import signal
import sys

from cluster import Cluster, Kafka
from rig import Rig

NODES, RANKS_ON_NODE, SLOW_RANK = 4, 2, 5
JOB = """
    import random
    slow = float(os.environ["SLOW"])
    while True:
        times = {"matmul": 30e6, "attention": 12e6, "layer_norm": 3e6}
        kernels = [(k, int(t * slow * random.gauss(1, 0.01)), 4) for k, t in times.items()]
        gpu.step(*kernels, seconds=0.25, gpu=int(os.environ["LOCAL_RANK"]))
"""


def main(build: pathlib.Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Rig(build) as kafka_rig, Rig(build) as rig, contextlib.suppress(KeyboardInterrupt):
        print("Starting Kafka...", file=sys.stderr)
        cluster = Cluster(rig, Kafka(kafka_rig))
        job = rig.job(JOB)
        for node in range(NODES):
            socket = rig.dir / f"node-{node}.sock"
            rig.daemon("agent", "--socket", socket, "--spool", rig.dir / f"spool-{node}")
            for rank in range(node * RANKS_ON_NODE, (node + 1) * RANKS_ON_NODE):
                env = {"RANK": rank, "WORLD_SIZE": NODES * RANKS_ON_NODE, "TLENS_AGENT": socket}
                env |= {"TLENS_HOST": f"node-{node}", "SLOW": 1.1 if rank == SLOW_RANK else 1}
                env |= {"LOCAL_RANK": rank % RANKS_ON_NODE}
                start = f'eval "$({rig.bin}/tlens env --job train --run live)" && exec "$@"'
                rig.spawn("sh", "-c", start, "sh", *job, env=env)
        print(f"export TLENS_SERVER={rig.env['TLENS_SERVER']}")
        print("# Try `tlens collectors`, `tlens top` or `tlens alerts`. These can be killed:")
        for n in range(3):
            broker, collector = cluster.kafka.processes[n], cluster.collectors[n].process
            print(f"#   broker {broker.pid}, collector {collector.pid}")
        print(f"# Logs and data are in {rig.dir}. Ctrl-C ends it all.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]).resolve())
