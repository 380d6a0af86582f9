def adapt(avatar, settings, report):
    yield from ()
    return avatar


def image_codec(required=True):
    from .sources import need_blender

    need_blender()
    from ..scene.images import BlenderCodec

    return BlenderCodec()


def levels_of_detail(avatar, settings):
    return [settings]
