"""Generate dressed characters from sliders, on MakeHuman's base mesh."""
