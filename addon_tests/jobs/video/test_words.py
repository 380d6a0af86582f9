"""How words are lettered, and which voice says them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from avatar_addon.animation.speech import voices
from avatar_addon.animation.speech.languages import language_of
from avatar_addon.core import steps
from avatar_addon.core.extras import has_extra
from avatar_addon.core.report import Report
from avatar_addon.jobs.inputs.speech import NoVoiceError, speech_for
from avatar_addon.jobs.video import lettering, text_layout
from avatar_addon.jobs.video.lettering import Lettering
from avatar_addon.model.avatar import Avatar

needs_models = pytest.mark.skipif(not has_extra("speech"), reason="the speech extra is not installed")
LETTERING = Lettering((720, 720))


def test_only_a_letter_without_a_font_is_a_flaw():
    assert LETTERING.flaws("こんにちは 世界 مرحبا नमस्ते שלום 안녕 👍🏽 👩🏿‍🚀 🇯🇵 ❤️ €→∑") == []
    assert LETTERING.flaws("a Ꮳ") == ['No font here has "Ꮳ", so a box shows in its place.']


def test_an_emoji_is_one_picture_in_its_skin_tone():
    plain, light, dark = (np.array(LETTERING.typeset(emoji)[0], int) for emoji in ("👍", "👍🏻", "👍🏿"))
    assert plain.shape == light.shape == dark.shape
    assert light[..., :3].mean() > dark[..., :3].mean() + 15


def test_a_line_in_one_font_is_as_raqm_sets_it_whole():
    text = "عندي ١٢٣ تفاحة، و٤٥ برتقالة"
    plate = np.array(LETTERING.typeset(text)[0].convert("L"))
    font = ImageFont.truetype(next(lettering._fonts_folder().glob("NotoSansArabic*")), 36)
    whole = Image.new("L", plate.shape[::-1])
    ImageDraw.Draw(whole).text((whole.width / 2, 45), text, 255, font, "ms")
    assert np.corrcoef(plate.ravel(), np.array(whole).ravel())[0, 1] > 0.85


def test_runs_of_both_directions_are_ordered():
    def from_the_left(line):
        return [run.text.strip() for run in LETTERING._runs(line) if run.text.strip()]

    assert from_the_left("שלום Ann Lee עולם") == ["עולם", "Ann Lee", "שלום"]
    assert from_the_left("Say אב 12 גד") == ["Say", "גד", "12", "אב"]


def test_lines_break_between_whole_letters_and_stay_as_they_are_when_set_again():
    assert LETTERING.lines("あ" * 16 + "。いう") == ["あ" * 15, "あ。いう"]
    assert text_layout.clusters_of("क्षि👩🏿‍🚀🇯🇵🇮🇳") == ["क्षि", "👩🏿‍🚀", "🇯🇵", "🇮🇳"]
    for text in ("W" * 80, "👍🏽" * 40, "Hello there. " * 9, "مرحبا " * 7 + "Anna Lee from New York City مرحبا"):
        pages = LETTERING.pages(text)
        assert all(LETTERING.lines(page) == page.split("\n")[:2] for page in pages)
        assert all(LETTERING.typeset(page)[0].width < 720 for page in pages)
        assert "".join("".join(pages).replace("\u200f", "").split()) == text.replace(" ", "")
    assert all(map(text_layout.is_right_to_left, "\n".join(pages).split("\n")))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Hi José, see you at the café 👍🏽", "English"),
        ("π rules", "English"),
        ("Zoë!", "English"),
        ("¡Hola, amigo!", "Spanish"),
        ("Alles Gute zum Geburtstag", "German"),
        ("Bonjour, ça va?", "French"),
        ("今日はOKです", "Japanese"),
        ("你好", "Chinese"),
        ("مرحبا Anna", "Arabic"),
        ("سلام، چطوری؟", "Persian"),
        ("नमस्ते", "Hindi"),
        ("नमस्ते مرحبا", "a mix of scripts"),
    ],
)
def test_languages_are_told_apart(text, name):
    assert language_of(text).name == name


@needs_models
@pytest.mark.slow
def test_a_language_gets_its_own_voice_or_none_and_a_voice_keeps_the_stated_time(tmp_path, monkeypatch):
    def said(text, seconds=None):
        return steps.run(speech_for(Avatar(""), text, None, None, Report(), seconds))[0]

    monkeypatch.setenv("AVAPORT_MODELS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "none"), raising=True)
    with pytest.raises(NoVoiceError, match="Hindi"):
        said("नमस्ते")
    monkeypatch.undo()

    # The English model with Hindi's phonemes stands in for a Hindi voice.
    english = voices.fetch(voices.FEMININE, lambda _done: None)
    hindi = tmp_path / "hi_IN-test-low.onnx"
    hindi.symlink_to(english)
    Path(f"{hindi}.json").write_text(Path(f"{english}.json").read_text().replace('"voice": "en"', '"voice": "hi"'))
    monkeypatch.setenv("AVAPORT_MODELS", str(tmp_path))
    assert voices.installed_for(language_of("नमस्ते")) == str(hindi)
    assert said("नमस्ते").seconds < 2
    assert said("Yes 👍🏽👍🏽").seconds < 1.7
    assert said("Thank you so much for everything", 1.4).seconds == pytest.approx(0.6 + 1.4, abs=0.3)
