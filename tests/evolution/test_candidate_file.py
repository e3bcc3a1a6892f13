import json

import pytest

from steward.errors import InputError
from steward.evolution.candidate import MAX_BYTES, MAX_CANDIDATES, Candidate, read_candidates

ROWS = [{"agent": "news", "text": "Nestlé’s news, [late]"}, {"agent": "nobody", "text": " x "}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


def read(tmp_path, content):
    path = tmp_path / "learnings.jsonl"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_candidates(path)


@pytest.mark.parametrize(
    "content",
    [
        *("\r\n".join(LINES).encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        "\r".join(LINES),
        "\n\ufeff".join(LINES),
        "\n".join(["```json", *LINES, "```"]),
        json.dumps(ROWS, indent=2),
        "\n".join(LINES).replace('"agent"', '"Agent"'),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert [c for _, c in read(tmp_path, content)] == [Candidate(**row) for row in ROWS]


def test_line_numbers_count_blanks_and_comments_but_not_unicode_separators(tmp_path):
    content = '# Mine\n\n{"text": "a\u2028b"}\n\n{}\n'
    assert read(tmp_path, content) == [(3, Candidate("", "a\u2028b")), (5, Candidate("", ""))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "holds no learnings"),
        ('{}\n{"agent": \n{}', "line 2, is not JSON"),
        ('{}\n"advice"', "line 2, is not a JSON object"),
        ('{"a":' * 10**5, "line 1, is not JSON"),
        ("{}\n" * (MAX_CANDIDATES + 1), "Split it"),
        (" " * (MAX_BYTES + 1), "over the limit"),
    ],
    ids=["empty", "cut off", "no object", "deep", "many", "huge"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.jsonl"):
        read_candidates(tmp_path / "absent.jsonl")
