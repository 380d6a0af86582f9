"""Use the installed extension with a simulated mouse and keyboard, check what happens, and take screenshots.

It runs inside `blender --enable-event-simulate` under Xvfb; `real_blender.py` starts it. Its one argument is a
folder that holds Xvfb's frame buffer, and gets the screenshots and `window.json`.
"""

import json
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import bpy

FOLDER = Path(sys.argv[-1])
UI = "bl_ext.user_default.avaport.ui"
RESULTS: dict[str, Any] = {"done": [], "regions": {}, "longest_pause": 0.0}
shown, panels = sys.modules[f"{UI}.running"].shown, sys.modules[f"{UI}.panels"]
window = bpy.context.window_manager.windows[0]
area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
sidebar, viewport = (next(region for region in area.regions if region.type == kind) for kind in ("UI", "WINDOW"))


def pause(ticks: int = 4) -> Iterator[None]:
    yield from [None] * ticks


def until(condition: Callable[[], object], seconds: float = 120) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        yield


def press(key: str, x: int = 400, y: int = 400, **held: bool) -> Iterator[None]:
    window.event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
    yield
    for value in ("PRESS", "RELEASE"):
        window.event_simulate(key, value, x=x, y=y, **held)
        yield


def find(operator: str) -> Generator[None, None, tuple[int, int]]:
    """Hover down the sidebar until Blender says that the button under the mouse runs this operator."""
    for y in range(sidebar.y + sidebar.height - 30, sidebar.y, -16):
        window.event_simulate("MOUSEMOVE", "NOTHING", x=sidebar.x + 60, y=y)
        yield
        with bpy.context.temp_override(window=window, area=area, region=sidebar):
            if bpy.ops.ui.copy_python_command_button.poll():  # type: ignore[call-arg]
                bpy.ops.ui.copy_python_command_button()
                if operator in bpy.context.window_manager.clipboard:
                    return sidebar.x + 60, y
    raise AssertionError(f"no button runs {operator}")


def click(operator: str) -> Iterator[None]:
    yield from press("LEFTMOUSE", *(yield from find(operator)))


def finish() -> Iterator[None]:
    yield from pause()
    yield from until(lambda: not shown.status)
    assert shown.report.ok, shown.report.failures
    yield from pause()


def screenshot(name: str, *, settle: bool = True) -> Iterator[None]:
    if settle:
        window.event_simulate("MOUSEMOVE", "NOTHING", x=20, y=200)
    saved, path = window.scene.avaport, window.scene.avaport.filepath
    saved.filepath = path and f"//{Path(path).name}"  # the scratch folder does not belong in a picture
    area.tag_redraw()
    yield from pause(6 if settle else 2)
    shutil.copy(FOLDER / "Xvfb_screen0", FOLDER / f"{name}.xwd")
    saved.filepath = path
    RESULTS["regions"][name] = [area.x, area.y, area.width, area.height]
    RESULTS["done"].append(name)


def unfold(*names: str) -> Iterator[None]:
    """Show these panels alone, and open."""
    for panel in (getattr(panels, name) for name in vars(panels) if name.endswith("Panel")):
        if panel.is_registered:
            bpy.utils.unregister_class(panel)
    for panel in (getattr(panels, name) for name in names):
        panel.bl_idname, panel.bl_options = f"{panel.bl_idname}x", set()
        bpy.utils.register_class(panel)
    area.tag_redraw()
    yield from pause()


