"""`repr` of many numbers at once, at several times its speed."""

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.linalg.extended_precision import times

_LEAST, _MOST = 1e-4, 1e15  # between them `repr` writes no exponent
_WIDTH = 24  # of the longest text
_POWERS = 10 ** np.arange(19)
_SCALES = np.array([float(10**decimals) for decimals in range(22)])  # all are exact
_DOUBT = 1e-9  # of the 17th digit; `repr` itself decides a closer call
_GROUPS = np.strings.zfill(np.arange(10_000).astype("S4"), 4).view(np.uint32)


def _marks(decimals: int, sign: bytes) -> bytes:
    """The bits that turn leading zeros into NULs and the sign, and another 0 into the point."""
    digits = b"0" * max(17 - decimals, 1) + b"." + b"0" * decimals
    return bytes(byte ^ ord("0") for byte in (sign + digits).rjust(_WIDTH, b"\0"))


_MARKS = np.array([_marks(k, sign) for k in range(21) for sign in (b"", b"-")], f"V{_WIDTH}")


def padded_reprs(values: Floats) -> np.ndarray:
    """Each number's shortest text, or none for NaN. NULs on either side make the widths equal."""
    flat = values.ravel()
    sizes = np.abs(flat)
    with np.errstate(invalid="ignore"):
        is_plain = (sizes >= _LEAST) & (sizes < _MOST) & (sizes != np.floor(sizes))
    sizes[~is_plain] = 0.3
    decimals = np.minimum(16 - np.floor(np.log10(sizes)).astype(int), 20)
    digits, is_sure = _shortest(sizes, decimals)
    # A 0 goes in where the point belongs.
    digits += 9 * sizes.astype(int) * _POWERS.take(decimals, mode="clip")
    groups = np.full((len(flat), _WIDTH // 4), _GROUPS[0])
    for group in groups.T[:0:-1]:
        ahead = digits // 10_000
        group[:], digits = _GROUPS.take(digits - 10_000 * ahead), ahead
    groups ^= _MARKS.take(2 * decimals + (flat < 0)).view(np.uint32).reshape(groups.shape)
    texts = np.strings.rstrip(groups.view(f"S{_WIDTH}").ravel(), b"0")
    texts[np.isnan(flat)] = b""
    others = np.flatnonzero(~(is_plain & is_sure | np.isnan(flat)))
    texts[others] = list(map(repr, flat[others].tolist()))
    return texts.reshape(values.shape)


def _shortest(sizes: Floats, decimals: Indices) -> tuple[Indices, Flags]:
    """The roundest 17 digits that still read back as each number, and whether that is sure.

    Of 15 digits at most one choice does, so its own zeros give any shorter text.
    """
    scales = _SCALES.take(decimals)
    high, low = times(sizes, scales)
    fractions, exponents = np.frexp(sizes)
    reach = np.ldexp(scales, exponents - 54)  # half the way to the next number
    # The logarithm may miscount beside a power of 10, and a power of 2 reaches less far down.
    is_sure = (high > 1e16) & (high < 1e17 - 100) & (fractions != 0.5)
    whole = high.astype(int)
    hundreds = whole // 100 * 100
    best = rest = whole - hundreds + low
    for step in (1, 10, 100):
        rounded = np.rint(rest / step) * step
        miss = np.abs(rounded - rest)
        is_sure &= np.abs(miss - np.minimum(reach, step / 2)) > _DOUBT
        best = np.where(miss < reach, rounded, best)
    return hundreds + best.astype(int), is_sure
