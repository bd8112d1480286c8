"""Array types, and arithmetic in which NaN means missing or undefined."""

import numpy as np
from numpy.typing import NDArray

from medreview.stats.thresholds import TOLERANCE

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

# The most multiplications that OpenBLAS does on one thread.
_ONE_THREAD = 2**18
# Thinner pieces take longer to put together than threads can cost.
_THINNEST_PIECE = 16


def present(values: FloatArray) -> BoolArray:
    return ~np.isnan(values)


def ratio(top: FloatArray, bottom: FloatArray | IntArray) -> FloatArray:
    """Divide by something that cannot be negative, giving NaN where it is zero."""
    return top / np.where(bottom > TOLERANCE, bottom, np.nan)


def product(rows: FloatArray, others: FloatArray) -> FloatArray:
    """`rows @ others.T`, in pieces small enough that OpenBLAS keeps to one thread.

    On a busy machine, further threads cost far more time than they save.
    """
    step = _ONE_THREAD // rows.size if rows.size else 0
    if not _THINNEST_PIECE <= step < len(others):
        return rows @ others.T
    whole = len(others) // step * step
    pieces = rows @ others[:whole].reshape(-1, step, rows.shape[1]).transpose(0, 2, 1)
    return np.hstack([pieces.transpose(1, 0, 2).reshape(len(rows), whole), rows @ others[whole:].T])


def denoise(values: FloatArray) -> FloatArray:
    """Zero what differs from zero only by rounding error, so that its sign decides nothing."""
    return np.where(np.abs(values) <= TOLERANCE, 0.0, values)


def mean_present(values: FloatArray, axis: int) -> FloatArray:
    return ratio(np.nansum(values, axis=axis), present(values).sum(axis=axis))


def row_means(table: FloatArray) -> FloatArray:
    return mean_present(table, axis=1)


def group_means(values: FloatArray, groups: IntArray, size: int) -> FloatArray:
    """The mean of the values present in each of the groups 0 to `size` - 1."""
    kept = present(values)
    totals = np.bincount(groups[kept], values[kept], size).astype(float)
    return ratio(totals, np.bincount(groups[kept], minlength=size))


def distinct(codes: IntArray) -> int:
    """How many different values there are among small, non-negative codes."""
    return int(np.count_nonzero(np.bincount(codes)))


def recode(groups: IntArray) -> IntArray:
    """Number the groups from 0 without gaps, keeping their order."""
    return np.unique(groups, return_inverse=True)[1]
