"""Hidden Markov models: their recursions, and their fit."""
