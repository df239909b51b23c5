"""Prevents the Ray instance that a sweep starts from contacting other machines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

LOCAL_ADDRESS_OVERRIDE = "hydra.launcher.ray.init.address=local"
RAY_ENVIRONMENT = {
    # On every system, this makes Ray use the loopback address instead of resolving its own.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@contextmanager
def isolate_ray() -> Iterator[None]:
    """Confine Ray to loopback, and disable its dashboard, which always queries cloud metadata."""
    with patch.dict(os.environ, RAY_ENVIRONMENT):
        import ray

        with patch("ray._private.node.Node.start_api_server"):
            try:
                yield
            finally:
                ray.shutdown()
