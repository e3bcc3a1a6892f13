import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pydantic_core import to_jsonable_python

from steward.errors import InputError
from steward.replay.experiment.runs import run_store
from steward.store import ANALYSES, AnalysisName, ResultStore, analysis_names
from steward.studies.analyze.result import stored
from steward.studies.compare.result import kept_run, list_comparisons, load_comparison
from tests.promises.surface import HERE, unpack


@dataclass(frozen=True)
class Result:
    value: int
    format: int = 1


@pytest.fixture
def store(tmp_path):
    return ResultStore(tmp_path / "results", Result)


def contains(read, written):
    """Fields may have been added since it was written."""
    if isinstance(written, dict):
        return all(contains(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return all(contains(*pair) for pair in zip(read, written, strict=True))
    return read == written


def test_every_kind_of_result_that_1_0_0_stored_is_read_whole(tmp_path):
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    unpack(HERE / "comparison-1.0.0.tar.xz", tmp_path)
    research = tmp_path / "home" / "research"
    (run,), (analysis,) = run_store(research).load_readable(), stored(research.parent)
    (comparison,), (name,) = list_comparisons(research), analysis_names(research)
    results = {run.id: run, comparison.id: comparison, str(name): analysis}
    results |= {file.stem: kept_run(research, file.stem) for file in research.glob("*/runs-1/*")}

    files = list(research.rglob("*.json"))
    assert len(files) == len(results) > 3
    for file in files:
        assert contains(to_jsonable_python(results[file.stem]), json.loads(file.read_text())), file
    assert load_comparison(research, comparison.id) == comparison


def test_reading_creates_nothing(store):
    assert store.load_readable() == []
    assert not store.folder.exists()


def test_a_damaged_or_newer_result_is_refused_by_name_and_left_out_of_a_listing(store):
    store.save("good", Result(1))
    store.save("newer", Result(2, format=2))
    (store.folder / "damaged.json").write_text('{"value": ')

    assert store.load_readable() == [Result(1)]
    with pytest.raises(InputError, match="Upgrade Steward"):
        store.load("newer")
    with pytest.raises(InputError, match="is damaged"):
        store.load("damaged")


def test_a_folder_that_cannot_be_written_is_named(store):
    store.folder.write_text("A file is in the way.")
    with pytest.raises(InputError, match=r"Cannot store the result in .*results"):
        store.save("one", Result(1))


@pytest.mark.parametrize("symbol", ["0700.HK", "^GSPC", "BRK/B"])
def test_an_analysis_is_found_by_its_file_name(symbol):
    name = AnalysisName(datetime(2025, 1, 2, 15, tzinfo=UTC), "abc123", symbol)
    store = ResultStore(Path(ANALYSES), Result)
    store.save(str(name), Result(1))
    store.save("notes", Result(2))

    assert analysis_names(Path()) == [name]
