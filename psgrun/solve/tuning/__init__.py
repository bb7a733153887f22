"""A problem with `Tune:`: its candidates on the inner folds, the choice, and the refit."""
