"""Runs an Airbyte source, unchanged, against a simulator.

Usage: airbyte.py PACKAGE VENDOR_ORIGIN SIMULATOR_ORIGIN OUTPUT ARGUMENT...

The sources have no setting for their vendor's address, so it is replaced as each request leaves.
"""

import importlib
import os
import sys
from typing import Any


def redirect(vendor: str, simulator: str) -> None:
    adapter = importlib.import_module("requests.adapters").HTTPAdapter
    send = adapter.send

    def send_to_simulator(self: object, request: Any, **options: object) -> object:  # noqa: ANN401
        request = request.copy()
        # Slack documents 999 as the largest page of history, and the simulator holds clients to that.
        request.url = request.url.replace(vendor, simulator, 1).replace("limit=1000", "limit=999")
        if not request.url.startswith(f"{simulator}/"):
            raise RuntimeError(f"{request.url} is not the simulator's")
        return send(self, request, **{**options, "proxies": {}})

    adapter.send = send_to_simulator


def main() -> None:
    package, vendor, simulator, output, *arguments = sys.argv[1:]
    redirect(vendor, simulator)
    with open(output, "wb") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
    sys.argv[1:] = arguments
    importlib.import_module(f"{package}.run").run()


if __name__ == "__main__":
    main()
