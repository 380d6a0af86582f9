// Guess that a wedge has an earlier one's value: a neighbour's, or what followed the same neighbours elsewhere.
#pragma once
#include "../coding/repeats.h"
#include "stencils.h"

class WedgeRepeats {
    Followers followers;
    Guesses guesses{6};
    Array<u64> values;
    Array<u8> repeated;
    u64 keys[4] = {}, options[8] = {};
    i32 mood = 0;

    u64 at(i32 wedge) const { return wedge < 0 ? Followers::NONE : values[wedge]; }

  public:
    explicit WedgeRepeats(i32 count) : followers(version > 1 ? count : 0), values(count), repeated(count) {}

    // Values are never 0, which says that it is no repeat. `other` is a further guess.
    [[gnu::noinline]] u64 code(i32 wedge, const Stencil &stencil, u64 other, u64 value) {
        if (version < 2) return Followers::NONE;
        u64 base = at(stencil.base), side = at(stencil.places[SIDE]), far = at(stencil.places[FAR]);
        keys[0] = Followers::key_of(stencil.class_of(), Followers::key_of(0, base, side), far ? far : at(wedge - 2));
        keys[1] = Followers::key_of(8 + stencil.class_of(), base, side);
        keys[2] = Followers::key_of(16, base);
        keys[3] = Followers::key_of(17, at(wedge - 1));
        u64 found[] = {followers.after(keys[0]), other, followers.after(keys[1]), base, side, followers.after(keys[2]),
                       followers.after(keys[3]), far};
        __builtin_memcpy(options, found, sizeof found);
        mood = stencil.base >= 0 && repeated[stencil.base];
        return guesses.code({options, 8}, mood, stencil.class_of(), value);
    }

    [[gnu::noinline]] void learn(i32 wedge, u64 value) {
        if (version < 2) return;
        repeated[wedge] = guesses.learn({options, 8}, mood, values[wedge] = value);
        for (u64 key : keys) followers.keep(key, value);
    }
};
