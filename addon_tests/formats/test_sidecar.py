from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avatar_addon.core.errors import AvaportError
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.model.components.characteristics import Characteristics, Label

FULL = Characteristics(
    identifier=7,
    name="Zoë",
    gender="Female",
    family=2,
    appearance={"Body": {"BodyHeight": "1.65", "BodyFat": "high"}, "Hair": {"HairColor": "#102030"}},
    clips=(Label("Greeting", "Salute", "hi"),),
    bones=(Label("HeadBones", "Head", "頭"),),
    face=(Label("Visemes", "aa", "vrc.v_aa"),),
    kept=(sidecar.section("Personality", {"Openness": "0.8"}), sidecar.section("HapticProperties", {"Stiffness": "2"})),
)


def read(text):
    return sidecar.decode(text if isinstance(text, bytes) else text.encode(), "look.xml")


def body(inner):
    return read(f"<Avatar><Appearance><Body>{inner}</Body></Appearance></Avatar>").appearance["Body"]


def test_everything_comes_back_and_another_parser_reads_it():
    data = sidecar.encode(FULL, "my avatar.mp4")
    assert read(data) == FULL
    root = ElementTree.fromstring(data)
    assert [child.tag.rpartition("}")[2] for child in root] == [
        "Appearance",
        "Animation",
        "Personality",
        "Control",
        "HapticProperties",
    ]
    assert root.findtext(".//{*}AvatarURL") == "my%20avatar.mp4"


def test_the_example_in_the_docs_is_valid():
    text = (Path(__file__).parents[2] / "docs" / "sidecar.md").read_text(encoding="utf-8")
    example = text.split("```xml\n")[1].split("```")[0].encode()
    assert sidecar.schema().validate(sidecar.parse(example, "example"))
    assert read(example).appearance["Body"]["BodyHeight"] == "1.72"


@given(st.text(min_size=1))
def test_any_name_stays_text(name):
    written = Characteristics(name=name, clips=(Label("Walk", "Walk", name),))
    assert read(sidecar.encode(written)) == written


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_it_is_read_as_editors_save_it(encoding):
    assert read(sidecar.encode(FULL).decode().replace("\n", "\r\n").encode(encoding)) == FULL


def test_wrappers_prefixes_and_misspellings_are_accepted():
    found = read(
        '<v:VWOCInfo xmlns:v="urn:other"><v:AvatarList><v:avatar id="3"><v:AvatarAppereance><v:BODY>'
        "<v:NeckThikness>1.23</v:NeckThikness></v:BODY></v:AvatarAppereance><v:Animation><v:Greetings><v:Salute>"
        "<v:Name>hello</v:Name><v:Uri>a.bvh</v:Uri></v:Salute></v:Greetings></v:Animation></v:avatar></v:AvatarList>"
        "</v:VWOCInfo>"
    )
    assert found == Characteristics(
        3, appearance={"Body": {"NeckThickness": "1.23"}}, clips=(Label("Greeting", "Salute", "hello"),)
    )


@pytest.mark.parametrize(
    "height", [">1.65", ">165", ">1650", "> 1,65 ", ">165 cm", ' unit="Centimeters">165', ' Unit="m">165', ">1.65e0m"]
)
def test_a_height_is_read_in_metres(height):
    assert body(f"<BodyHeight{height}</BodyHeight>") == {"BodyHeight": "1.65"}


def test_any_length_may_state_its_unit_and_colours_may_be_british():
    found = body('<LegLength Unit="cm">80</LegLength><SkinColour>#fff</SkinColour>')
    assert found == {"LegLength": "0.8", "SkinColor": "#fff"}


@pytest.mark.parametrize("leg", ["80", "0.8", "800 mm"])
def test_other_lengths_follow_a_height_in_centimetres_only_if_they_must(leg):
    assert body(f"<BodyHeight>165</BodyHeight><LegLength>{leg}</LegLength>")["LegLength"] == "0.8"


@pytest.mark.parametrize(
    "text, fault",
    [
        ("<Avatar>", "not well-formed"),
        ("<Other/>", "no Avatar element"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><Avatar Name="&e;"/>', "entities"),
        ("<Avatar><Appearance><BodyHeight>tall</BodyHeight></Appearance></Avatar>", 'BodyHeight is "tall"'),
        ('<Avatar><Appearance><BodyHeight Unit="hands">16</BodyHeight></Appearance></Avatar>', "unit of BodyHeight"),
        ("<Avatar>" + " " * 8_000_000 + "</Avatar>", "the limit is"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_the_file(text, fault):
    with pytest.raises(AvaportError, match=f"look.xml.*{fault}"):
        read(text)


_TAGS = st.sampled_from(
    [
        "Appearance",
        "Body",
        "BodyHeight",
        "LegLength",
        "Animation",
        "Walk",
        "Name",
        "Control",
        "BodyFeaturesControl",
        "Extra",
        "Personality",
        "Avatar",
        "x",
    ]
)
_TREES = st.recursive(
    st.sampled_from(["", "1.7", "170", "-1", "high", "1e99", "_x0000_"]),
    lambda inner: st.lists(st.tuples(_TAGS, inner), max_size=4).map(
        lambda pairs: "".join(f"<{t}>{x}</{t}>" for t, x in pairs)
    ),
)


@given(_TREES, _TREES)
def test_whatever_is_read_can_be_written_again(appearance, animation):
    try:
        found = read(
            f"<Avatar><Appearance>{appearance}</Appearance><Animation>{animation}</Animation>{animation}</Avatar>"
        )
    except AvaportError as error:
        assert "BodyHeight" in str(error)
    else:
        assert read(sidecar.encode(found)).appearance.keys() == found.appearance.keys()
