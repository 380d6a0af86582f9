"""A VRM's meta as an avatar's credits, in the words of its own version. Terms are never loosened.

Terms are translated only when the other version is written. Where that has no exact word, it gets the next stricter
one, and the original wording travels beside it. "Ussage" is how VRM 0.x spells it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode

from ...core.errors import SettingsError
from ..gltf.entries import valid_text
from ..gltf.extras import term_as_text

LICENCE_URL = "https://vrm.dev/licenses/1.0/"
_YES_OR_NO = ("false", "true")
PERMISSIONS = {
    "avatarPermission": ("onlyAuthor", "onlySeparatelyLicensedPerson", "everyone"),
    "commercialUsage": ("personalNonProfit", "personalProfit", "corporation"),
    "creditNotation": ("required", "unnecessary"),
    "modification": ("prohibited", "allowModification", "allowModificationRedistribution"),
    "allowRedistribution": _YES_OR_NO,
    "allowExcessivelyViolentUsage": _YES_OR_NO,
    "allowExcessivelySexualUsage": _YES_OR_NO,
    "allowPoliticalOrReligiousUsage": _YES_OR_NO,
    "allowAntisocialOrHateUsage": _YES_OR_NO,
}
"""The strictest value first; an absent term has that."""
_TEXTS = ("name", "version", "copyrightInformation", "contactInformation", "thirdPartyLicenses", "otherLicenseUrl")
_LISTS = ("authors", "references")
_SEPARATOR = "; "
"""Between the members of a list, which credits hold as one text."""
_ORIGINAL = "originalTerms"
"""The key in a 1.0 meta's extras that keeps the 0.x terms from which it was translated."""
_NOT_TERMS = {"texture", "thumbnailImage", "extras", "extensions"}
_AUTHOR_TERMS = ("authors", "author", "creator", "authorName")
_NOTICE_TERMS = {"rights", "license", "usageRestrictions"}
"""Of formats other than VRM."""
_OLD_TEXTS = {
    "title": "name",
    "version": "version",
    "author": "authors",
    "contactInformation": "contactInformation",
    "reference": "references",
}
_OLD_USERS = ("OnlyAuthor", "ExplicitlyLicensedPerson", "Everyone")
"""In the order of the values of avatarPermission."""
_OLD_USES = {"violentUssageName": "allowExcessivelyViolentUsage", "sexualUssageName": "allowExcessivelySexualUsage"}
_OLD_TERMS = (
    "allowedUserName",
    *_OLD_USES,
    "commercialUssageName",
    "otherPermissionUrl",
    "licenseName",
    "otherLicenseUrl",
)
_SAID_EXACTLY_BY_OLD = {"avatarPermission", *_OLD_USES.values()}
_FREE_LICENCES = {"CC0", "CC_BY"}
"""The only ones of 0.x that the words of 1.0 can say in full."""


def terms_of(meta: Mapping[str, Any]) -> dict[str, str]:
    """From the meta of either version."""
    extras = meta["extras"] if isinstance(meta.get("extras"), dict) else {}
    stated = {**meta, _ORIGINAL: extras.get(_ORIGINAL)}
    terms = {}
    for name, value in stated.items():
        if name not in _NOT_TERMS and value not in (None, []):
            terms[valid_text(name)] = valid_text(term_as_text(value))
    return terms


def are_old(terms: Mapping[str, str]) -> bool:
    return "licenseName" in terms or "allowedUserName" in terms


def are_a_vrms(terms: Mapping[str, str]) -> bool:
    return are_old(terms) or "licenseUrl" in terms


def has_author(terms: Mapping[str, str]) -> bool:
    return bool(_author(terms))


def bar_to_changes(terms: Mapping[str, str]) -> str:
    """The term that forbids changing the avatar, or sharing a changed one; empty if none does."""
    if not are_old(terms):
        is_barred = are_a_vrms(terms) and _permission(terms, "modification") == "prohibited"
        return "modification: prohibited" if is_barred else ""
    links = terms.get("otherLicenseUrl", "") + "&" + terms.get("otherPermissionUrl", "")
    in_a_link = re.search(r"\bmodification=(disallow|prohibited)", links)
    if in_a_link:
        return f"modification: {in_a_link[1]}"
    licence_name = terms.get("licenseName", "")
    return f"licenseName: {licence_name}" if licence_name.endswith("_ND") else ""


