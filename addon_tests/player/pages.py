"""Screens to show a page on, and ways to use and read it."""

import base64
import json
from pathlib import Path

POSING = (Path(__file__).parent / "posing.mjs").read_text()
DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 700, "isMobile": True, "hasTouch": True}
SMALL = {"width": 300, "height": 320}
"""For tests that do not look at the layout: with no graphics card, every pixel takes time."""


def texts(page, selector):
    return page("evaluate", f"[...document.querySelectorAll({json.dumps(selector)})].map((found) => found.textContent)")


def of_stage(page, expression):
    """The expression has the viewer's `stage`, `camera` and `controls`, and `THREE`. The picture is up to date."""
    return page(
        "evaluate",
        f"""Promise.all([import("./viewer/main.js"), import("three")]).then(([{{ stage }}, THREE]) => {{
            const {{ camera, controls }} = stage.viewpoint;
            stage.draw();
            return {expression};
        }})""",
    )


def run(page, body):
    """Runs the body of an async function, which has the viewer's file as `avatar`."""
    return page(
        "evaluate",
        f"""(async () => {{
            const {{ AvaportLoader, AvaportError }} = await import("./loader/AvaportLoader.js");
            const {{ renderer }} = (await import("./viewer/main.js")).stage;
            const THREE = await import("three");
            {POSING.replace("export ", "").replace('import * as THREE from "three";', "")}
            const avatar = (window.loaded ??= await new AvaportLoader().load("avatar.mp4"));
            renderer.setAnimationLoop(null);
            {body}
        }})()""",
    )


def drop(page, files):
    """Drops files, given as bytes by name, on the viewer. Returns what it says when it is done with them."""
    encoded = json.dumps({name: base64.b64encode(data).decode() for name, data in files.items()})
    return page(
        "evaluate",
        f"""new Promise((done) => {{
            const dataTransfer = new DataTransfer(), status = document.querySelector("#status");
            for (const [name, text] of Object.entries({encoded})) {{
                dataTransfer.items.add(new File([Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0))], name));
            }}
            status.textContent = "Loading";
            const check = () => status.textContent.startsWith("Loading") || done(status.textContent);
            new MutationObserver(check).observe(status, {{ childList: true }});
            document.body.dispatchEvent(new DragEvent("drop", {{ dataTransfer, bubbles: true }}));
        }})""",
    )


def choose(page, name, seconds=0):
    """Chooses a clip in the viewer, and pauses it at a time."""
    page(
        "evaluate",
        f"""{{ [...document.querySelectorAll("#clips span")].find((row) => row.textContent === "{name}").click();
            Object.assign(time, {{ value: {seconds} }}).dispatchEvent(new Event("input")); }}""",
    )
