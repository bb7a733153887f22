"""`recourse`: a linear program per scenario, whose least cost is the loss."""
