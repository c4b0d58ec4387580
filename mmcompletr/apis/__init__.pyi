from .completer import Completer as Completer
from .completion import complete as complete
from .conversion import convert as convert
from .evaluation import evaluate as evaluate
from .fusion import fuse as fuse
from .prediction import predict as predict
from .session import Session as Session
from .training import train as train
