import gzip
import json
from datetime import date
from hashlib import sha256

import pytest

from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.replay.bundle import open_bundle, write_bundle
from steward.research import Lab
from tests.support.days import run, small_market
from tests.support.model_server import KEY, ModelServer, Status
from tests.support.replaying import FIRST, IDLE

PERIOD = date(2025, 2, 10), date(2025, 2, 12)


@pytest.fixture
def bundle(recording, tmp_path):
    prompts = Prompts.shipped().with_learning("macro", IDLE)
    return write_bundle(recording.journal, prompts, *PERIOD, tmp_path / "some.steward").path


def test_a_bundle_replays_and_scores_with_no_home_as_its_record_does(home, bundle, tmp_path):
    with Lab(tmp_path / "nowhere", bundle) as lab, Lab(home.path) as original:
        played = lab.playback()
        assert (played.days, played.days_changed) == (3, 0)
        assert not (tmp_path / "nowhere").exists()
        change = {"desk": "quartet", "roles": "earnings"}
        theirs, ours = lab.experiment(**change).run(), original.experiment(*PERIOD, **change).run()
    assert theirs.run.trial == ours.run.trial
    assert theirs.run.trial.asked["earnings"] and theirs.run.record == ours.run.record
    assert None not in theirs.run.trial.series["excess_return_20d"].candidate
    with open_bundle(bundle) as (_, prompts):
        assert prompts == Prompts.shipped().with_learning("macro", IDLE)


def test_a_bundle_holds_no_secret_and_cannot_say_where_a_key_goes(tmp_path, monkeypatch):
    market = small_market(tmp_path / "data", stocks=4, last=FIRST, crash=False)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    path = tmp_path / "some.steward"
    with ModelServer() as theirs, ModelServer() as ours:
        theirs.script = lambda r: Status(400, f"{theirs.url} {KEY}") if r.role == "news" else None
        settings = {"mind": "model", "models": {"base_url": theirs.url}}
        home = run(tmp_path / "home", market.folder, FIRST, FIRST, settings=settings)
        with home.journal() as journal:
            write_bundle(journal, Prompts.shipped(), None, None, path)
        text = gzip.decompress(path.read_bytes()).decode()
        assert not [secret for secret in (KEY, "127.0.0.1", str(tmp_path)) if secret in text]

        path.write_bytes(gzip.compress(with_address(text, theirs.url).encode()))
        theirs.requests.clear()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", ours.url)
        with Lab(tmp_path / "mine", path) as lab:
            assert lab.playback().days_changed == 0
            lab.experiment(desk="single").run()
        assert ours.requests and not theirs.requests


def with_address(text, url):
    return with_document(text, '"base_url":null', f'"base_url":"{url}"')


def with_document(text, before, after):
    """The first document that holds `before`, edited, under the hash that then belongs to it."""
    documents = (json.loads(line).get("document", "") for line in text.splitlines())
    old = next(document for document in documents if before in document)
    new = old.replace(before, after)
    text = text.replace(*(json.dumps(each, ensure_ascii=False) for each in (old, new)))
    return text.replace(sha256(old.encode()).hexdigest(), sha256(new.encode()).hexdigest())


def test_a_bundle_that_contradicts_itself_is_refused_in_words(bundle, tmp_path):
    text = gzip.decompress(bundle.read_bytes()).decode()
    text = with_document(text, '"shortlist":["', '"shortlist":["UNLISTED","')
    bundle.write_bytes(gzip.compress(text.encode(), 1))
    with Lab(tmp_path / "nowhere", bundle) as lab:
        for work in lab.playback, lab.experiment(desk="quartet").run, lab.redteam:
            with pytest.raises(InputError, match=r"does not hold together.*UNLISTED"):
                work()


def edited(content, old, new):
    return gzip.compress(gzip.decompress(content).replace(old, new, 1), 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "not a Steward bundle"),
        (lambda content: b"date,close\n", "not a Steward bundle"),
        (lambda content: content[: len(content) // 8], "is damaged"),
        (lambda content: edited(content, b'"table":"steps"', b'"table":"orders"'), "is damaged"),
        (lambda content: edited(content, b'"step":"', b'"step":"x'), "is damaged"),
        (lambda content: edited(content, b'"document":"', b'"document":" '), "is damaged"),
        (lambda content: edited(content, b'bundle":2', b'bundle":3'), "newer version"),
        (lambda content: gzip.compress(b" " * 20_000_000), "unpacks to more"),
    ],
)
def test_a_bad_bundle_is_refused_in_words(bundle, damage, message):
    bundle.write_bytes(damage(bundle.read_bytes()))
    with pytest.raises(InputError, match=message):
        Lab(bundle=bundle)


def test_an_export_overwrites_nothing(recording, bundle):
    content = bundle.read_bytes()
    with pytest.raises(InputError, match="exists"):
        write_bundle(recording.journal, Prompts.shipped(), FIRST, FIRST, bundle)
    assert bundle.read_bytes() == content
