"""Which unquoted values kubectl and Helm take for text. PyYAML's own rules differ both ways.

To them `y` is true and `1e3` is a number, while `12:30` and a date are text.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, ClassVar

import yaml

_TRUE = "y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE"
_FALSE = "n|N|no|No|NO|off|Off|OFF|false|False|FALSE"
_DECIMAL = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?", re.ASCII)
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_NOT_FINITE = r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
_TAG = "tag:yaml.org,2002:"
_NUMBER = "!number"
_RULES = (
    (f"{_TAG}bool", f"{_TRUE}|{_FALSE}", "yYnNoOtTfF"),
    (f"{_TAG}null", "~|null|Null|NULL|", ["~", "n", "N", ""]),
    (f"{_TAG}merge", "<<", "<"),
    (f"{_TAG}float", _NOT_FINITE, "+-."),
    (_NUMBER, r"[-+]?(?:0[xXoObB][0-9a-fA-F_]+|[0-9._]+(?:[eE][-+]?[0-9_]+)?)", "+-.0123456789"),
)


class Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]
    bool_values: ClassVar[dict[str, bool]] = yaml.CSafeLoader.bool_values | {"y": True, "n": False}


class _Dumper(yaml.SafeDumper):
    """Quotes what either set of rules would misread."""


def _number(loader: Loader, node: yaml.ScalarNode) -> int | float | str:
    """What does not fit in 64 bits, as a hash often does not, stays text."""
    digits = node.value.replace("_", "")
    with suppress(ValueError):
        if -(2**63) <= (whole := int(digits, 8 if _OCTAL.fullmatch(digits) else 0)) < 2**64:
            return whole
    if _DECIMAL.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return str(node.value)


Loader.add_constructor(_NUMBER, _number)
for _tag, _pattern, _first in _RULES:
    for _side in (Loader, _Dumper):
        _side.add_implicit_resolver(_tag, re.compile(rf"(?:{_pattern})\Z"), list(_first))


def dump_documents(documents: Iterable[Any], allow_unicode: bool = False) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=allow_unicode)
