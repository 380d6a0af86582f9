"""The add-on's meta as credits, in the words of its version of VRM. Its defaults are the strictest terms."""

from ....formats.vrm import licence
from .groups import Group, snake_case

_NEW_TEXTS = ("version", "copyrightInformation", "contactInformation", "thirdPartyLicenses", "otherLicenseUrl")
_OLD_TEXTS = ("title", "version", "author", "contactInformation", "reference", "otherPermissionUrl", "otherLicenseUrl")
_OLD_PERMISSION = ("Disallow", "Allow")
_OLD_CHOICES = {
    "allowedUserName": ("OnlyAuthor", "ExplicitlyLicensedPerson", "Everyone"),
    "violentUssageName": _OLD_PERMISSION,
    "sexualUssageName": _OLD_PERMISSION,
    "commercialUssageName": _OLD_PERMISSION,
    "licenseName": (
        "Redistribution_Prohibited",
        "CC0",
        "CC_BY",
        "CC_BY_NC",
        "CC_BY_SA",
        "CC_BY_NC_SA",
        "CC_BY_ND",
        "CC_BY_NC_ND",
        "Other",
    ),
}


def terms_of(meta: Group, version: int) -> dict[str, str]:
    texts = _NEW_TEXTS if version else _OLD_TEXTS
    choices = licence.PERMISSIONS if version else _OLD_CHOICES
    terms: dict[str, str | list[str]] = {name: meta.text(snake_case(name)) for name in texts}
    terms |= {name: meta.choice(snake_case(name), values) for name, values in choices.items()}
    if version:
        terms |= {"name": meta.text("vrm_name"), "licenseUrl": licence.LICENCE_URL}
        for name in ("authors", "references"):
            entries = [row.text("value") for row in meta.rows(name)]
            terms[name] = [entry for entry in entries if entry]
    return licence.terms_of({name: value for name, value in terms.items() if value})


def is_filled_in(meta: Group, version: int) -> bool:
    return terms_of(meta, version) != terms_of(Group(), version)
