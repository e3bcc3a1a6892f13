import gc

import pytest

from steward.data.generated.market import write_market
from steward.errors import InputError
from steward.home import Home
from steward.market.clock import SimulatedClock
from tests.support.live_home import MONDAY, after_open, invoke


def test_a_bad_macro_file_is_refused_before_a_home_is_made(tmp_path):
    data, home = tmp_path / "data", Home(tmp_path / "home")
    write_market(data, seed=1, first=MONDAY, last=MONDAY, stocks=3, crash=False, documents=False)
    (data / "macro" / "DGS10.csv").write_text("date,value\nyesterday,4.2\n")
    with pytest.raises(InputError, match=r"DGS10\.csv"):
        invoke("simulate", "--data", data, home=home, clock=SimulatedClock(after_open(MONDAY, 500)))
    assert not home.path.exists()
    assert gc.isenabled()