def accept_file_browser(path: Path) -> Iterator[None]:
    windows = bpy.context.window_manager.windows
    yield from until(lambda: len(windows) > 1)
    yield from pause(10)
    browser = windows[-1]
    place = browser.screen.areas[0].spaces.active.params
    place.directory, place.filename = bytes(path.parent), path.name
    yield from screenshot(f"browser_{path.suffix[1:]}", settle=False)
    for kind, value in (("MOUSEMOVE", "NOTHING"), ("RET", "PRESS")):  # it is gone before the key comes up
        yield from pause(2)
        browser.event_simulate(kind, value, x=browser.width // 2, y=browser.height // 2)
    yield from until(lambda: len(windows) == 1)
    yield from finish()


def frame_all() -> None:
    with bpy.context.temp_override(window=window, area=area, region=viewport):
        bpy.ops.view3d.view_axis(type="FRONT")
    view = area.spaces.active.region_3d
    middles = [obj.matrix_world.translation.x for obj in bpy.data.objects if obj.type == "ARMATURE"]
    view.view_distance = max(3.2, 1.7 * len(middles))
    view.view_location = sum(middles) / len(middles) + view.view_distance / 8, 0, 0.9


def state() -> list[Any]:
    rigs = [obj for obj in bpy.data.objects if obj.pose]
    poses = [[tuple(map(tuple, bone.matrix_basis)) for bone in rig.pose.bones] for rig in rigs]  # type: ignore[call-overload]
    names = [[block.name for block in kind] for kind in (bpy.data.objects, bpy.data.actions, bpy.data.scenes)]
    return [
        names,
        poses,
        [(rig.data.pose_position, rig.animation_data.action) for rig in rigs],
        window.scene.frame_current,
    ]


def exporting() -> Iterator[None]:
    saved = window.scene.avaport
    yield from screenshot("empty")
    yield from click("avaport.add_sample")
    yield from finish()
    shown.report = None
    window.scene.frame_set(9)
    frame_all()
    before = state()
    yield from screenshot("ready")
    yield from click("export_scene.avaport")
    yield from accept_file_browser(FOLDER / "ava.mp4")
    assert (FOLDER / "ava.mpegv.xml").exists() and saved.filepath.endswith("ava.mp4") and state() == before
    yield from screenshot("exported")
    assert "Off by at most" in shown.report.verdict
    yield from find("avaport.compare")
    yield from click("avaport.verify")
    yield from finish()
    assert 0 < shown.report.error_mm <= 1 and state() == before
    yield from screenshot("verified")

    saved.filepath, saved.profile = str(FOLDER / "cancelled.mp4"), "low-end-phone"
    yield from screenshot("device")
    yield from click("export_scene.avaport")
    yield from until(lambda: shown.status and shown.status.label == "Simplifying" and shown.status.done)
    yield from screenshot("progress", settle=False)
    yield from press("ESC")
    yield from until(lambda: not shown.status, 5)
    assert not list(FOLDER.glob("cancelled*")) and not list(FOLDER.glob(".avaport*")) and state() == before
    RESULTS["done"].append("cancelled")


def importing() -> Iterator[None]:
    count = len(bpy.data.objects)
    with bpy.context.temp_override(window=window, area=area, region=viewport):
        bpy.ops.ed.undo_push(message="Before")
        bpy.ops.import_scene.avaport("INVOKE_DEFAULT", True, filepath=str(FOLDER / "ava.mp4"))  # as a drop calls it
    yield from finish()
    assert len(bpy.data.objects) == 2 * count
    yield from press("Z", ctrl=True)
    yield from pause()
    assert len(bpy.data.objects) == count, "one undo must remove the import"
    RESULTS["done"].append("imported")


def adapting() -> Iterator[None]:
    original = bpy.context.view_layer.objects.active
    yield from unfold("ExportPanel", "AdaptPanel")
    yield from click("avaport.adapted_copy")
    yield from finish()
    assert all(row.met for row in shown.report.budgets) and bpy.context.view_layer.objects.active != original
    frame_all()
    yield from click("avaport.heat_map")
    assert area.spaces.active.shading.color_type == "VERTEX"
    yield from screenshot("adapted")
    yield from click("avaport.heat_map")
    window.scene.avaport.profile = "none"


def teleporting() -> Iterator[None]:
    window.scene.avaport.world, window.scene.avaport.filepath = "mixamo", str(FOLDER / "ava.glb")
    yield from unfold("MakePanel", "SpeakPanel")
    yield from screenshot("making")
    yield from unfold("MixPanel", "TeleportPanel", "ClipsPanel", "MorePanel", "ReportPanel")
    yield from click("export_scene.avaport")
    yield from accept_file_browser(FOLDER / "mixamo.glb")
    assert (
        b"mixamorig:Hips" in (FOLDER / "mixamo.glb").read_bytes() and b'"Wave"' in (FOLDER / "mixamo.glb").read_bytes()
    )
    yield from screenshot("teleported")
    count = len(bpy.data.armatures)
    for operator, name in (("take_clips", "mixamo.glb"), ("take_look", "ava.mpegv.xml")):
        yield from click(f"avaport.{operator}")
        yield from accept_file_browser(FOLDER / name)
    assert len(bpy.data.armatures) == count + 2
    frame_all()
    fold = panels._fold
    vars(panels)["_fold"] = lambda layout, title, **_: fold(layout, title, closed=title not in {"Bone Map", "Look"})
    yield from unfold("DescriptionPanel")
    yield from click("avaport.describe")
    yield from finish()
    assert any(row.term == "hips" and row.text for row in bpy.context.window_manager.avaport.rows)
    yield from screenshot("described")


def session() -> Iterator[None]:
    bpy.context.preferences.view.smooth_view = 0
    bpy.context.preferences.view.show_tooltips = False
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from press("ESC")  # closes the splash screen
    space = area.spaces.active
    space.show_region_ui, space.shading.color_type, space.overlay.show_bones = True, "TEXTURE", False
    bpy.context.preferences.system.viewport_aa = "OFF"
    yield from pause(10)
    sidebar.active_panel_category = "Avaport"  # type: ignore[assignment]
    for part in (exporting, importing, adapting, teleporting):
        yield from part()


def drive(steps: Iterator[None]) -> Callable[[], float]:
    last = [time.monotonic()]

    def tick() -> float:
        if shown.status:
            RESULTS["longest_pause"] = max(RESULTS["longest_pause"], time.monotonic() - last[0])
        try:
            next(steps)
        except Exception as error:
            if not isinstance(error, StopIteration):
                RESULTS["error"] = traceback.format_exc()
                shutil.copy(FOLDER / "Xvfb_screen0", FOLDER / "error.xwd")
            (FOLDER / "window.json").write_text(json.dumps(RESULTS))
            os._exit(0)
        last[0] = time.monotonic()
        return 0.03

    return tick


bpy.app.timers.register(drive(session()), first_interval=1, persistent=True)
