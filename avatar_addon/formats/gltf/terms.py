"""glTF's codes and conventions, for its reader and its writer."""

from ...geometry.arrays import Array

GLTF_ENDINGS = (".glb", ".gltf")
VRM_ENDING = ".vrm"
UNSIGNED_INT = 5125
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", UNSIGNED_INT: "<u4", 5126: "<f4"}
"""NumPy's type for each `componentType` of an accessor."""
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
"""The components in one element, for each `type` of an accessor."""
ARRAY_BUFFER = 34962
"""The `target` of a buffer view that holds vertices."""
ELEMENT_ARRAY_BUFFER = 34963
"""The `target` of a buffer view that holds indices."""
POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)
"""The `mode` of a primitive."""
JOINTS_PER_SET = 4
"""The influences that one pair of JOINTS_n and WEIGHTS_n holds for a vertex."""
TRANSFORM_PATHS = ("translation", "rotation", "scale")
"""What a channel may animate besides "weights", in the order of a clip's `TRANSLATION`, `ROTATION` and `SCALE`."""


def flipped_uvs(uvs: Array) -> Array:
    """(N, 2) between glTF's UVs, whose V goes down, and ours, in either direction."""
    return uvs * (1, -1) + (0, 1)
