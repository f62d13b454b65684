"""The register bus's widths, for host code that does not import Amaranth."""

BUS_BITS = 32
ADDRESS_BITS = 12
