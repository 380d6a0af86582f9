"""How well a look's sliders are measured, and how well they come back after measuring, teleporting and measuring again.

Arguments are avatar files; by default, the corpus's two realistic ones. Two generated people join them. Each avatar is
the template for the next one's look, and for that of a generated person.
"""

import os
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.characters import recipe
from avatar_addon.create.characters.assembling import character
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.template.base import SLIDERS
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model.avatar import Avatar
from avatar_addon.teleport.look import describing, features, personalising
from avatar_addon.teleport.look.sculpting import TOLERANCE
from blender_scripts import corpus
from blender_scripts.measuring import AVATARS, print_row

NAMES = ("Rocketbox_Female_Adult_01_facial.fbx", "VALID_Asian_F_2_Casual.glb")
SEEDS = range(101, 111)
GENERATED_TEMPLATES = 2
DRAWN_RANGE = (0.3, 0.7)


def generated(seed: int) -> tuple[Avatar, dict[str, float]]:
    """A dressed person who states only an age, and the true sliders."""
    random = np.random.default_rng(seed)
    drawn = recipe.from_seed(seed)
    sliders = drawn.sliders | {name: random.uniform(*DRAWN_RANGE) for group in SLIDERS.values() for name in group}
    avatar = character(replace(drawn, sliders=sliders), {}, {}, side=64)
    stated = replace(avatar.characteristics, appearance={"Body": {"Age": str(drawn.age)}})
    truth = sliders | {"Masculinity": drawn.gender, "BodyFat": drawn.build, "TorsoMuscles": drawn.muscle}
    return avatar.with_components(stated), truth


def sliders_of(avatar: Avatar) -> dict[str, float]:
    return features.sliders_of(require_humanoid(avatar))


def round_trip(source: Avatar, template: Avatar) -> dict[str, float]:
    """The error in each of the source's sliders; NaN if the result lacks it. Prints a row."""
    fitting = personalising.Fitting.begin(template, describing.describe(source))
    began = time.process_time()
    personalising.take_proportions(fitting)
    seconds = time.process_time() - began
    reached = sliders_of(personalising.finish(fitting))
    errors = {name: abs(reached.get(name, np.nan) - value) for name, value in sliders_of(source).items()}
    found = np.array(list(errors.values()))
    print_row(
        source.name, template.name, len(found), np.isfinite(found).sum(), (found <= TOLERANCE).sum(), f"{seconds:.1f}"
    )
    return errors


def print_sliders(truth_errors: dict[str, list[float]], trip_errors: dict[str, list[float]]) -> None:
    print_row("Slider", "Against the truth", "Looks with it", "Measured again", "Within 0.1", "Mean error", head=True)
    for name in features.GROUPS:
        errors = np.array(trip_errors[name])
        again = errors[np.isfinite(errors)]
        against_truth = f"{np.mean(truth_errors[name]):.2f}" if truth_errors[name] else ""
        mean = f"{again.mean():.2f}" if len(again) else ""
        print_row(name, against_truth, len(errors), len(again), (again <= TOLERANCE).sum(), mean)


def main(paths: list[Path]) -> None:
    people = [generated(seed) for seed in SEEDS]
    truth_errors = defaultdict(list)
    for avatar, truth in people:
        for name, value in sliders_of(avatar).items():
            if name in truth:
                truth_errors[name].append(abs(value - truth[name]))

    opened = [replace(steps.run(open_source(path, Settings(clips=()), Report())), name=path.stem) for path in paths]
    templates = [*opened, *(avatar for avatar, _ in people[:GENERATED_TEMPLATES])]
    strangers = [avatar for avatar, _ in people[GENERATED_TEMPLATES:]]
    trip_errors = defaultdict(list)
    print_row("Look", "Template", "Sliders", "Measured again", "Within 0.1", "Seconds", head=True)
    for index, template in enumerate(templates):
        for source in (templates[(index + 1) % len(templates)], strangers[index % len(strangers)]):
            for name, error in round_trip(source, template).items():
                trip_errors[name].append(error)
    print()
    print_sliders(truth_errors, trip_errors)


if __name__ == "__main__":
    if not sys.argv[1:]:
        corpus.fetch()
    main([Path(word) for word in sys.argv[1:]] or [AVATARS / name for name in NAMES])
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
