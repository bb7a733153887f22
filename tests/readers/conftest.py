import warnings

import pytest
from tables import read_in_full

from psgrun.common.errors import InputError


@pytest.fixture(autouse=True)
def no_library_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, line ends untouched, and give its path."""

    def save(content, name="matrix_a.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def refusal(saved):
    """The message with which a file is refused."""

    def refuse(content, name="matrix_a.txt", reader=read_in_full):
        with pytest.raises(InputError) as caught:
            reader(saved(content, name))
        return str(caught.value)

    return refuse
