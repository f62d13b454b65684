"""Rounding sizes up."""


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def ceil_power_of_two(minimum: int) -> int:
    return 1 << (minimum - 1).bit_length()