def with_given(terms: Mapping[str, str], author: str | None, given: Sequence[str]) -> dict[str, str]:
    """With what the user has typed, each as TERM=VALUE. Terms that a VRM came with can only become stricter."""
    result = _in_new_words(terms) if given else dict(terms)
    for name, value in map(_parse_given, given):
        if are_a_vrms(terms) and _may_loosen(result, name, value):
            present = result.get(name) or PERMISSIONS[name][0]
            raise SettingsError(
                f'The avatar came with the term "{name}: {present}", which is never loosened; leave it out.'
            )
        result[name] = value
    if author and author.strip():
        field = "author" if are_old(result) else "authors"
        earlier = (result.get(field) or _author(result)).split(_SEPARATOR)
        each_once = dict.fromkeys([*earlier, author.strip()])
        result[field] = _joined(*each_once)
    return result


def new_meta(terms: Mapping[str, str], name: str) -> dict[str, Any]:
    """For VRM 1.0. `name` serves if the terms have none."""
    terms = _in_new_words(terms)
    meta: dict[str, Any] = {
        "name": terms.get("name") or name or "Avatar",
        "authors": ["Unknown"],
        "licenseUrl": LICENCE_URL,
    }
    for term in _TEXTS:
        if term in terms:
            meta.setdefault(term, terms[term])
    for term in _LISTS:
        if terms.get(term):
            meta[term] = terms[term].split(_SEPARATOR)
    for term, values in PERMISSIONS.items():
        if term in terms or not are_a_vrms(terms):
            value = _permission(terms, term)
            meta[term] = (value == "true") if values is _YES_OR_NO else value
    if terms.get("licenseUrl", LICENCE_URL) != LICENCE_URL:  # apps refuse any other there
        meta["otherLicenseUrl"] = _joined(terms["licenseUrl"], meta.get("otherLicenseUrl"), separator=" ")
    if _ORIGINAL in terms:
        meta["extras"] = {_ORIGINAL: terms[_ORIGINAL]}
    return meta


def old_meta(terms: Mapping[str, str], name: str) -> dict[str, Any]:
    """For VRM 0.x. Terms that it has no field for go into its licence's address, as VRoid Hub puts its own."""
    if are_old(terms):
        return {term: terms[term] for term in (*_OLD_TEXTS, *_OLD_TERMS) if term in terms}
    new = new_meta(terms, name)
    terms = _in_new_words(terms)
    query = urlencode({term: _permission(terms, term) for term in PERMISSIONS})
    notices = [*new.get("references", ()), new.get("copyrightInformation"), new.get("thirdPartyLicenses")]
    uses = {old: "Allow" if new.get(term) else "Disallow" for old, term in _OLD_USES.items()}
    return uses | {
        "title": new["name"],
        "version": new.get("version", ""),
        "author": _SEPARATOR.join(new["authors"]),
        "contactInformation": new.get("contactInformation", ""),
        "reference": _joined(*notices),
        "allowedUserName": _OLD_USERS[_looseness(terms, "avatarPermission")],
        "commercialUssageName": "Allow" if _allows_all_commerce(terms) else "Disallow",
        "otherPermissionUrl": new.get("otherLicenseUrl", ""),
        "licenseName": "Other" if new.get("allowRedistribution") else "Redistribution_Prohibited",
        "otherLicenseUrl": f"{LICENCE_URL}?{query}",
    }


def _looseness(terms: Mapping[str, str], name: str) -> int:
    """A permission's place among its values. One that is absent or unknown is the strictest, 0."""
    values = PERMISSIONS[name]
    return values.index(terms[name]) if terms.get(name) in values else 0


def _permission(terms: Mapping[str, str], name: str) -> str:
    return PERMISSIONS[name][_looseness(terms, name)]


def _author(terms: Mapping[str, str]) -> str:
    return next((terms[name] for name in _AUTHOR_TERMS if terms.get(name)), "")


def _joined(*texts: str | None, separator: str = _SEPARATOR) -> str:
    """Without those that are empty."""
    return separator.join(text for text in texts if text)


def _parse_given(given: str) -> tuple[str, str]:
    """The term and its value, as VRM spells them."""
    typed_name, _, typed_value = (part.strip() for part in given.partition("="))
    names = {name.lower(): name for name in (*PERMISSIONS, *_TEXTS)}
    name = names.get(typed_name.lower())
    if not name or not typed_value:
        raise SettingsError(f'Give a licence term as TERM=VALUE, not "{given}"; there are {", ".join(names.values())}.')
    if name not in PERMISSIONS:
        return name, typed_value
    for value in PERMISSIONS[name]:
        if value.lower() == typed_value.lower():
            return name, value
    raise SettingsError(f'Give {name} as one of {", ".join(PERMISSIONS[name])}, not "{typed_value}".')


