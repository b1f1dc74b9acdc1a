"""What personal data looks like in a single string."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import phonenumbers
from stdnum import iban, luhn

from lakesynth.codec.kinds.fakes import pool

NAME_LOCALES = ("en_US", "en_GB", "en_IN", "de_DE", "es_ES", "fr_FR", "it_IT", "nl_NL", "pl_PL", "pt_BR", "tr_TR")
PHONE_REGIONS = ("GB", "FR", "DE", "AU", "IN")  # where a national number starts with 0


@dataclass(frozen=True)
class Sign:
    """A form that personal values take, and the test that tells them from other values of that form."""

    sort: str
    form: str
    valid: Callable[[str], bool] = bool
    plain: bool = True  # whether one such value is proof enough; if not, it takes a column of them


def _is_phone(text: str) -> bool:
    def parsed(region: str | None) -> phonenumbers.PhoneNumber:
        return phonenumbers.parse(text, region)

    try:
        if text.startswith("+"):
            return phonenumbers.is_possible_number(parsed(None))
        return any(phonenumbers.is_valid_number(parsed(region)) for region in PHONE_REGIONS)
    except phonenumbers.NumberParseException:
        return False


def _is_ip(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    if address.version == 6:
        return len(text) > 6
    return address.packed[:2] == b"\x0a\x00" or max(address.packed) > 31  # four small numbers are a version


def _has_street_suffix(text: str) -> bool:
    return not set(re.split(r"[\s,.]+", text.title())[2:5]).isdisjoint(pool("street_suffixes"))


def _national(module: str, form: str, plain: bool = True) -> Sign:
    return Sign("national_id", form, import_module(f"stdnum.{module}").is_valid, plain)


SIGNS = (
    Sign("email", r"[\w.%+'-]{1,64}@(?:[\w-]+\.)+[^\W\d_]{2,}"),
    Sign("iban", r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?", lambda text: iban.is_valid(text, False)),
    Sign("card", r"[2-6]\d{3}(?:[ -]?\d){9,15}", lambda text: luhn.is_valid(re.sub("[ -]", "", text))),
    Sign("national_id", r"\d{3}-\d\d-\d{4}"),
    Sign("national_id", r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"),
    _national("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    _national("it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
    _national("es.dni", r"\d{8}-?[A-Z]"),
    _national("se.personnummer", r"(?:\d\d)?\d{6}-\d{4}"),
    _national("cn.ric", r"\d{17}[\dX]"),
    _national("fr.nir", r"[12](?: ?\d){14}"),
    _national("in_.aadhaar", r"\d{4} ?\d{4} ?\d{4}", plain=False),
    _national("pl.pesel", r"\d{11}", plain=False),
    _national("br.cpf", r"\d{11}", plain=False),
    _national("gb.nhs", r"\d{3} ?\d{3} ?\d{4}", plain=False),
    _national("ca.sin", r"\d{3}[ -]?\d{3}[ -]?\d{3}", plain=False),
    _national("nl.bsn", r"\d{9}", plain=False),
    Sign("ip", r"\d{1,3}(?:\.\d{1,3}){3}", _is_ip),
    Sign("ipv6", r"(?:[\da-fA-F]{0,4}:){2,7}[\da-fA-F]{1,4}", _is_ip),
    Sign("phone", r"(?:(?:\+|00)?1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}(?: ?x\d+)?"),
    Sign("phone", r"\+\d(?:[ ()-]{0,2}\d){7,14}", _is_phone),
    Sign("phone", r"\(?0\d{1,4}[ )-]{1,2}\d(?:[ -]?\d){5,8}", lambda text: len(text) > 10 and _is_phone(text), False),
    Sign(
        "street_address",
        r"(?i:\d{1,6}[a-z]?,? (?:[\w.'-]+ ){1,4}(?:street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way"
        r"|court|ct|place|pl|terrace|close|square|highway|hwy|parkway)\b.*|\d{1,4},? (?:rue|avenue|boulevard) .+"
        r"|[\w -]+(?:stra(?:ss|ß)e|str\.|weg|gasse|straat|laan|gatan) \d.*|(?:calle|rua|via|avenida) \D+\d.*)",
        plain=False,
    ),
    Sign("street_address", r"(?s)\d{1,6}(?: [A-Z][\w.'-]*){2}.*", _has_street_suffix, plain=False),
)

_WITHIN = [(re.compile(rf"(?<![\w.-])(?:{sign.form})(?![.-]?\w)"), sign) for sign in SIGNS if sign.plain]
_WORTH_A_LOOK = re.compile(r"@|::|\d\.\d+\.\d+\.\d|(?:\d[ ().:a-f-]{0,3}){8}|\d\d[A-Z]\d{3}|\d ?\d\d ?[A-D]")


def looks_personal(value: str) -> bool:
    """Whether a string plainly is or holds an e-mail, phone, card, IBAN, national id or IP address."""
    if not _WORTH_A_LOOK.search(value):
        return False
    return any(sign.valid(found) for form, sign in _WITHIN for found in form.findall(value))


@cache
def known_names(part: str) -> frozenset[str]:
    """Faker's `first_names` or `last_names` from several countries, case-folded."""
    providers = (import_module(f"faker.providers.person.{locale}").Provider for locale in NAME_LOCALES)
    return frozenset(name.casefold() for provider in providers for name in getattr(provider, part))


def name_sorts(value: str) -> set[str]:
    """Which of name, first_name and last_name the string could be."""
    words = re.sub(r"^(mr|mrs|ms|miss|dr|prof|sir)\.? ", "", value.casefold()).replace(",", ", ").split()
    if not 0 < len(words) <= 5 or not all(re.fullmatch(r"[^\W\d_]+(['-][^\W\d_]+)*[.,]?", word) for word in words):
        return set()
    first, last = known_names("first_names"), known_names("last_names")
    if len(words) == 1:
        return {sort for sort, names in (("first_name", first), ("last_name", last)) if words[0] in names}
    given = words[1:3] if words[0].endswith(",") else words[:1]
    return {"name"} if first.intersection(given) else set()
