"""From a task to a simpler one with `apply`, and back to its outcome with `invert`."""
