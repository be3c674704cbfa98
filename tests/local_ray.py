import os
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def cluster(home):
    """The address of a real one-node Ray cluster on loopback."""
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray
    from ray.cluster_utils import Cluster

    # Without this file Ray asks the cloud metadata addresses where it runs, even with usage
    # statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    node = {"num_cpus": 2, "include_dashboard": False, "object_store_memory": 200 << 20}
    with patch.dict(os.environ, HOME=str(home)):
        running = Cluster(True, head_node_args=node | {"node_ip_address": "127.0.0.1"})
    try:
        yield running.address
    finally:
        ray.shutdown()
        running.shutdown()
