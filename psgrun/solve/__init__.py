"""From a checked problem to its Result. `driver` is the way in."""
