"""All that knows Flower's wire format and private API, which is why its version is pinned."""

import os

# Flower reads these when it is first imported, and would otherwise call home.
OFFLINE = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}
os.environ.update(OFFLINE)
