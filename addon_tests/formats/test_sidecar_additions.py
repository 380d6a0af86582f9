"""What people add to a sidecar outlives any number of exports."""

import re
from dataclasses import replace

import pytest
from lxml import etree

from addon_tests.support.avatars import packed, worm
from avatar_addon import api
from avatar_addon.jobs.pipeline.sidecars import read_sidecar
from avatar_addon.model.components.credits import Credits

ADDITIONS = {
    "a comment before the root": ("<Avatar ", "<!-- Checked on Monday -->\n<Avatar "),
    "a comment after the root": ("</Avatar>", "</Avatar>\n<!-- The end -->"),
    "a style sheet": ("<Avatar ", '<?xml-stylesheet href="look.css"?>\n<Avatar '),
    "a comment in a group": ("<BodyHeight", "<!-- with shoes --><BodyHeight"),
    "a comment in a value": ("</BodyHeight>", "<!-- measured --></BodyHeight>"),
    "a comment in a group of its own": ("</Body>", "</Body><Ears><!-- none yet --></Ears>"),
    "a comment in a kept section": (
        "<Control>",
        "<Personality><!-- shy --><Openness>1</Openness></Personality><Control>",
    ),
    "two kept sections": ("</Avatar>", "<Extra><A>1</A></Extra><Extra><B>2</B></Extra></Avatar>"),
    "an attribute of the root": ('ID="1"', 'ID="1" Studio="North &amp; South"'),
    "an attribute in a namespace": ('ID="1"', 'ID="1" xmlns:st="urn:studio" st:shot="12"'),
    "an attribute of a section": ("<Control>", '<Control Name="Main">'),
    "an attribute of an entry": ("<BodyHeight ", '<BodyHeight Source="tape" '),
    "an attribute of one of many": ("<Bone>Bone1", '<Bone Stiff="yes">Bone1'),
    "an element in the root": ("</Avatar>", '<Rights Holder="Us"><Until>2030</Until></Rights></Avatar>'),
    "an empty element": ("</Body>", '<Scar Side="left"/></Body>'),
    "a group that we do not know": ("</Body>", "</Body><Tattoos><Arm>dragon</Arm><Leg>fish</Leg></Tattoos>"),
    "an element in a namespace": ("</Body>", '<st:Mass xmlns:st="urn:studio">70</st:Mass></Body>'),
    "a link": ("</AppearanceResources>", "<Portrait>me.png</Portrait></AppearanceResources>"),
    "a part of the controls": ("</Control>", "<Gamepad><Jump>A</Jump></Gamepad></Control>"),
    "two values of one name": ("</Body>", "</Body><Clothes><Item>hat</Item><Item>scarf</Item></Clothes>"),
    "a second address": (
        "</AppearanceResources>",
        "<AvatarURL>https://example.org/a.mp4</AvatarURL></AppearanceResources>",
    ),
    "a family that is no number": ("<Avatar ", '<Avatar Family="Smith" '),
    "another vocabulary's name": ('Name="Worm"', 'Name="Worm" xmlns:g="urn:game" g:name="Zed" g:kind="g:Hero"'),
    "a remark on a bone": ("</OtherBones>", "</OtherBones><Attach><Hat>Bone1</Hat></Attach>"),
    "an element inside an entry": ("Bone2</Bone>", 'Bone2<Limit degrees="40"/></Bone>'),
    "a credit": ("</Avatar>", '<Credit Term="voice" Value="Jo"/></Avatar>'),
}


@pytest.fixture
def export(tmp_path):
    def exported(avatar=None):
        (tmp_path / "in.mp4").write_bytes(packed(avatar or worm(sides=3, rings=3, frames=3)))
        assert api.convert(tmp_path / "in.mp4", tmp_path / "a.mp4", textures="none").ok
        return tmp_path / "a.mpegv.xml"

    return exported


def edit(sidecar, *changes):
    text = sidecar.read_text("utf-8")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    sidecar.write_text(text, "utf-8")


def outline(sidecar):
    """Every node with its place, whatever the order and the spacing."""
    root = etree.parse(sidecar).getroot()
    nodes = [*root.itersiblings(preceding=True), *root.iter(), *root.itersiblings()]
    return sorted(
        ([each.tag for each in node.iterancestors()], str(node.tag), (node.text or "").strip(), sorted(node.items()))
        for node in nodes
        if getattr(node, "target", "") != "avaport"
    )


@pytest.mark.parametrize("names", [*([name] for name in ADDITIONS), list(ADDITIONS)[::-1]], ids=lambda names: names[0])
def test_additions_stay_once_and_in_their_place(export, names):
    sidecar = export()
    changes = [ADDITIONS[name] for name in names if len(names) == 1 or "section" not in name]
    edit(sidecar, *changes)
    edited, meaning = outline(sidecar), read_sidecar(sidecar)
    second = export().read_bytes()
    assert outline(sidecar) == edited and read_sidecar(sidecar).appearance == meaning.appearance
    assert export().read_bytes() == second


def test_a_comment_stays_beside_its_entry_and_the_entry_follows_the_avatar(export):
    sidecar = export()
    edit(sidecar, ("<Bone>Bone1", "<!-- the middle --><Bone>Bone1"), ADDITIONS["an attribute of an entry"])
    export(worm(bones=4, radius=1.5))
    text = sidecar.read_text("utf-8")
    assert re.search(r"Bone0</Bone>\s*<!-- the middle -->\s*<Bone>Bone1", text)
    assert 'Source="tape"' in text and "Bone3" in text


def test_what_was_added_to_an_entry_that_is_gone_becomes_a_comment(export):
    sidecar = export()
    edit(sidecar, ("<Bone>Bone2", '<Bone Note="keep--me">Bone2'))
    export(worm(bones=2))
    assert "keep" in sidecar.read_text("utf-8")
    assert [label.name for label in read_sidecar(sidecar).bones] == ["Bone0", "Bone1"]


def test_a_remark_on_a_length_does_not_take_its_place(sample, export):
    sidecar = export(sample.with_clips())
    edit(sidecar, ("<AppearanceResources>", "<Before><ArmLength>0.4</ArmLength></Before><AppearanceResources>"))
    edit(sidecar, ("<Avatar ", '<!DOCTYPE Avatar SYSTEM "ours.dtd">\n<Avatar '))
    edited = outline(sidecar)
    assert outline(export(sample.with_clips())) == edited and "ours.dtd" in sidecar.read_text("utf-8")


def test_a_wrapper_and_its_other_children_stay(export):
    sidecar = export()
    edit(sidecar, ("<Avatar ", '<World Name="Ours"><Chair/><Avatar '), ("</Avatar>", "</Avatar></World>"))
    edited = outline(sidecar)
    assert outline(export()) == edited


def test_the_credits_of_the_avatar_before_do_not_stick_to_the_next(export):
    export(replace(worm(), components=(Credits({"author": "First"}),)))
    assert "First" not in export().read_text("utf-8")


def test_an_addition_that_takes_the_place_of_a_group_stays(export):
    sidecar = export()
    misplaced = "<Personality><Openness>1</Openness></Personality>"
    edit(
        sidecar,
        ("</Appearance>", "<Extra><B>c</B></Extra></Appearance>"),
        ("</BodyFeaturesControl>", f"{misplaced}</BodyFeaturesControl>"),
    )
    edited = outline(sidecar)
    assert outline(export()) == edited
