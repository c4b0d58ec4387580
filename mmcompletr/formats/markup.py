"""XML, read safely and written as text: a tree of a million boxes would take minutes."""

import html
import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree

from ..annotations import InputError
from .files import read_bytes, read_text
from .values import attribute_text

_NOT_IN_XML = re.compile(r'[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]')
# A parser turns these into spaces, unless they are written as references.
_BREAKS = {ord(letter): f'&#{ord(letter)};' for letter in '\t\n\r'}
_DECLARED = re.compile(rb'\s*<\?xml[^>]*encoding\s*=\s*.([\w.-]+)', re.IGNORECASE)
# What tools mean by these. A declaration that reads as ASCII is in no UTF-16, whatever .NET says.
_MEANT = {'gb2312': 'GB18030', 'gbk': 'GB18030', 'shift_jis': 'cp932', 'utf-16': 'UTF-8'}
_MEANT |= {'iso-8859-1': 'cp1252', 'euc-kr': 'cp949'}


def read_xml(path: Path) -> Element:
    """The parser itself knows UTF-16, but none of the East Asian encodings."""
    if b'\0' in (content := read_bytes(path))[:4]:
        return parse_xml(content, str(path))
    name = declared[1].decode() if (declared := _DECLARED.match(content)) else 'UTF-8'
    return parse_xml(read_text(path, _MEANT.get(name.lower(), name)), str(path))


def parse_xml(content: bytes | str, source: str) -> Element:
    """The root element, with all tags and attribute names in lower case and out of namespaces."""
    try:
        root: Element = defusedxml.ElementTree.fromstring(content.lstrip())
    except defusedxml.DefusedXmlException as error:
        raise InputError(f'{source}: XML that declares entities is not accepted') from error
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f'{source}: not valid XML: {error}') from error
    for node in root.iter():
        node.tag = node.tag.rpartition('}')[2].lower()
        node.attrib = {name.lower(): value for name, value in node.attrib.items()}
    return root


def escaped(value: Any) -> str:
    return _escape(attribute_text(value))


@lru_cache(maxsize=4096)  # the same few names stand in every box
def _escape(text: str) -> str:
    return html.escape(text).translate(_BREAKS)


def element(tag: str, /, *content: str, **attributes: Any) -> str:
    """``content`` is markup already, and ``attributes`` are plain values."""
    listed = ''.join([f' {name}="{escaped(value)}"' for name, value in attributes.items()])
    return f'<{tag}{listed}>{"".join(content)}</{tag}>\n'


def leaves(**values: Any) -> str:
    """An element of plain text for each keyword."""
    return ''.join([f'<{tag}>{escaped(value)}</{tag}>' for tag, value in values.items()])


def document(tag: str, *content: str, **attributes: Any) -> bytes:
    for part in content:
        if control := _NOT_IN_XML.search(part):
            around = part[max(control.start() - 20, 0) : control.end() + 20]
            raise InputError(f'XML cannot hold the control character in {around!r}.')
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n{element(tag, *content, **attributes)}'.encode()
    )
