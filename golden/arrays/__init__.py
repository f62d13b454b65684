"""The arrays that models take and return: intensities, labels, tables and colours."""
