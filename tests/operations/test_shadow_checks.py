"""`doctor` and the check before a restart, in a home with shadows."""

import json

import pytest

from steward.errors import InputError
from steward.home import Home
from steward.operations.restart import check_restart
from tests.support.live_home import MONDAY, after_open, invoke, live_home
from tests.support.model_server import ModelServer

OWN_PROMPT = '[shadows.own]\nprompts.news = "own.md"\n'
ON_MODELS = '[shadows.paid]\nmind = "model"\n'


def test_doctor_checks_each_shadows_prompt_files_and_keys(tmp_path):
    def checks():
        found = json.loads(invoke("doctor", "--json", home=live.home, clock=live.clock).stdout)
        return {c["name"]: f"{c['verdict']} {c['detail']}" for c in found["checks"]}

    tables = f"{OWN_PROMPT}{ON_MODELS}[shadows.same]"
    with live_home(tmp_path, after_open(MONDAY, 5), tables) as live:
        found = checks()
        assert found["shadow own"].startswith("failed") and "own.md" in found["shadow own"]
        assert found["shadow paid"].startswith("failed") and "API_KEY" in found["shadow paid"]
        assert found["shadow same"] == "ok rule minds, standard desk"

        (live.home.path / "own.md").write_text("Read closely.")
        with ModelServer(lambda _: {"ready": True}) as server:
            with (live.home.path / ".env").open("a") as env:
                env.writelines(f"{name}={value}\n" for name, value in server.environ.items())
            found = checks()
        assert found["shadow paid"].startswith("ok") and server.requests
        assert found["shadow own"].startswith("warning")


@pytest.mark.parametrize(("table", "cause"), [(OWN_PROMPT, "own.md"), (ON_MODELS, "API_KEY")])
def test_the_daemon_does_not_restart_for_a_shadow_that_cannot_run(tmp_path, table, cause):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live:
        check_restart(live.home, Home(live.home.path), live.journal, live.clock)
        live.home.settings_path.write_text(live.home.settings_path.read_text() + table)
        with pytest.raises(InputError, match=rf"\[shadows.\w+\]: .*{cause}"):
            check_restart(live.home, Home(live.home.path), live.journal, live.clock)
