"""The families. A new one is a file here, listed below."""

from collections.abc import Callable

from ordinate.checks import one_of
from ordinate.families.adjacent import Adjacent
from ordinate.families.base import Family
from ordinate.families.cumulative import Cumulative
from ordinate.families.sequential import Sequential
from ordinate.links import Link, get_link

FAMILIES: dict[str, Callable[[Link], Family]] = {
    kind.name: kind for kind in (Cumulative, Sequential, Adjacent)
}


def get_family(name: str, link: str) -> Family:
    return FAMILIES[one_of("family", name, FAMILIES)](get_link(link))
