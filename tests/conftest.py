import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party cases and samples, which is no part of the repository."""
    folder = Path(os.environ.get("RLAUDIT_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "cases").is_dir():
        pytest.skip("the shared cases and samples are absent")
    return folder


@pytest.fixture(scope="session")
def ray_address(tmp_path_factory):
    """A real one-node Ray cluster on loopback."""
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray
    from ray.cluster_utils import Cluster

    # Without this file Ray asks the cloud metadata addresses where it runs, even with usage
    # statistics off.
    home = tmp_path_factory.mktemp("ray-home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    node = {"num_cpus": 2, "include_dashboard": False, "object_store_memory": 200 << 20}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        cluster = Cluster(True, head_node_args=node | {"node_ip_address": "127.0.0.1"})
    yield cluster.address
    ray.shutdown()
    cluster.shutdown()
