"""The folder that a command writes into: its lock, its versions, and publishing a result."""
