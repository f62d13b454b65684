"""Shared utilities: errors, validation, atomic files, threads, progress and external tools."""
