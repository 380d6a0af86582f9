"""Play one body's clips on another of its plan.

The work is done in floor space (see `floor`): lengths are in leg lengths, and speeds in leg lengths a second. Unless a
function says otherwise, `skinning` is (F, B, 4, 4) matrices from the rest pose into that space, and `times` is (F,)
seconds.

Conditions such as "the foot is still" are weights from 0 to 1, since a switch would make the result jump. A constant
that ends in `_FADE` is the range over which such a weight goes from none to full. A wider range gives smoother motion
and looser contacts. The retargeting was tuned on the clips and avatars of `benchmark_retarget.py`.
"""
