"""Reading a message and its mouth cues."""

import re

import pytest

from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats import cues, message
from avatar_addon.formats.cues import Cue
from avatar_addon.jobs.video.filming import render_message

WORM = 'avatar = "worm.mp4"\nheight = 16\n'


def test_a_message_reads_as_windows_saves_it(write_message, tmp_path):
    (tmp_path / "art").mkdir()
    (tmp_path / "art" / "sky.png").write_bytes(b"picture")
    text = WORM + "Background = 'art\\sky.png'\n[[Clip]]\nsubtitle = 'Grüße'\nexpression = {Swell = 0.5}\n[[Clip]]\n"
    path = write_message("")
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    read = message.read(path)
    assert read.inputs == [path, tmp_path / "worm.mp4", tmp_path / "art" / "sky.png"]
    assert [(part.subtitle, part.expression) for part in read.parts] == [("Grüße", {"Swell": 0.5}), ("", {})]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("fps = 24", "avatar is missing"),
        ('avatar = "none.mp4"', "avatar cannot be used: .*none.mp4. does not exist"),
        ('avatar = "hello.toml"', "avatar cannot be used: .*no type that Avaport reads"),
        (WORM + 'backgrund = "#fff"', "backgrund is unknown; did you mean background"),
        (WORM + 'background = "teal"', "background must be a colour"),
        (WORM + 'background = "hello.toml"', "background cannot be used: .*no picture"),
        (WORM + 'sound = "hello.toml"', "sound cannot be used"),
        (WORM + 'cues = "hello.toml"', "cues cannot be used: .*has none"),
        (WORM + 'cues = "cues.tsv"', r"cues needs visemes.*\[mouth\]"),
        (WORM + 'mouth.D = "Open"', 'mouth.D names "Open".*it has "Swell"'),
        (WORM + "width = 641", "width must be even"),
        (WORM + "[clip]", r"clip must be written as \[\[clip\]\]"),
        (WORM + "[[clip]]\n[[clip]]\nseconds = nan", r"clip\[2\].seconds must be from"),
        (WORM + '[[clip]]\nname = "Wave"', r'clip\[1\].name cannot be used: .*it has "Sway"'),
        (WORM + '[[clip]]\nexpression = "happy"', r'clip\[1\].expression names "happy"'),
        (WORM + '[[clip]]\nfile = "cues.tsv"', r"clip\[1\].file cannot be used: .*no humanoid"),
    ],
)
def test_mistakes_are_reported_by_key(write_message, tmp_path, text, fault):
    (tmp_path / "cues.tsv").write_text("0.00\tD\n0.50\tX\n")
    path = write_message(text)
    with pytest.raises(AvaportError, match=f'^In "{re.escape(str(path))}", {fault}'):
        steps.run(render_message(Report(), Settings(), path, tmp_path / "out.mp4"))
    assert not (tmp_path / "out.mp4").exists()


def test_the_avatar_is_not_written_over(write_message, tmp_path):
    with pytest.raises(AvaportError, match="is an input"):
        steps.run(render_message(Report(), Settings(), write_message(WORM), tmp_path / "worm.mp4"))


@pytest.mark.parametrize(
    "text",
    [
        "0.00\tB\n0.25\tD\n1.50\tX\n",
        "\ufeffstart;shape\r\n0,00;b\r\n\r\n0,25;d\r\n1,5;x\r\n;\r\n",
        '"0","B"\n"0.25","D"\n"1.5","X"',
        "# by hand\n0 B\n.25  D\n1.5 X",
        '{"mouthCues": [{"start": 0, "end": 0.25, "value": "B"}, {"start": 0.25, "end": 1.5, "value": "D"}]}',
        '<?xml version="1.0"?><rhubarbResult><mouthCues><mouthCue start="0.00" end="0.25">B</mouthCue>'
        '<mouthCue start="0.25" end="1.50">D</mouthCue></mouthCues></rhubarbResult>',
    ],
)
def test_every_form_of_cues_reads_the_same(tmp_path, text):
    (tmp_path / "cues").write_bytes(text.encode())
    assert cues.read(tmp_path / "cues") == [Cue(0, "B"), Cue(0.25, "D"), Cue(1.5, "X")]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("0.0\tA\n0.5\tQ", 'line 2 has the shape "Q"'),
        ("0.5\tA\n0.2\tB", "line 2 starts before"),
        ("n/a\tA\n0.5\tB", 'line 1 starts at "n/a"'),
        ("0:01\tA", 'line 1 starts at "0:01"'),
        ("MohoSwitch1\n1 X", "it counts in frames"),
        ('{"mouthCues": [1]}', 'it needs "mouthCues"'),
        ("<rhubarbResult>", "not well-formed"),
    ],
)
def test_bad_cues_name_the_cause(tmp_path, text, fault):
    (tmp_path / "cues").write_text(text)
    with pytest.raises(AvaportError, match=fault):
        cues.read(tmp_path / "cues")
