// The skeleton: each bone as a head, a direction, a length and a roll.
//
// A head is predicted from its parent's, and from an earlier bone that mirrors it. Most bones point at a child.
#pragma once
#include "../coding/names.h"

namespace skeleton {
constexpr i32 LONGEST = 40 * 512 - 1;

// For values of their own, and for those that a twin predicts.
struct Pair {
    Series own, mirrored{16, Series::SIGNED};

    explicit Pair(i32 typical) : own(typical, Series::SIGNED) {}
    i64 operator()(bool has_twin, i64 guess, i64 value) { return guess + (has_twin ? mirrored : own)(value - guess); }

    void vector(bool has_twin, const Whole &guess, Whole &value) {
        for (i32 axis = 0; axis < 3; axis++) value[axis] = (*this)(has_twin, guess[axis], value[axis]);
    }
};

struct Bones {
    i32 count = host::number("bones");
    // A twin is an earlier bone that is about this one's mirror image. An aim is the child at its tail. Or they are -1.
    Column<i32> parents{"parents", count}, twins{"twins", count}, aims{"aims", count}, sizes{"sizes", count};
    Column<Whole> heads{"heads", count}, axes{"axes", count};
    Column<i64> rolls{"rolls", count};
    Flags flags;

    Whole origin(i32 bone) const { return parents[bone] < 0 ? Whole{} : heads[parents[bone]]; }

    void code_joints() {
        Names names;
        Series climbs, jumps(4, Series::SIGNED);
        Pair offsets(2048);
        for (i32 bone = 0, twin = -1, gap = 0; bone < count; bone++) {
            names.next();
            parents[bone] = within(bone - 1 - climbs(bone - 1 - parents[bone]), -1, bone, "a bone has no such parent");
            bool mirrors = flags(twin >= 0, twins[bone] >= 0);
            if (mirrors) gap = within(gap + jumps(bone - twins[bone] - gap), 1, bone, "a bone has no such twin");
            twin = twins[bone] = mirrors ? bone - gap : -1;
            Whole offset = mirrors ? (heads[twin] - origin(twin)).mirrored(0) : Whole{};
            offsets.vector(mirrors, origin(bone) + offset, heads[bone]);
            require(heads[bone].largest() < VALUE_LIMIT, "a bone lies too far away");
        }
    }

    void code_tails() {
        Lists family = group_by(parents, count);
        Pair directions(4096), lengths(256), turns(2048);
        for (i32 bone = 0, size = 0; bone < count; bone++) {
            Span<i32> children = family[bone];
            i32 twin = twins[bone];
            if (children.size && flags(2 + (children.size > 1), aims[bone] >= 0)) {
                aims[bone] = children[coder::below(children.size, children.find(aims[bone]))];
            } else {
                bool mirrors = twin >= 0 && aims[twin] < 0;
                aims[bone] = -1;
                directions.vector(mirrors, mirrors ? axes[twin].mirrored(0) : Whole{}, axes[bone]);
                i64 found = lengths(mirrors, mirrors ? sizes[twin] : size, sizes[bone]);
                size = sizes[bone] = within(found, 0, LONGEST, "a bone has an impossible length");
            }
            rolls[bone] = turns(twin >= 0, twin >= 0 ? -rolls[twin] : 0, rolls[bone]);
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
