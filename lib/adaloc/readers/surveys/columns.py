"""What a column holds, going by its name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from adaloc.errors import InputError, unknown
from adaloc.readers.surveys.reading import Reading, check_size, quoted
from adaloc.scans import is_bssid

# Compared without case, punctuation or unit. Where two columns fit a role, the earlier name wins.
NAMES = {
    "x": "x posx xpos positionx xposition locationx locx coordx xcoord xcoordinate easting",
    "y": "y posy ypos positiony yposition locationy locy coordy ycoord ycoordinate northing",
    "z": "z posz zpos positionz zposition locationz locz coordz zcoord zcoordinate height altitude elevation",
    "longitude": "longitude lon lng long currentlongitude",
    "latitude": "latitude lat currentlatitude",
    "floor": "floor floorid floorno floornumber floorname floorlevel storey story etage stockwerk level",
    "building": "building buildingid buildingno buildingnumber buildingname bldg gebäude",
    "time": "timestamp datetime time scantime unixtime epoch ts zeit uhrzeit firstseen",
    "date": "date day datum",
    "device": "device deviceid devicename devicemodel phone phoneid phonetype phonemodel model gerät",
    "walk": "walk walkid path pathid trace traceid trajectory trajectoryid trackid route routeid",
    "room": "room roomname roomid roomno roomnumber raum",
    "scan": "scan scanid scanno scannumber scanindex fingerprint fingerprintid sample sampleid measurementid",
    "bssid": "bssid mac macaddress apmac ap apid apname accesspoint wap",
    "rss": "rss rssi dbm signal signalstrength signallevel strength",
}
WALL_COLUMNS = ("x1", "y1", "x2", "y2")
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048}

_ROOMS = ("location", "place", "zone", "label")
_ROLES = {name: role for role, names in NAMES.items() for name in names.split()}
_UNIT = re.compile(
    r"[\s_(\[/]+(?:in )?(m|cm|mm|ft|feet|met(?:er|re)s|dbm|deg|degrees|°|s|ms|utc)[)\]]?$", re.I
)
_ACCESS_POINT = re.compile(
    r"([0-9a-f]{2}[:\-_.]){5}[0-9a-f]{2}|^(w?ap|mac|bssid|rssi?|beacon|router)[ _\-]*\d+",
    re.I,
)
_ATTRIBUTE = re.compile(
    r"[\s_.-](freq|frequency|channel|ssid|name|age|snr|noise)$|^(freq|channel|snr|noise)", re.I
)  # as in AP1_channel
# Logged beside scans, and able to look like dBm.
_OTHER = re.compile(
    r"(^|[^a-z])(user|note|comment|count(er)?|id|index|battery|temp(erature)?|noise|snr|tx|power|mag(netic)?"
    r"|acc(el)?|gyro|heading|azimuth|bearing|orientation|yaw|pitch|roll|angle|offset|depth|mean|avg|average"
    r"|median|min|max|strongest|weakest|total|lte|cell|rsrp|rsrq)[sxyz]?($|[^a-z])"
)


def unit(title: str) -> str:
    """The unit at the end of a name such as "x (cm)", or ""."""
    found = _UNIT.search(title)
    return found[1].lower() if found else ""


@lru_cache(maxsize=1 << 14)
def role_of(title: str) -> str | None:
    return _ROLES.get(plain_name(title))


@lru_cache(maxsize=1 << 16)
def names_access_point(title: str) -> bool:
    return is_bssid(title) or bool(_ACCESS_POINT.search(title) and not _ATTRIBUTE.search(title))


def names_other_thing(title: str) -> bool:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", title).lower()
    return not title or role_of(title) is not None or _OTHER.search(words) is not None


def is_among(title: str, names: Sequence[object]) -> bool:
    return any(title.casefold() == str(name).strip().casefold() for name in names if name is not None)


def find_roles(titles: Sequence[str], source: str, reading: Reading) -> dict[str, str]:
    """The title of the column that plays each role: as the user says, or else by its name."""
    roles = _given_roles(titles, source, reading)
    taken = [*roles.values(), *reading.ignore, *reading.access_points]
    free = [title for title in titles if role_of(title) and not is_among(title, taken)]
    for role, names in NAMES.items():
        fitting = [title for title in free if role_of(title) == role]
        fitting.sort(key=lambda title: names.split().index(plain_name(title)))
        if role in reading.columns or not fitting:
            continue
        if len(fitting) > 1 and (role in ("x", "y", "longitude", "latitude") or fitting[0] == fitting[1]):
            raise InputError(
                f"{source}: the columns {quoted(fitting)} could each be {role}. "
                f'Rename one, or choose with columns={{"{role}": NAME}} (--column {role}=NAME).'
            )
        roles[role] = fitting[0]
    # Where nothing else says where a scan was taken, these name its room.
    if not {"x", "longitude", "room"} & set(roles) and "room" not in reading.columns:
        places = [title for title in titles if plain_name(title) in _ROOMS and not is_among(title, taken)]
        if places:
            roles["room"] = places[0]
    # Android calls the signal strength "level", which elsewhere is a floor.
    level = next((title for title in free if plain_name(title) == "level"), None)
    if level and "bssid" in roles and "rss" not in roles:
        roles = {role: title for role, title in roles.items() if title != level} | {"rss": level}
    return roles


def check_shape(name: str, rows: int, titles: Sequence[str], reading: Reading) -> None:
    """Refuse a table that is past a limit, before its cells are read."""
    is_long = "bssid" in reading.columns or any(role_of(title) == "bssid" for title in titles)
    check_size(name, rows, "readings" if is_long else "scans")
    check_size(name, rows * len(titles), "cells")


def plain_name(title: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", title).lower())


def _given_roles(titles: Sequence[str], source: str, reading: Reading) -> dict[str, str]:
    roles = {}
    for role, name in reading.columns.items():
        if role not in NAMES:
            raise InputError(
                f'columns maps a role to a column, as in {{"x": "east"}}. {unknown("role", role, NAMES)}'
            )
        if name is not None:
            matches = [title for title in titles if is_among(title, [name])]
            if len(matches) != 1:
                raise InputError(
                    f'{source}: expected one column "{name}" for {role}, among {quoted(titles)}.'
                )
            roles[role] = matches[0]
    return roles