def _may_loosen(terms: Mapping[str, str], name: str, value: str) -> bool:
    """Texts cannot be compared, so any that is there must stay, unless it is only the avatar's name or version."""
    if name in PERMISSIONS:
        return PERMISSIONS[name].index(value) > _looseness(terms, name)
    return name not in {"name", "version"} and bool(terms.get(name))


def _allows_all_commerce(terms: Mapping[str, str]) -> bool:
    """0.x does not tell a person's profit from a company's, so the former is enough only if it came from there."""
    usage = _permission(terms, "commercialUsage")
    was_allowed = "commercialUssageName=Allow" in terms.get(_ORIGINAL, "")
    return usage == "corporation" or (usage == "personalProfit" and was_allowed)


def _in_new_words(terms: Mapping[str, str]) -> dict[str, str]:
    """As terms of 1.0."""
    return _translated_from_old(terms) if are_old(terms) else _with_authors_and_notice(terms)


def _with_authors_and_notice(terms: Mapping[str, str]) -> dict[str, str]:
    """Those two of 1.0's terms, from what other formats call them. Terms that are there stay."""
    notices = [f"{name}: {text}" for name, text in terms.items() if name in _NOTICE_TERMS]
    derived = {"authors": _author(terms), "copyrightInformation": _joined(terms.get("copyright"), *notices)}
    return {name: text for name, text in derived.items() if text} | dict(terms)


def _translated_from_old(old: Mapping[str, str]) -> dict[str, str]:
    new = {new_name: old[old_name] for old_name, new_name in _OLD_TEXTS.items() if old.get(old_name)}
    new |= _permissions_in_fields(old)
    licence_link = old.get("otherLicenseUrl", "")
    address, _, query = licence_link.partition("?")
    if address == LICENCE_URL:  # as `old_meta` has put them
        new |= _permissions_in_query(query, old)
        licence_link = ""
    # 1.0 has one field for them all, and apps show no other.
    links = [licence_link or _creative_commons_link(old.get("licenseName", "")), old.get("otherPermissionUrl")]
    if any(links):
        new["otherLicenseUrl"] = _joined(*dict.fromkeys(links), separator=" ")
    new["licenseUrl"] = LICENCE_URL
    new[_ORIGINAL] = ", ".join(f"{name}={old[name]}" for name in _OLD_TERMS if old.get(name))
    return new


def _permissions_in_fields(old: Mapping[str, str]) -> dict[str, str]:
    """Those of 1.0 that follow from the fields of 0.x."""
    licence_name = old.get("licenseName", "")
    user = old.get("allowedUserName", "")
    user_looseness = _OLD_USERS.index(user) if user in _OLD_USERS else 0
    allows_profit = old.get("commercialUssageName") == "Allow" and "_NC" not in licence_name
    is_free = licence_name in _FREE_LICENCES
    if bar_to_changes(old) or not licence_name.startswith("CC"):
        modification = "prohibited"
    elif is_free:
        modification = "allowModificationRedistribution"
    else:
        modification = "allowModification"
    permissions = {
        "avatarPermission": PERMISSIONS["avatarPermission"][user_looseness],
        "commercialUsage": "personalProfit" if allows_profit else "personalNonProfit",
        "creditNotation": "unnecessary" if licence_name == "CC0" else "required",
        "modification": modification,
        "allowRedistribution": "true" if is_free else "false",
    }
    for old_name, new_name in _OLD_USES.items():
        permissions[new_name] = "true" if old.get(old_name) == "Allow" else "false"
    return permissions


def _permissions_in_query(query: str, old: Mapping[str, str]) -> dict[str, str]:
    """Those that 0.x cannot say exactly. Where its own fields are stricter than the query, they count."""
    stated = dict(parse_qsl(query))
    permissions = {name: _permission(stated, name) for name in PERMISSIONS if name not in _SAID_EXACTLY_BY_OLD}
    if old.get("licenseName") != "Other":
        permissions["allowRedistribution"] = "false"
    if permissions["commercialUsage"] == "corporation" and old.get("commercialUssageName") != "Allow":
        permissions["commercialUsage"] = "personalProfit"
    return permissions


def _creative_commons_link(licence_name: str) -> str:
    """For a name of 0.x, such as CC_BY_SA; empty for a licence of another kind."""
    if licence_name == "CC0":
        return "https://creativecommons.org/publicdomain/zero/1.0/"
    if not licence_name.startswith("CC"):
        return ""
    conditions = licence_name[len("CC_") :].lower().replace("_", "-")
    return f"https://creativecommons.org/licenses/{conditions}/4.0/"
