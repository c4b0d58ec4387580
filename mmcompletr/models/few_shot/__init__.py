"""The default model's parts: a first stage that drawn boxes fit at once, and a decoder."""
