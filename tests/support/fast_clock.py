"""A clock that several processes share through a file, and the real command run on it.

    python -m tests.support.fast_clock CLOCK_FILE run --home HOME

The product has no switch for this, so that none can ever reach a real account.
"""

import json
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path


class FastClock:
    def __init__(self, path):
        self.path = Path(path)

    def now(self):
        start, since, speed = json.loads(self.path.read_text())
        return datetime.fromisoformat(start) + timedelta(seconds=(time.monotonic() - since) * speed)

    def set(self, moment, speed):
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps([moment.isoformat(), time.monotonic(), speed]))
        draft.replace(self.path)


if __name__ == "__main__":
    from steward.cli.main import main
    from steward.market.clock import WallClock

    shared = FastClock(sys.argv.pop(1))
    WallClock.now = lambda self: shared.now()
    # Without Alpaca's keys the daemon would turn to the real Yahoo.
    sys.modules["steward.data.yahoo"] = None
    main()
