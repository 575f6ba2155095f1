"""The families. A new one is a file here, listed below."""

from collections.abc import Callable

from ordinate.core.checks import one_of
from ordinate.core.families.adjacent import Adjacent
from ordinate.core.families.base import Family
from ordinate.core.families.cumulative import Cumulative
from ordinate.core.families.sequential import Sequential
from ordinate.core.links import Link, get_link

FAMILIES: dict[str, Callable[[Link], Family]] = {
    kind.name: kind for kind in (Cumulative, Sequential, Adjacent)
}


def get_family(name: str, link: str) -> Family:
    return FAMILIES[one_of("family", name, FAMILIES)](get_link(link))
