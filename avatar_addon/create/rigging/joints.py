"""Place the joints in the volume of a person who stands with z up and x to the side.

Limbs are found as branches of the solid. Where a joint lies along one is a matter of anatomy, in shares of its length.
"""

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array, components, length, unit
from ...humanoid.roles import SIDES
from .standing import middle_of
from .volume import Branch, Volume, grown

_X, _Y, _Z = np.eye(3)


class NoHumanoidError(AvaportError):
    """Its message is a clause."""


class Figure:
    def __init__(self, whole: Volume) -> None:
        self.middle = middle_of(whole.points)
        self.volume = _without_props(whole, self.middle)
        self.points, self.step = self.volume.points, whole.step
        self.floor, self.height = float(self.points[:, 2].min()), float(np.ptp(self.points[:, 2]))
        self.aside, self.level = self.points[:, 0] - self.middle, self.points[:, 2] - self.floor
        self.is_arm = np.zeros(len(self.points), bool)

    def joints(self) -> dict[str, Array]:
        """By role, and the tips of hands, toes and head as "leftHandEnd" and so on."""
        central = np.abs(self.aside) < 0.05 * self.height
        if not central.any() or self.level[central].max() < 0.75 * self.height:
            raise NoHumanoidError("it has no head between its sides")
        if np.ptp(self.points[:, 1]) > 2 * np.ptp(self.points[:, 0]):
            raise NoHumanoidError("it is much deeper than it is wide, as an animal on four legs is")
        top = self.level[central].max()
        branches = self.volume.branches(central & (self.level > top - 1.5 * self.step))
        arms = {side: self._arm(branches, sign) for side, sign in zip(SIDES, (1, -1), strict=True)}
        for branch in filter(None, arms.values()):
            self.is_arm[branch.voxels] = True
        crotch, found = self._crotch(), dict[str, Array]()
        if not all(arms.values()) and not self._has_arms_down(crotch):
            raise NoHumanoidError("no two arms and legs stand out from its trunk")
        for side, sign in zip(SIDES, (1, -1), strict=True):
            line = self._arm_joints(arm, sign, top) if (arm := arms[side]) else self._arm_at_the_side(sign, top)
            found |= dict(zip((side + part for part in ("UpperArm", "LowerArm", "Hand", "HandEnd")), line, strict=True))
        shoulders = (found["leftUpperArm"] + found["rightUpperArm"])[2] / 2 - self.floor
        if not 0.3 < shoulders / top < 0.93:
            raise NoHumanoidError("its arms are not between a head and a trunk")
        usual = np.interp(shoulders / top, (0.5, 0.72), (0.5, 0.635)) * shoulders
        hips = (
            float(np.clip(crotch + 0.06 * shoulders, 0.88 * usual, 1.06 * usual) + usual * 0.7) / 1.7
            if crotch > 0.7 * usual
            else usual
        )
        for side, sign in zip(SIDES, (1, -1), strict=True):
            found |= self._leg(side, sign, hips, shoulders)
        return found | self._trunk(found, hips, shoulders, top)

    def _has_arms_down(self, crotch: float) -> bool:
        """Whether it is a person all the same: flat enough, on legs that are apart and thinner than its trunk."""
        shins, trunk = (np.mean(np.abs(self.level / self.height - level) < 0.1) for level in (0.15, 0.65))
        return bool(
            crotch >= 0.15 * self.height and np.ptp(self.points[:, 1]) <= 0.55 * self.height and shins < 0.6 * trunk
        )

    def _centre(self, level: float, chosen: Array | bool = True, power: float = 2) -> Array:
        """Of a slice, without the arms."""
        gaps = np.where(chosen & ~self.is_arm, np.abs(self.level - level), np.inf)
        if not np.isfinite(gaps).any():
            raise NoHumanoidError("it has no two legs")
        rows = gaps <= gaps.min() + 1.1 * self.step
        centre = np.average(self.points[rows], axis=0, weights=self.volume.depths[rows] ** power)
        return np.array([*centre[:2], self.floor + level])

    def _half_width(self, level: float) -> float:
        """Of what hangs together with the middle, in a slice."""
        y, z = (
            ((self._centre(level, np.abs(self.aside) < 0.1 * self.height) - self.volume.origin) / self.step)
            .round()[1:]
            .astype(int)
        )
        cells = np.append(~self.is_arm, False)[self.volume.numbers[:, max(0, y - 1) : y + 2, z]].any(axis=1)
        x = round((self.middle - self.volume.origin[0]) / self.step)
        return float(cells[x:].argmin() + cells[x::-1].argmin() - 1) * self.step / 2

    def _neck(self, top: float) -> float:
        """The level at which the outline is narrowest for what lies above and below."""
        layers = (self.level / self.step).round().astype(np.int64)
        widths = np.zeros(layers.max() + 1)
        np.maximum.at(widths, layers, np.abs(self.aside) + self.step)
        span, levels = max(2, len(widths) // 7), np.arange(int(0.4 * top / self.step), int(0.92 * top / self.step))
        above, below = (
            np.array([widths[part].max() for part in parts])
            for parts in ([np.s_[n:] for n in levels], [np.s_[n - span : n + 1] for n in levels])
        )
        return float(
            levels[(np.sqrt(above * below) / widths[levels].clip(self.step) + levels / len(widths)).argmax()]
            * self.step
        )

    def _arm(self, branches: list[Branch], sign: int) -> Branch | None:
        arms = []
        for branch in branches:
            aside = sign * (branch.line[:, 0] - self.middle)
            start = int(np.flatnonzero(aside < 0.05 * self.height).max(initial=-1)) + 1  # it may go on from the head
            if start + 3 <= len(aside):
                voxels = branch.voxels[
                    sign * self.aside[branch.voxels] >= (aside[start] - branch.radii[start] if start else 0)
                ]
                arms.append(Branch(branch.line[start:], branch.radii[start:], voxels))
        arms = [arm for arm in arms if arm.length > 0.07 * self.height and len(arm.voxels)]
        arms = [arm for arm in arms if 0.3 < (arm.line[0, 2] - self.floor) / self.height < 0.88]
        arms = [arm for arm in arms if self.level[arm.voxels].min() > 0.1 * self.height]
        widest = (sign * self.aside[self.level < 0.6 * self.height]).max(initial=0)
        arms = [arm for arm in arms if (sign * self.aside[arm.voxels]).max() > 0.75 * widest]
        return max(arms, key=lambda arm: np.percentile(sign * self.aside[arm.voxels], 80) * arm.length, default=None)

    def _arm_joints(self, arm: Branch, sign: int, top: float) -> list[Array]:
        count, steps = len(arm.line), np.diff(arm.line, axis=0)
        bent = np.flatnonzero((np.abs(unit(steps[1:] + steps[:-1])[:, 1]) > 0.85) & (np.arange(count - 2) > 1))
        end = int(bent[0]) + 2 if len(bent) else count  # the rest is a thing that the hand holds
        line, radii = arm.line[:end], arm.radii[:end]
        start, radius = line[min(1, end - 3)], float(np.median(radii[: 1 + end // 3]))
        way = unit(line[max(2, end // 2)] - start)
        if way[2] < -0.85:
            shoulder = self._corner(sign, top)
        else:
            inwards = start - np.outer(np.arange(0, 0.3 * self.height, self.step / 2), way)
            inside = int(np.append(self.volume.voxels_at(inwards) >= 0, False).argmin())
            flank = self._half_width(start[2] - self.floor - 1.8 * radius * np.hypot(*way[:2]))
            reached = int(np.append(sign * (inwards[:, 0] - self.middle) <= 0.98 * flank, True).argmax())
            shoulder = inwards[np.clip(min(reached, inside - round(2.1 * radius / self.step)), 0, len(inwards) - 1)]
        across = (length((self.points - shoulder)[:, ::2]) < 1.5 * self.step) & (
            np.abs(self.points[:, 1] - start[1]) < 0.07 * top
        )
        shoulder[1] = self.points[across, 1].mean() if across.any() else start[1]
        line = np.vstack([shoulder, line[1:-1], line[-1] + self.step * unit(line[-1] - line[-2])])
        along = np.append(0, np.cumsum(length(np.diff(line, axis=0))))
        shares = np.linspace(0.62, 0.84, 23)
        thickness = np.interp(shares * along[-1], along, radii)
        wrist = shares[(thickness / thickness.min() + 40 * (shares - 0.73) ** 2).argmin()]
        places = np.array([0, 0.51 * wrist, wrist, 1]) * along[-1]
        return list(np.column_stack([np.interp(places, along, column) for column in line.T]))

    def _corner(self, sign: int, top: float) -> Array:
        """The shoulder of an arm that hangs lies in the corner of the outline, below the neck."""
        neck = self._neck(top)
        rows = np.flatnonzero((self.level < neck) & (self.level > 0.75 * neck))
        reach = sign * self.aside[rows] + self.level[rows]
        corner = self.points[rows[reach > reach.max() - 1.5 * self.step]].mean(axis=0)
        return corner - 0.022 * neck * np.array([sign, 0, 1])

    def _arm_at_the_side(self, sign: int, top: float) -> list[Array]:
        """It touches the trunk, so only the outline tells where it is."""
        joints = [self._corner(sign, top)]
        shoulder = joints[0][2] - self.floor
        for share, radius in ((0.8, 0.03), (0.62, 0.02), (0.5, 0.012)):
            outermost = (sign * self.aside[np.abs(self.level - share * shoulder) <= self.step]).max(initial=0)
            joints.append(self._centre(share * shoulder, sign * self.aside > outermost - 2 * radius * shoulder, 0))
        return joints

    def _crotch(self) -> float:
        """How high one can see between the legs."""
        feet = self.level < 0.12 * self.height
        near = np.abs(self.points[:, 1] - self._centre(0.1 * self.height)[1]) < 0.03 * self.height
        rows = np.flatnonzero((self.level >= 0.04 * self.height) & feet)
        edges = self.volume.edges[np.isin(self.volume.edges, rows).all(axis=1)]
        sizes = np.bincount(components(len(feet), *edges.T)[rows])
        if (sizes > 0.3 * sizes.max(initial=0)).sum() > 3:
            raise NoHumanoidError("it stands on more than two legs")
        if np.ptp(self.aside[feet]) < 0.06 * self.height:
            raise NoHumanoidError("it has no feet")
        columns = ((self.aside[near] / self.step).round() + 1).astype(np.int64)
        lowest = np.full(3, self.height)
        central = (columns >= 0) & (columns < 3) & (self.level[near] > 0.12 * self.height)
        np.minimum.at(lowest, columns[central], self.level[near][central])
        return float(lowest.max())

    def _leg(self, side: str, sign: int, hips: float, shoulders: float) -> dict[str, Array]:
        own, height = sign * self.aside > 0, 0.035 * shoulders + 0.028 * self.height
        ankle = self._centre(1.7 * height, own) - 0.7 * height * _Z
        knee, thigh = self._centre(height + 0.49 * (hips - height), own), self._centre(0.85 * hips, own)
        hip = np.array([thigh[0], self._centre(hips)[1], self.floor + hips])
        sole = self.points[own & (self.level < max(0.5 * height, self.level[own].min() + self.step))]
        tip = sole[length((sole - ankle)[:, :2]) >= np.percentile(length((sole - ankle)[:, :2]), 92)].mean(axis=0)
        toes = (ankle + 0.68 * (tip - ankle)) * (1 - _Z) + (self.floor + 0.25 * height) * _Z
        joints = {
            "UpperLeg": hip,
            "LowerLeg": knee,
            "Foot": ankle,
            "Toes": toes,
            "ToesEnd": np.append(tip[:2], toes[2]),
        }
        return {side + part: joint for part, joint in joints.items()}

    def _trunk(self, found: dict[str, Array], hips: float, shoulders: float, top: float) -> dict[str, Array]:
        levels = shoulders + np.linspace(0.03, 0.55, 14) * (top - shoulders)
        widths = np.array([self._half_width(level) for level in levels]) + self.step
        neck = levels[(widths * (1 + np.abs(np.linspace(-0.5, 0.5, 14)) * 0.3)).argmin()]
        reach = min(0.04 * top, 0.3 * (top - neck))
        heights = {
            **{role: hips + share * (shoulders - hips) for role, share in _SPINE.items()},
            "neck": max(shoulders + 0.3 * (neck - shoulders), neck - reach),
            "head": neck + 0.7 * reach,
        }
        central = np.abs(self.aside) < 0.04 * self.height
        trunk = {role: self._centre(level, central) * (1 - _X) + self.middle * _X for role, level in heights.items()}
        trunk["head"][1] = (trunk["head"][1] + 2 * self._centre(neck, central)[1]) / 3
        trunk["headEnd"] = np.append(trunk["head"][:2], self.floor + top)
        for side in SIDES:
            arm = found[side + "UpperArm"]
            trunk[side + "Shoulder"] = np.array([self.middle + 0.2 * (arm[0] - self.middle), *arm[1:]])
        return trunk


_SPINE = {"hips": 0.08, "spine": 0.27, "chest": 0.5, "upperChest": 0.74}


def _without_props(volume: Volume, middle: float) -> Volume:
    """Without what only one side has, unless the pose itself is lopsided."""
    twins = (2 * (middle - volume.origin[0]) / volume.step - np.arange(len(volume.cells))).round().astype(np.int64)
    both = volume.cells & grown(grown(volume.cells[twins.clip(0, len(twins) - 1)]))
    kept = np.flatnonzero(both.any(axis=(1, 2)))
    is_alike = both.sum() > 0.8 * volume.cells.sum() and np.ptp(kept) > 0.85 * np.ptp(volume.places[:, 0])
    return Volume(both, volume.origin, volume.step) if is_alike else volume
