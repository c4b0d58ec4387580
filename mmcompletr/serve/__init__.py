"""HTTP for the studio and for other labelling tools, over ``Session`` and ``Completer``."""
