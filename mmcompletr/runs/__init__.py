"""The folder that a command writes into: its lock, its versions, and publishing a result."""

from .folder import RunFolder, fingerprint
from .locking import borrowed
from .publishing import publish, start_draft, writing

__all__ = ['RunFolder', 'borrowed', 'fingerprint', 'publish', 'start_draft', 'writing']
