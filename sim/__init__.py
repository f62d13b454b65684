"""The circuit in a simulator."""

import lazy_loader

# Each name in __init__.pyi loads on first use, so cocotb's processes start without Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
