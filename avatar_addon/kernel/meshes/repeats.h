// Guess that a wedge has an earlier one's value: a neighbour's, or what followed the same neighbours elsewhere.
#pragma once
#include "../coding/repeats.h"
#include "stencils.h"

inline bool version_has_repeats() { return version > 1; }

class WedgeRepeats {
    static constexpr i32 LEAST_HIT_PERCENT = 6;
    static constexpr i32 KEYS = 4;
    static constexpr i32 OPTIONS = 8;
    // They keep the keys apart. A stencil's class is added to the first two.
    enum KeyKind { OF_THREE = 0, OF_TWO = 8, OF_BASE = 16, OF_PREVIOUS = 17 };

    Followers followers;
    Guesses guesses{LEAST_HIT_PERCENT};
    // For each wedge so far: its packed value, and whether that was among its options.
    Array<u64> values;
    Array<u8> was_repeat;
    // What `code` leaves for `learn`.
    u64 keys[KEYS] = {};
    u64 options[OPTIONS] = {};
    bool is_likely = false;

    u64 value_at(i32 wedge) const { return wedge < 0 ? NO_VALUE : values[wedge]; }

  public:
    explicit WedgeRepeats(i32 count) : followers(version_has_repeats() ? count : 0), values(count), was_repeat(count) {}

    // Returns the wedge's packed value, or NO_VALUE if it is no repeat.
    [[gnu::noinline]] u64 code(i32 wedge, const Stencil &stencil, u64 from_twin, u64 value) {
        if (!version_has_repeats()) return NO_VALUE;
        u64 base = value_at(stencil.base);
        u64 side = value_at(stencil.places[SIDE]);
        u64 far = value_at(stencil.places[FAR]);
        u64 third = far == NO_VALUE ? value_at(wedge - 2) : far;
        keys[0] = Followers::key_of(OF_THREE + stencil.class_of(), Followers::key_of(0, base, side), third);
        keys[1] = Followers::key_of(OF_TWO + stencil.class_of(), base, side);
        keys[2] = Followers::key_of(OF_BASE, base);
        keys[3] = Followers::key_of(OF_PREVIOUS, value_at(wedge - 1));

        options[0] = followers.after(keys[0]);
        options[1] = from_twin;
        options[2] = followers.after(keys[1]);
        options[3] = base;
        options[4] = side;
        options[5] = followers.after(keys[2]);
        options[6] = followers.after(keys[3]);
        options[7] = far;
        is_likely = stencil.base >= 0 && was_repeat[stencil.base];
        return guesses.code({options, OPTIONS}, is_likely, stencil.class_of(), value);
    }

    // After each wedge, whether or not it was a repeat.
    [[gnu::noinline]] void learn(i32 wedge, u64 value) {
        if (!version_has_repeats()) return;
        values[wedge] = value;
        was_repeat[wedge] = guesses.learn({options, OPTIONS}, is_likely, value);
        for (u64 key : keys) followers.keep(key, value);
    }
};
