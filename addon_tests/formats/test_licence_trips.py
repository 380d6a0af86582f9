from pathlib import Path

import pytest

from addon_tests.support import avatars
from addon_tests.support.glb import exact_glb
from avatar_addon.core.errors import SettingsError
from avatar_addon.core.report import Report
from avatar_addon.formats.vrm import licence, reading
from avatar_addon.jobs.pipeline import registry
from avatar_addon.model.components.credits import Credits

STATED = {"authors": "A, Inc.; B", "commercialUsage": "personalProfit", "allowRedistribution": "true"}
TERMS = licence.terms_of(licence.new_meta(STATED | {"otherLicenseUrl": "https://example.com/terms"}, "Worm"))
WORM = avatars.worm().with_clips().with_components(Credits(TERMS))


def test_terms_come_back_from_vrm_0():
    assert licence.terms_of(licence.new_meta(licence.old_meta(TERMS, "Worm"), "Worm")).items() >= TERMS.items()


def test_a_given_term_changes_no_other():
    old = {"licenseName": "CC_BY", "commercialUssageName": "Allow"}
    stricter = licence.with_given(old, None, ["allowRedistribution=false"])
    assert licence.old_meta(stricter, "Worm")["commercialUssageName"] == "Allow"


def test_terms_cannot_be_loosened_by_way_of_glb():
    back = reading.decode(exact_glb(WORM.with_clips()), Path("a.glb"), Report(), None)
    assert back.credits == TERMS
    with pytest.raises(SettingsError, match="never loosened"):
        licence.with_given(back.credits, None, ["avatarPermission=everyone"])


def test_fbx_says_that_it_drops_them():
    registry.WRITTEN[".fbx"].warn_of_losses(WORM, report := Report())
    assert "author and licence" in " ".join(report.warnings)
