"""The same look for shaders that have no alpha: decals are painted on, and cut-outs become geometry."""
