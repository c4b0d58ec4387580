class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the file, place and cause."""
