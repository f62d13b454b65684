"""Values printed in Kani and Wilson's paper on adaptive windows (IJCAI 1987)."""

TUPLE_SIZES = (2, 3, 4, 6, 8)

# Tables 1 and 2: mean confidence in per cent, for each of TUPLE_SIZES.
TABLES = {
    "standard": {
        "periodic4": (0.00, 0.02, 0.17, 2.34, 6.14),
        "dense4": (0.00, 0.01, 0.29, 2.89, 7.61),
        "bars4": (0.00, 0.01, 0.30, 4.75, 10.85),
        "diag4": (0.00, 0.04, 0.50, 5.89, 14.59),
        "noise8": (0.00, 0.01, 0.06, 1.40, 2.52),
        "bars8": (0.00, 0.04, 0.69, 6.91, 18.00),
        "diag8": (0.00, 0.00, 0.68, 6.63, 16.87),
    },
    "enhanced": {
        "periodic4": (0.42, 0.97, 2.07, 4.69, 8.57),
        "dense4": (0.61, 1.02, 1.92, 4.73, 9.55),
        "bars4": (0.46, 1.12, 2.30, 5.92, 10.48),
        "diag4": (0.78, 2.28, 4.38, 9.88, 18.64),
        "noise8": (0.09, 0.14, 0.29, 0.95, 0.35),
        "bars8": (0.71, 2.43, 4.55, 10.21, 18.00),
        "diag8": (0.81, 2.62, 4.62, 11.25, 20.12),
    },
}

# Section IV: the probability that a mapping confuses the two textures, by tuple size.
BLIND_PROBABILITIES = {2: 5.4e-3, 4: 4.6e-4, 8: 1.5e-4}


def predict_best_tuple_size(discriminators: int) -> int:
    """Return the tuple size at which Section III.A says that feedback helps most."""
    return 2 * discriminators


def predict_border_width(window: int, first_period: int, second_period: int) -> int:
    """Return Section VI's width of the unreliable border between two periodic areas."""
    return window + first_period + second_period
