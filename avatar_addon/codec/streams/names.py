"""Names, by symbol ranking: guess each byte from what last followed the same few bytes."""

from ...core import limits
from ...core.errors import DamagedFileError
from .entropy import Coder, Flags

PRIMER = (
    "Armature root Root pelvis Pelvis spine_01 neck_01 head clavicle_l upperarm_l lowerarm_l hand_l thumb_01_l "
    "index_01_l middle_02_l ring_03_l pinky_01_r thigh_r calf_r foot_r ball_r DEF-shoulder.L upper_arm.L forearm.L "
    "shin.R toe.R hips chest Chest UpperLeg LowerLeg UpperArm LowerArm Idle Walk Run Jump Attack Death "
    "mixamorig:Hips Hips LeftUpLeg LeftLeg LeftFoot LeftToeBase RightUpLeg RightLeg RightFoot RightToeBase Spine "
    "Spine1 Spine2 Neck Head LeftEye Jaw LeftShoulder LeftArm LeftForeArm LeftHand LeftHandThumb1 LeftHandIndex1 "
    "LeftHandMiddle2 LeftHandRing3 LeftHandPinky1 RightShoulder RightArm RightForeArm RightHand "
)
_ORDERS = (12, 6, 4, 3, 2, 1)
_GUESSES_PER_ORDER = 2


class Names:
    """Codes any number of names; later ones learn from earlier ones."""

    def __init__(self, coder: Coder) -> None:
        self._coder, self._hits, self._bits = coder, Flags(), Flags()
        self._followers: dict[bytes, list[int]] = {}
        self._history = bytes(max(_ORDERS))
        self._streak = 0
        for byte in PRIMER.replace(" ", "\0").encode():
            self._learn(byte)

    def __call__(self, name: str = "") -> str:
        wanted = name.replace("\0", "").encode("utf-8", "replace")
        spelt = bytearray()
        while byte := self._byte(wanted[len(spelt)] if len(spelt) < len(wanted) else 0):
            spelt.append(byte)
            limits.NAME_BYTES.check(len(spelt))
        try:
            return spelt.decode()
        except UnicodeDecodeError as error:
            raise DamagedFileError("a name is not UTF-8") from error

    def _byte(self, wanted: int) -> int:
        tried: list[int] = []
        for order in _ORDERS:
            followers = self._followers.get(self._history[-order:], [])
            for guess in followers:
                if guess in tried:
                    continue
                context = ((order * 2 + len(followers) - 1) * 3 + min(len(tried), 2)) * 2 + self._streak
                if self._coder.flag(self._hits[context], guess == wanted):
                    self._streak = int(not tried)
                    return self._learn(guess)
                tried.append(guess)
        node = 1
        for place in range(7, -1, -1):
            node = node << 1 | self._coder.flag(self._bits[node], wanted >> place & 1)
        self._streak = 0
        return self._learn(node & 255)

    def _learn(self, byte: int) -> int:
        for order in _ORDERS:
            context = self._history[-order:]
            others = [other for other in self._followers.get(context, []) if other != byte]
            self._followers[context] = [byte, *others][:_GUESSES_PER_ORDER]
        self._history = self._history[1:] + bytes([byte])
        return byte
