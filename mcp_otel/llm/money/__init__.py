"""What a model call costs, and the budget that limits it."""
