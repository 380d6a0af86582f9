"""The sidecar beside an avatar file: finding it, and telling what someone has stated from what was measured."""

from pathlib import Path

from ...core import files, limits, paths
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report, listed
from ...formats.mp4 import avatar_file
from ...formats.mpegv import additions, hand_edits, sidecar
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...teleport.look import describing


def find_beside(path: Path) -> Path | None:
    """The sidecar beside an avatar file, in whatever case its name is."""
    beside = paths.usable(sidecar.path_beside(path))
    if beside.exists():
        return beside
    candidates = sorted(path.parent.glob("*.[xX][mM][lL]"))
    return next((other for other in candidates if other.name.lower() == beside.name.lower()), None)


def path_for(avatar_file: Path) -> Path:
    """Where its sidecar is, or else is to go."""
    return find_beside(avatar_file) or sidecar.path_beside(avatar_file)


def read_sidecar(path: Path) -> Characteristics:
    return sidecar.decode(files.read_bytes(path, limits.XML_BYTES), str(path))


def with_sidecar(avatar: Avatar, path: Path) -> Avatar:
    """Only what someone has stated is kept, so that what was measured follows the avatar when it is edited."""
    found = find_beside(path)
    if not found:
        return avatar
    avatar = describing.with_stated_roles(avatar.with_components(read_sidecar(found)))
    return avatar.with_components(describing.stated_only(avatar))


def described(avatar: Avatar) -> Avatar:
    return avatar.with_components(describing.describe(avatar))


def encode_for(avatar: Avatar, path: Path, settings: Settings, report: Report) -> bytes:
    """The sidecar of an avatar file that is about to be written, with what a hand has entered in the one before."""
    typed = typed_entries(path, settings)
    before = _readable_sidecar(path)
    entries = hand_edits.without_remarks(typed, before) if before else typed
    if gone := _names_lacking(avatar, entries):
        report.warn(f"The sidecar has hand-written entries for {listed(gone)}, which the avatar lacks; remove them.")
    credits = {term: text for term, text in avatar.credits.items() if text}
    data = sidecar.encode(hand_edits.overlaid(avatar.characteristics, entries), path.name, credits)
    if before:
        own_marks = hand_edits.marks_of(before) - hand_edits.marks_of(typed)
        data = _with_additions(data, path, avatar, own_marks)
    by_hand = hand_edits.marks_of(typed) - hand_edits.marks_of(Characteristics())
    if by_hand:
        report.findings["Sidecar"] = {"Hand-written entries kept": str(len(by_hand))}
    every_mark = hand_edits.marks_of(sidecar.decode(data, path.name))
    return hand_edits.marked(data, every_mark - by_hand)


def _names_lacking(avatar: Avatar, entries: Characteristics) -> list[str]:
    """The clips, bones and shape keys that the entries label, and the avatar does not have."""
    lacking = []
    for labels, names in (
        (entries.clips, [clip.name for clip in avatar.clips]),
        (entries.bones, avatar.skeleton.names),
        (entries.face, avatar.shape_key_names),
    ):
        lacking += [label.name for label in labels if label.name not in names]
    return lacking


def _readable_sidecar(path: Path) -> Characteristics | None:
    found = find_beside(path)
    try:
        return read_sidecar(found) if found else None
    except AvaportError:  # it is being replaced by force
        return None


def _with_additions(data: bytes, path: Path, avatar: Avatar, own_marks: set[str]) -> bytes:
    """With all that the sidecar before had beside its entries."""
    before = path_for(path).read_bytes()
    own_credits = set(avatar.credits)
    has_other_credits = not additions.credit_terms(before) <= own_credits
    earlier = _earlier_avatar(path) if has_other_credits else None
    if earlier:
        own_credits |= set(earlier.credits)
    return additions.with_additions(data, before, own_marks, own_credits)


def _earlier_avatar(path: Path) -> Avatar | None:
    try:
        return avatar_file.unpack(files.read_bytes(path), str(path)).avatar
    except AvaportError:
        return None


def typed_entries(path: Path, settings: Settings) -> Characteristics:
    """Those of an avatar file's sidecar that Avaport did not write."""
    found = find_beside(path)
    if not found:
        return Characteristics()
    try:
        whole = read_sidecar(found)
    except AvaportError as error:
        if settings.force:
            return Characteristics()
        raise AvaportError(f"{error} It may hold your edits, so only --force replaces it.") from error
    written = hand_edits.marks_in(found.read_bytes())
    if written is not None:
        return hand_edits.unmarked(whole, written)
    earlier = _earlier_avatar(path)
    if not earlier:
        return whole
    # Without marks, what its avatar would give counts as written.
    stated = describing.stated_only(earlier.with_components(whole))
    return hand_edits.unmarked(stated, hand_edits.marks_of(described(earlier).characteristics))
