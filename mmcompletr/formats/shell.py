"""Commands for the user to paste."""

import platform
import re
import shlex

_PLAIN_IN_POWERSHELL = re.compile(r'-\w+|\w[\w.:\\/-]*', re.ASCII)
# PowerShell takes the typographic ones for quotes too.
_POWERSHELL_QUOTES = re.compile("['\u2018-\u201b]")


def shell_line(*words: object) -> str:
    """For a POSIX shell, or on Windows for PowerShell, and for cmd too if nothing needs quotes."""
    if platform.system() != 'Windows':
        return shlex.join(map(str, words))
    line = ' '.join(_for_powershell(str(word)) for word in words)
    return f'& {line}' if line.startswith("'") else line


def _for_powershell(word: str) -> str:
    if _PLAIN_IN_POWERSHELL.fullmatch(word):
        return word
    return "'{}'".format(_POWERSHELL_QUOTES.sub(r'\g<0>\g<0>', word))
