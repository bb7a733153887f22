"""VaR, probabilities and counts: a heuristic for the point, and a proof if it can be had."""
