"""Board tops, their builds, and the host's side of a core."""
