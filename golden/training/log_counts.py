"""Tables of log counts: naive Bayes over the tuples."""

import numpy as np
from numpy.typing import NDArray

from ..arrays.tables import Tables
from ..design import Design
from .quantization import quantize_scores


def compute_log_count_tables(design: Design, counts: NDArray[np.integer]) -> Tables:
    """Return the quantized log frequency of each address, within each class's `counts`."""
    totals = counts.sum(axis=1, keepdims=True, dtype=np.int64)
    classes = np.flatnonzero(totals.min(axis=(0, 1))).tolist()
    tables = np.zeros(design.table_shape, np.uint16)
    if not classes:
        return tables
    frequencies = counts[..., classes] / totals[..., classes]
    # Shared smoothing: a per-class floor would penalize larger classes more for unseen addresses.
    floor = 1 / totals[..., classes].min()
    logs = np.moveaxis(np.log(frequencies + floor), 2, 0)
    words, _ = quantize_scores(logs, frequencies.mean(axis=2), design.counter_bits)
    tables[..., classes] = np.moveaxis(words, 0, 2)
    return tables
