"""The columns that a survey tool adds to the answers."""

import re
from statistics import median

_TELLING = """
responseid respondentid collectorid ipaddress ip recordeddate durationinseconds userlanguage distributionchannel
recipientemail recipientfirstname recipientlastname externalreference externaldatareference locationlatitude locationlongitude
locationaccuracy responseset responsetype emailaddress completiontime lastmodifiedtime submitdate startlanguage lastpage networkid
"""
# These are the tool's only beside the telling ones: elsewhere a status or a duration is data.
_COMMON = """
startdate enddate starttime endtime status progress duration finished id name firstname lastname email username
timestamp datecreated datemodified datestarted datelastaction customdata customdata1 custom1 seed token submittedat
"""
_ADDED = re.compile(
    r"Q_[A-Z]\w+|.*_(First Click|Last Click|Page Submit|Click Count|DO(_\w+)?|Browser|Version|Operating System|Resolution)"
)
_TYPED_IN = re.compile(r"(?i).*_text|.*other \(please specify\)\]?")


def tool_columns(names: list[str], labels: dict[str, str]) -> list[str]:
    """Plain names count only if the file is a survey tool's."""
    telling, common = set(_TELLING.split()), set(_COMMON.split())
    keys = {
        name: {re.sub(r"[\W_]", "", text).lower() for text in (name, labels.get(name, ""))} for name in names
    }
    found = [name for name in names if keys[name] & (telling | common)]
    derived = [name for name in names if name.upper().endswith("_NPS_GROUP")]
    is_form = names[0].lower() == "timestamp" and median(len(name.split()) for name in names) >= 3
    if not is_form and not (len(found) > 1 and any(keys[name] & telling for name in found)):
        return derived
    # Tools put their columns first.
    leading = next((place for place, name in enumerate(names) if name not in found), len(names))
    return [
        name
        for place, name in enumerate(names)
        if place < leading or keys[name] & telling or _ADDED.fullmatch(name) or name in derived
    ]


def is_typed_in(name: str) -> bool:
    """Whether its name marks a box for the respondent's own words."""
    return bool(_TYPED_IN.fullmatch(name))
