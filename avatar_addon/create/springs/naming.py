"""What the names of bones, meshes and materials say about swinging."""

import re
from typing import Literal

import numpy as np

from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ...model.mesh import Mesh

Kind = Literal["hair", "skirt", "tail", "ear", "ribbon"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")
_KINDS: dict[Kind, str] = {
    "ribbon": r"ribbon|\b(ear ?rings?|scarf|tassels?|(neck)?tie|strings?|sash|sleeves?|antennae?)\b|リボン|袖",
    "hair": r"(?<!c)hair|(pony|pig|twin) ?tail|\b(wig|braids?|bangs?|fringe|ahoge|kami|mane)\b|髪|アホ毛|ポニテ",
    "skirt": r"skirt|\b(dress|gown|coat|cape|cloak|robe|apron|mantle|loincloth)\b|スカート|マント",
    "tail": r"\b(tails?|shippo)\b|尻尾|しっぽ",
    "ear": r"\b([lr]?ears?|mimi)\b|耳",
}
"""The first that matches holds, so a hair ribbon is a ribbon and a coat's tail is a skirt."""
_BODY = re.compile(
    r"twist|finger|thumb|\b(root|armature|hips?|pelvis|spine|chest|torso|neck|head|shoulder|clavicle|collar|"
    r"(upper|lower|fore)?arm|elbow|wrist|hand|palm|index|pinky|(up|upper|lower)?leg|thigh|knee|calf|shin|ankle|foot|"
    r"heel|toes?|roll|bust|breasts?|pectoral|belly|stomach|butt|glute|face|jaw|chin|tongue|teeth|lips?|mouth|nose|"
    r"cheek|eyes?|(eye)?lid|(eye)?brow|forehead|temple|wings?)\b|捩|胸|指|腕|足|目|舌"
)
_RIGID = re.compile(
    r"helm|armou?r|glasses|backpack|\b(hat|cap|hood|horns?|antlers?|crown|mask|visor|headphones?|sword|shield|gun|"
    r"bow|staff|quiver|bag|ik|pole|target|ctrl|control)\b"
)


def words_of(name: str) -> str:
    """In lower case with spaces between, and without digits."""
    return " ".join(_WORD.findall(name)).lower()


def kind_of(name: str) -> Kind | None:
    words = words_of(name)
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, words)), None)


def is_of_the_body(name: str) -> bool:
    return not kind_of(name) and bool(_BODY.search(words_of(name)))


def is_rigid(name: str) -> bool:
    return not kind_of(name) and bool(_RIGID.search(words_of(name)))


def hair_faces(avatar: Avatar, mesh: Mesh) -> Array:
    """(F,) those whose material is named as hair; all, if the mesh is."""
    is_hair = np.array([*(kind_of(material.name) == "hair" for material in avatar.materials), False])
    return np.asarray(is_hair[mesh.face_materials] | (kind_of(mesh.name) == "hair"))
