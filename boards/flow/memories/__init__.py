"""Checks that the RAM cells of a mapped netlist power up with the model's tables."""
