import numpy as np
import pytest

from psgrun.output.decimals import padded_reprs

RNG = np.random.default_rng(3)
COUNT = 20_000
POWERS = np.append(10.0 ** np.arange(-8, 20), 2.0 ** np.arange(-20, 60))
SAMPLES = {
    "returns": 0.01 * RNG.standard_t(3, COUNT),
    "any size": RNG.normal(size=COUNT) * 10 ** RNG.uniform(-6, 18, COUNT),
    "any bits": RNG.integers(0, 2**64, COUNT, np.uint64).view(float),
    "typed": RNG.integers(-(10**6), 10**6, COUNT) / 10.0 ** RNG.integers(0, 11, COUNT),
    "halves that tie": RNG.integers(1, 2**50, COUNT) / 2.0 ** RNG.integers(1, 25, COUNT),
    "beside powers": (POWERS.view(int)[:, None] + np.arange(-20, 21)).view(float).ravel(),
    "odd ones": np.array([0.0, -0.0, np.nan, np.inf, -np.inf, 5e-324, -2.2250738585072014e-308]),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_texts_are_those_of_repr(kind):
    values = SAMPLES[kind]
    found = [text.strip(b"\0").decode() for text in padded_reprs(values).tolist()]
    assert found == [repr(value).replace("nan", "") for value in values.tolist()]


def test_a_table_in_column_order_keeps_its_cells():
    table = np.asfortranarray([[0.1, -2.5], [3.0, 1e-7]])
    found = [[text.strip(b"\0") for text in row] for row in padded_reprs(table).tolist()]
    assert found == [[b"0.1", b"-2.5"], [b"3.0", b"1e-07"]]
