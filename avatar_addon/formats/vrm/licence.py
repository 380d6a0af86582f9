"""A VRM's meta as an avatar's credits, in the words of its own version. Terms are never loosened."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode

from ...core.errors import SettingsError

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
_LISTS, _APART, _ORIGINAL = ("authors", "references"), "; ", "originalTerms"
_OLD_TEXTS = {
    "title": "name",
    "version": "version",
    "author": "authors",
    "contactInformation": "contactInformation",
    "reference": "references",
}
_OLD_USERS = ("OnlyAuthor", "ExplicitlyLicensedPerson", "Everyone")
_OLD_USES = {"violentUssageName": "allowExcessivelyViolentUsage", "sexualUssageName": "allowExcessivelySexualUsage"}
_OLD_TERMS = (
    "allowedUserName",
    *_OLD_USES,
    "commercialUssageName",
    "otherPermissionUrl",
    "licenseName",
    "otherLicenseUrl",
)


def terms_of(meta: Mapping[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        return (
            _APART.join(map(str, value))
            if isinstance(value, list)
            else value
            if isinstance(value, str)
            else json.dumps(value)
        )

    extras = meta["extras"] if isinstance(meta.get("extras"), dict) else {}
    stated = {**meta, _ORIGINAL: extras.get(_ORIGINAL)}
    others = {"texture", "thumbnailImage", "extras", "extensions"}
    terms = {name: text(value) for name, value in stated.items() if name not in others and value not in (None, [])}
    return {_plain(name): _plain(value) for name, value in terms.items()}


def _plain(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "")


def are_old(terms: Mapping[str, str]) -> bool:
    return "licenseName" in terms or "allowedUserName" in terms


def are_a_vrms(terms: Mapping[str, str]) -> bool:
    return are_old(terms) or "licenseUrl" in terms


def bar_to_changes(terms: Mapping[str, str]) -> str:
    """The term that forbids changing the avatar, or sharing a changed one; empty if none does."""
    if not are_old(terms):
        return "modification: prohibited" if are_a_vrms(terms) and not _rank(terms, "modification") else ""
    links = terms.get("otherLicenseUrl", "") + "&" + terms.get("otherPermissionUrl", "")
    if found := re.search(r"\bmodification=(disallow|prohibited)", links):
        return f"modification: {found[1]}"
    return f"licenseName: {terms['licenseName']}" if terms.get("licenseName", "").endswith("_ND") else ""


def with_given(terms: Mapping[str, str], author: str | None, given: Sequence[str]) -> dict[str, str]:
    """With what the user has typed, each as TERM=VALUE. Terms that a VRM came with can only become stricter."""
    result = dict(_upgraded(terms) if given else terms)
    for name, value in map(_parsed, given):
        looser = name not in PERMISSIONS or _rank({name: value}, name) > _rank(result, name)
        if (
            looser
            and are_a_vrms(terms)
            and name not in {"name", "version"}
            and (name in PERMISSIONS or result.get(name))
        ):
            now = result.get(name) or PERMISSIONS[name][0]
            raise SettingsError(
                f'The avatar came with the term "{name}: {now}", which is never loosened; leave it out.'
            )
        result[name] = value
    if author and author.strip():
        field = "author" if are_old(result) else "authors"
        earlier = (result.get(field) or _maker(result)).split(_APART)
        result[field] = _APART.join(filter(None, dict.fromkeys([*earlier, author.strip()])))
    return result


def _parsed(given: str) -> tuple[str, str]:
    word, _, value = (part.strip() for part in given.partition("="))
    known = {name.lower(): name for name in (*PERMISSIONS, *_TEXTS)}
    if not (name := known.get(word.lower())) or not value:
        raise SettingsError(f'Give a licence term as TERM=VALUE, not "{given}"; there are {", ".join(known.values())}.')
    values = {each.lower(): each for each in PERMISSIONS.get(name, (value,))}
    if value.lower() not in values:
        raise SettingsError(f'Give {name} as one of {", ".join(values.values())}, not "{value}".')
    return name, values[value.lower()]


def _rank(terms: Mapping[str, str], name: str) -> int:
    return PERMISSIONS[name].index(terms[name]) if terms.get(name) in PERMISSIONS[name] else 0


def _maker(terms: Mapping[str, str]) -> str:
    return next((terms[name] for name in ("authors", "author", "creator", "authorName") if terms.get(name)), "")


def has_author(terms: Mapping[str, str]) -> bool:
    return bool(_maker(terms))


def new_meta(terms: Mapping[str, str], name: str) -> dict[str, Any]:
    terms = _upgraded(terms)
    meta: dict[str, Any] = {"name": name or "Avatar", "authors": ["Unknown"], "licenseUrl": LICENCE_URL}
    meta |= {term: terms[term] for term in _TEXTS if term in terms and (terms[term] or term != "name")}
    meta |= {term: terms[term].split(_APART) for term in _LISTS if terms.get(term)}
    for term, values in (each for each in PERMISSIONS.items() if each[0] in terms or not are_a_vrms(terms)):
        meta[term] = bool(_rank(terms, term)) if values is _YES_OR_NO else values[_rank(terms, term)]
    if terms.get("licenseUrl", LICENCE_URL) != LICENCE_URL:  # apps refuse any other there
        meta["otherLicenseUrl"] = " ".join(filter(None, [terms["licenseUrl"], meta.get("otherLicenseUrl")]))
    return meta | ({"extras": {_ORIGINAL: terms[_ORIGINAL]}} if _ORIGINAL in terms else {})


def _upgraded(terms: Mapping[str, str]) -> dict[str, str]:
    """In the words of 1.0. Of the rest, only CC0 and CC BY can be said in those."""
    if not are_old(terms):
        notices = [
            f"{name}: {text}" for name, text in terms.items() if name in {"rights", "license", "usageRestrictions"}
        ]
        others = {
            "authors": _maker(terms),
            "copyrightInformation": _APART.join(filter(None, [terms.get("copyright"), *notices])),
        }
        return {name: text for name, text in others.items() if text} | dict(terms)
    kind, user = terms.get("licenseName", ""), terms.get("allowedUserName")
    is_free, links = kind in {"CC0", "CC_BY"}, [terms.get("otherLicenseUrl"), terms.get("otherPermissionUrl")]
    if kind.startswith("CC"):
        deed = "publicdomain/zero/1.0" if kind == "CC0" else f"licenses/{kind[3:].lower().replace('_', '-')}/4.0"
        links.append(f"https://creativecommons.org/{deed}/")
    ranks: dict[str, int] = {
        "avatarPermission": _OLD_USERS.index(user) if user in _OLD_USERS else 0,
        "commercialUsage": terms.get("commercialUssageName") == "Allow" and "_NC" not in kind,
        "creditNotation": kind == "CC0",
        "modification": 0 if bar_to_changes(terms) else 2 if is_free else kind.startswith("CC"),
        "allowRedistribution": is_free,
    } | {new: terms.get(old) == "Allow" for old, new in _OLD_USES.items()}
    address, _, query = terms.get("otherLicenseUrl", "").partition("?")
    if address == LICENCE_URL:  # as `old_meta` has put them
        links, stated = links[1:], dict(parse_qsl(query))
        ranks |= {
            name: _rank(stated, name) for name in PERMISSIONS if name not in {"avatarPermission", *_OLD_USES.values()}
        }
        ranks["allowRedistribution"] *= kind == "Other"
        ranks["commercialUsage"] = min(ranks["commercialUsage"], 1 + (terms.get("commercialUssageName") == "Allow"))
    return (
        {new: terms[old] for old, new in _OLD_TEXTS.items() if terms.get(old)}
        | {name: PERMISSIONS[name][rank] for name, rank in ranks.items()}
        | ({"otherLicenseUrl": link} if (link := next(filter(None, links), None)) else {})
        | {
            "licenseUrl": LICENCE_URL,
            _ORIGINAL: ", ".join(f"{name}={terms[name]}" for name in _OLD_TERMS if terms.get(name)),
        }
    )


def old_meta(terms: Mapping[str, str], name: str) -> dict[str, Any]:
    """Terms that 0.x has no field for go into its licence's address, as VRoid Hub puts its own."""
    if are_old(terms):
        return {term: terms[term] for term in (*_OLD_TEXTS, *_OLD_TERMS) if term in terms}
    new, terms = new_meta(terms, name), _upgraded(terms)
    query = urlencode({term: values[_rank(terms, term)] for term, values in PERMISSIONS.items()})
    notices = [*new.get("references", ()), new.get("copyrightInformation"), new.get("thirdPartyLicenses")]
    least_for_profit = 1 if "commercialUssageName=Allow" in terms.get(_ORIGINAL, "") else 2
    return {old: "Allow" if new.get(term) else "Disallow" for old, term in _OLD_USES.items()} | {
        "title": new["name"],
        "version": new.get("version", ""),
        "author": _APART.join(new["authors"]),
        "contactInformation": new.get("contactInformation", ""),
        "reference": _APART.join(filter(None, notices)),
        "allowedUserName": _OLD_USERS[_rank(terms, "avatarPermission")],
        "commercialUssageName": "Allow" if _rank(terms, "commercialUsage") >= least_for_profit else "Disallow",
        "otherPermissionUrl": new.get("otherLicenseUrl", ""),
        "licenseName": "Other" if new.get("allowRedistribution") else "Redistribution_Prohibited",
        "otherLicenseUrl": f"{LICENCE_URL}?{query}",
    }
