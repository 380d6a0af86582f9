"""The viewer's three.js draws what a `View` shows, with its own materials and lights."""

import base64
import json

import numpy as np

from addon_tests.player.pages import of_stage

TO_THREE = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
"""From Z up to Y up."""
BACKGROUND = 128
DISTANCE = 200
"""In sides of the view. The camera is as good as orthographic. With a true one, MToon's outlines go by its distance."""


def by_three(page, view, side):
    """(side, side, 3) of the avatar that the viewer has open, over the background and from the bottom row."""
    matrix = np.eye(4)
    matrix[:3, :3] = TO_THREE @ view.axes
    matrix[:3, 3] = TO_THREE @ (view.centre + DISTANCE * view.side * view.axes[:, 2])
    degrees = np.degrees(2 * np.arctan(0.5 / DISTANCE))
    near, far = (view.side * (DISTANCE + each) for each in (-5, 5))
    draw = f"""
        const {{ renderer, scene }} = stage, gl = renderer.getContext(), lights = [...camera.children];
        const flat = new THREE.PerspectiveCamera({degrees}, 1, {near}, {far});
        flat.applyMatrix4(new THREE.Matrix4().fromArray({json.dumps(matrix.T.ravel().tolist())}));
        scene.add(flat.add(...lights));
        stage.ground.visible = false;
        renderer.setDrawingBufferSize({side}, {side}, 1);
        renderer.render(scene, flat);
        const bytes = new Uint8Array({4 * side * side});
        gl.readPixels(0, 0, {side}, {side}, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
        camera.add(...lights);
        flat.removeFromParent();
        return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));"""
    pixels = np.frombuffer(base64.b64decode(of_stage(page, f"(() => {{{draw}}})()")), np.uint8).reshape(side, side, 4)
    return pixels[..., :3] + BACKGROUND * (1 - pixels[..., 3:] / 255)


def by_painter(painter, view, side):
    pixels = painter.picture(view, (side, side)).astype(float)
    return BACKGROUND + (pixels[..., :3] - BACKGROUND) * pixels[..., 3:] / 255


def decibels(first, second):
    """The peak signal-to-noise ratio, over the pixels in which either picture has more than the background."""
    is_drawn = ((first != BACKGROUND) | (second != BACKGROUND)).any(axis=2)
    assert is_drawn.mean() > 0.03
    return 10 * np.log10(255**2 / np.mean((first - second)[is_drawn] ** 2))
