"""Print `REFERENCE` for test_paper_tables.py: `python tests/support/paper_tables_reference.py`.

This is a second implementation of the experiment, on the NumPy reference. It shares only the tiles
and `Design` with `tables_experiment`.
"""

import numpy as np

from ramscan.golden import Design, reference
from ramscan.golden.paper import FITTED_TILES

SEEDS = range(1000, 1160)  # none was used to fit the tiles
TUPLE_SIZES = (2, 3, 4, 6, 8)
WINDOW, AREA, POINT_COUNT, MAX_PITCH = (24, 24), (256, 128), 50, 16


def draw_tiles(rows, background, top=0, left=0):
    """Repeat a tile over `background` at a pitch of twice its size, from phase (`top`, `left`)."""
    tile = np.array([list(row) for row in rows.split()]) == "#"
    size = len(tile)
    y, x = np.indices(background.shape[-2:])
    y, x = (y + top) % (2 * size), (x + left) % (2 * size)
    return np.where((y < size) & (x < size), tile[y % size, x % size], background)


def compute_confidences(seed, tuple_size):
    """Return the (tiles, 2) confidences in per cent of one mapping: standard, then enhanced."""
    rng = np.random.default_rng([seed, tuple_size])
    design = Design(WINDOW, tuple_size, counter_bits=6, classes=1, seed=seed)
    training_noise = rng.integers(2, size=AREA, dtype=bool)
    points = rng.integers(np.subtract(AREA, WINDOW) + 1, size=(POINT_COUNT, 2))
    # One test window for each phase of the tiles, each with independent noise.
    phases = np.indices((MAX_PITCH, MAX_PITCH)).reshape(2, -1, 1, 1)
    test_noise = rng.integers(2, size=(MAX_PITCH**2, *WINDOW), dtype=bool)

    def compute_addresses(windows):
        return reference.compute_addresses(design, windows.reshape(len(windows), -1))

    noise_addresses, confidences = compute_addresses(test_noise), []
    for rows in FITTED_TILES.values():
        windows = np.lib.stride_tricks.sliding_window_view(draw_tiles(rows, training_noise), WINDOW)
        tables = np.zeros(design.table_shape, int)
        np.add.at(tables, (np.arange(len(tables)), compute_addresses(windows[*points.T])), 1)
        addresses = [compute_addresses(draw_tiles(rows, test_noise, *phases)), noise_addresses]
        counters = reference.read_counters(tables, np.array(addresses))
        for bleach in 1, 0:
            populated, free = reference.sum_counters(counters, bleach).mean(axis=(1, 2))
            confidences.append(100 * (populated - free) / populated)
    return np.reshape(confidences, (-1, 2))


if __name__ == "__main__":
    runs = [[compute_confidences(seed, size) for size in TUPLE_SIZES] for seed in SEEDS]
    for row in np.mean(runs, axis=0).transpose(1, 2, 0):
        print(f"    [{', '.join(f'{value:z.2f}' for value in row.flat)}],")
