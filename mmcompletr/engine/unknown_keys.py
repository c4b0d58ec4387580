"""A message, and no traceback, for a key in a config that its module does not take."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.config import Config

from ..annotations import InputError

_UNKNOWN_KEY = re.compile(r"__init__\(\) got an unexpected keyword argument ('\w+')")


@contextmanager
def naming_unknown_keys(cfg: Config) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if not (key := _UNKNOWN_KEY.search(str(error))):
            raise
        advice = 'Remove it'
        if cfg.model.type == 'FewShotCompleTR':
            advice += ', or if it is a setting of the dense model, inherit from completr/dense'
        raise InputError(
            f'The config sets {key[1]}, which its module does not take. {advice}.'
        ) from error
