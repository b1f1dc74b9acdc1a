"""What a column's name and type say about it, with no look at its values."""

import re

from lakesynth.codec.field import Field
from lakesynth.codec.kinds.identifier import holds_identifiers
from lakesynth.codec.kinds.personal import holds


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SUBJECTS = _words(
    "applicant borrower buyer cardholder citizen claimant client cust customer donor driver emp employee guest holder "
    "individual insured member participant passenger patient person player policyholder resident respondent student "
    "subject subscriber taxpayer user visitor voter worker"
)
PEOPLE = SUBJECTS | _words(
    "agent artist author beneficiary billing birth child contact display doctor father full guardian kin legal "
    "manager mother nurse owner parent payee payer physician preferred recipient rep seller sender shipping spouse "
    "staff teacher"
)
THINGS = _words(
    "account asset bank branch brand business campaign category city claim company country county department device "
    "event file host invoice item merchant model order org organisation organization payment place plan policy product "
    "project region school session shop site state station store street supplier team ticket town transaction vendor "
    "vehicle visit"
)
CODE_LISTS = _words(
    "category channel class colour color country currency education gender grade group kind language level method "
    "postal priority race reason region role segment sex state status tier type zip"
)
MEASURES = _words(
    "age amount area at avg balance bytes cents cost count created date day days distance duration epoch gdp height "
    "hour income length max mean millis min month ms population price qty quantity quarter rank rate revenue salary "
    "sales score seconds size sum time timestamp total ts updated value volume wage week weight year"
)
ID_WORDS = _words("id uuid guid uid pk fk sk identifier mrn")
NUMBER_WORDS = _words("no nr num nbr number key ref reference")
ORDINALS = _words("attempt floor house line page part round room seat seq sequence step version")
NOT_VALUES = _words("has is was use uses num n no total count number avg max min")

_NUMBER = "(number|num|nbr|no|nr)"
_NAMES = {  # each is matched against the last words of a name, run together
    "email": "e?mail(address|addr|id)?",
    "ipv6": "ipv6(address|addr)?",
    "ip": "ip(v4)?(address|addr)?|remoteaddr",
    "phone": f"((tele|cell|mobile|home|work)?phone|tel|fax|msisdn|telefon|telefono){_NUMBER}?"
    f"|(mobile|cell|contact){_NUMBER}",
    "national_id": f"(ssn|nino|cpf|dni|bsn|pesel|aadhaar|personnummer|passport|(national|tax)id){_NUMBER}?"
    f"|(socialsecurity|nationalinsurance|ni|nhs|idcard|(drivers?|driving)licen[cs]e){_NUMBER}",
    "card": f"((credit|debit|payment)?card|cc){_NUMBER}",
    "iban": f"iban{_NUMBER}?",
    "account": f"(bank)?(account|acct){_NUMBER}",
    "user_name": "(user|login|screen|nick)name",
    "first_name": "(first|given|middle|fore|christian|f)name|vorname|prenom",
    "last_name": "(last|family|maiden|sur|l)name|nachname|apellido",
    "street_address": "(street|home|mailing|postal)?(address|addr)(line)?|street(name|line)?",
}
_NAMES_OF_STRINGS = {  # as numbers, these are counts or flags
    "card": "(credit|debit)card",
    "account": "bankaccount",
    "user_name": "login",
    "phone": "mobile",
}
_NOT_STREETS = _words("mac web wallet contract server host memory hardware url network bitcoin")


def personal_by_name(field: Field) -> str | None:
    """The sort of personal data that the field's name and struct path announce, if its type can hold that."""
    words = [word for word in field.words if not word.isdigit() or word in ("4", "6")] or [""]
    parent = _parent(field)
    while len(words) > 1 and words[-1] in ("home", "work", "primary", "secondary", "raw", "text", "str"):
        words = words[:-1]
    if words in (["first"], ["last"], ["given"], ["family"], ["middle"]) and parent[-1:] == ["name"]:
        words = [*words, "name"]
    if (
        (len(words) > 1 and words[0] in NOT_VALUES)
        or {"has", "is", "per"} & set(words)
        or (field.is_number and "by" in words)
    ):
        return None
    words = parent + words
    endings = ["".join(words[at:]) for at in range(len(words))]
    endings += [ending.removeprefix(person) for ending in endings for person in PEOPLE if ending.startswith(person)]
    patterns = [*_NAMES.items(), *([] if field.is_number else _NAMES_OF_STRINGS.items())]
    for sort, pattern in patterns:
        if any(re.fullmatch(pattern, ending) for ending in endings):
            elsewhere = sort == "street_address" and _NOT_STREETS & set(words)
            return sort if holds(field, sort) and not elsewhere else None
    of_person = words == ["name"] or any(ending.endswith("name") and ending[:-4] in PEOPLE for ending in endings)
    return "name" if of_person and holds(field, "name") else None


def named_like_id(field: Field) -> bool:
    """Whether the field is named as identifiers are, and has a type that can hold one."""
    words = [word for word in field.words if not word.isdigit()]
    if not words or not holds_identifiers(field) or words[0] in ("has", "is"):
        return False
    if words[-1] in ID_WORDS or words[-1].endswith(("uuid", "guid")) or _stem(words[-1]) != words[-1]:
        return True
    if words[0] in ID_WORDS:
        return not set(words) & (CODE_LISTS | MEASURES | {"verified", "valid", "checked", "flag"})
    plural = re.search("[^s]s$", "".join(words[-2:-1]))
    counted = plural or set(words[-2:-1]) & (CODE_LISTS | MEASURES | ORDINALS)
    return words[-1] in NUMBER_WORDS and not counted and words not in (["num"], ["number"])


def named_like_person(field: Field) -> bool:
    """Whether the field is named as the identifier of a person is."""
    words = [_stem(word) for word in field.words if word not in ID_WORDS | NUMBER_WORDS] or _parent(field)
    if not words or words[-1] not in SUBJECTS:
        return False
    return named_like_id(field) or (len(field.words) == 1 and holds_identifiers(field))


def _stem(word: str) -> str:
    """Strip the ending from a run-together name such as customerid."""
    stem = re.sub("(id|key|no|num|number)$", "", word)
    return stem if stem in SUBJECTS | THINGS | {"row", "record"} else word


def _parent(field: Field) -> list[str]:
    return field.model_copy(update={"path": field.path[:-1]}).words if len(field.path) > 1 else []
