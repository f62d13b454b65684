"""Exports a core as Verilog, with its data sheet, test bench and software kit."""
