"""The board's end of the serial link.

The line is so much slower than the clock that nearly all the logic is bit-serial. That keeps the
link small, and its paths as short as the core's.
"""
