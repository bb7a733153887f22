"""Each case of bad_statements.txt is a statement, then `---`, then its whole message."""

import re
from pathlib import Path

import pytest
from statements import refusal

_TEXT = Path(__file__).with_name("bad_statements.txt").read_text(encoding="utf-8")
CASES = re.findall(r"^=== (.*?)\n(.*?)^---\n(.*?)\n\n", _TEXT + "\n", re.DOTALL | re.MULTILINE)


def test_every_case_is_found():
    assert len(CASES) == _TEXT.count("=== ") > 100


@pytest.mark.parametrize(
    ("statement", "message"), [c[1:] for c in CASES], ids=[c[0] for c in CASES]
)
def test_message(statement, message):
    assert str(refusal(statement)) == message
