"""From a detector's raw boxes to completed labels. No torch."""
