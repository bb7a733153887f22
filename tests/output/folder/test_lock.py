import errno

import pytest

from psgrun import InputError
from psgrun.output.folder.lock import locked

fcntl = pytest.importorskip("fcntl")


@pytest.mark.filterwarnings("ignore:flock")
def test_without_flock_one_run_at_a_time_may_write(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    for _ in range(2):
        with locked(tmp_path), pytest.raises(InputError, match="another run"), locked(tmp_path):
            pass
        assert not list(tmp_path.iterdir())
