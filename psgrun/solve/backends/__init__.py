"""An adapter per solver, and the table that says which takes which program."""
