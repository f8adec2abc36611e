"""Runs across machines, on Flower's SuperLink.

Flower reads these switches when it is imported, so they are set before any module here loads it.
"""

import os

os.environ |= {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    # Flower's HTTP client would hand even loopback traffic to a proxy that the environment names.
    "no_proxy": ",".join(
        filter(None, [os.getenv("no_proxy") or os.getenv("NO_PROXY"), "127.0.0.1", "::1"])
    ),
}
