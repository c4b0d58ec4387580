"""What Python users and the commands both call."""
