// The skeleton: each bone as a head, a direction, a length and a roll.
//
// A head is predicted from its parent's, and from an earlier bone that mirrors it. Most bones point at a child.
#pragma once
#include "../coding/names.h"

namespace skeleton {
constexpr i32 MIRROR_AXIS = 0;
// A bone's size is the logarithm of its length in grid steps.
constexpr i32 SIZES_PER_DOUBLING = 512;
constexpr i32 LARGEST_SIZE = 40 * SIZES_PER_DOUBLING - 1;

// One quantity of all bones. Its residuals are far smaller where a twin predicts it, so those have their own series.
class Quantity {
    Series own;
    Series mirrored{16, Series::SIGNED};

  public:
    explicit Quantity(i32 typical) : own(typical, Series::SIGNED) {}

    i64 code(bool has_twin, i64 prediction, i64 value) {
        return (has_twin ? mirrored : own).code_from(prediction, value);
    }

    void code(bool has_twin, const Int3 &prediction, Int3 &vector) {
        for (i32 axis = 0; axis < 3; axis++) vector[axis] = code(has_twin, prediction[axis], vector[axis]);
    }
};

class Bones {
    // The first of two contexts each.
    enum Flag { HAS_TWIN = 0, AIMS_AT_CHILD = 2 };

    i32 count = host::integer("bones");
    Column<i32> parents{"parents", count};
    // An earlier bone that is about this one's mirror image, or -1.
    Column<i32> twins{"twins", count};
    // The child at its tail, or -1.
    Column<i32> aims{"aims", count};
    Column<Int3> heads{"heads", count};
    Column<i64> rolls{"rolls", count};
    // Only a bone that aims at no child has a size and an axis.
    Column<i32> sizes{"sizes", count};
    Column<Int3> axes{"axes", count};
    Flags flags;

    Int3 parent_head(i32 bone) const { return parents[bone] < 0 ? Int3{} : heads[parents[bone]]; }

    void code_head(i32 bone, Quantity &offsets) {
        i32 twin = twins[bone];
        Int3 prediction = parent_head(bone);
        if (twin >= 0) prediction += (heads[twin] - parent_head(twin)).mirrored(MIRROR_AXIS);
        offsets.code(twin >= 0, prediction, heads[bone]);
        require(heads[bone].max_norm() < VALUE_LIMIT, "a bone lies too far away");
    }

    i32 code_aim(i32 bone, Span<i32> children) {
        if (!children.size || !flags.code(AIMS_AT_CHILD + (children.size > 1), aims[bone] >= 0)) return -1;
        return children[coder::below(children.size, children.find(aims[bone]))];
    }

  public:
    // Each bone's name, parent, twin and head.
    void code_joints() {
        Names names;
        Series climbs;
        Series twin_gaps(4, Series::SIGNED);
        Quantity offsets(2048);
        bool has_twin = false;
        i32 gap = 0;
        for (i32 bone = 0; bone < count; bone++) {
            names.code_next();
            i64 climb = climbs.code(bone - 1 - parents[bone]);
            parents[bone] = within(bone - 1 - climb, -1, bone, "a bone has no such parent");

            has_twin = flags.code(HAS_TWIN + has_twin, twins[bone] >= 0);
            if (has_twin)
                gap = within(twin_gaps.code_from(gap, bone - twins[bone]), 1, bone, "a bone has no such twin");
            twins[bone] = has_twin ? bone - gap : -1;
            code_head(bone, offsets);
        }
    }

    // Each bone's aim, or else its axis and size; and its roll.
    void code_tails() {
        Lists children = group_by(parents, count);
        Quantity axis_coder(4096);
        Quantity size_coder(256);
        Quantity roll_coder(2048);
        i32 last_size = 0;
        for (i32 bone = 0; bone < count; bone++) {
            i32 twin = twins[bone];
            aims[bone] = code_aim(bone, children[bone]);
            if (aims[bone] < 0) {
                bool twin_has_axis = twin >= 0 && aims[twin] < 0;
                axis_coder.code(twin_has_axis, twin_has_axis ? axes[twin].mirrored(MIRROR_AXIS) : Int3{}, axes[bone]);
                i64 size = size_coder.code(twin_has_axis, twin_has_axis ? sizes[twin] : last_size, sizes[bone]);
                sizes[bone] = within(size, 0, LARGEST_SIZE, "a bone has an impossible length");
                last_size = sizes[bone];
            }
            rolls[bone] = roll_coder.code(twin >= 0, twin >= 0 ? -rolls[twin] : 0, rolls[bone]);
        }
    }
};
} // namespace skeleton

EXPORT(skeleton) {
    coder::open();
    skeleton::Bones bones;
    bones.code_joints();
    bones.code_tails();
    coder::close();
}
