"""The families. A new one is a file here, listed below."""

from ordinate.core.checks import one_of
from ordinate.core.families.adjacent import Adjacent
from ordinate.core.families.base import Family
from ordinate.core.families.cumulative import Cumulative
from ordinate.core.families.sequential import Sequential
from ordinate.core.links import LINKS

_KINDS: list[type[Family]] = [Cumulative, Sequential, Adjacent]
FAMILIES = {kind.name: kind for kind in _KINDS}


def get_family(name: str, link: str) -> Family:
    return FAMILIES[one_of("family", name, FAMILIES)](LINKS[one_of("link", link, LINKS)])
