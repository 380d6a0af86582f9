// Values that have been seen before. Palettes, repeated charts and flat colours make them common.
#pragma once
#include "models.h"

// Values are packed so that none is 0.
constexpr u64 NO_VALUE = 0;

// A hash table of the value that came last after each key. A slot keeps only the latest of the keys that share it.
class Followers {
    static constexpr i32 LEAST_SLOT_BITS = 8;
    static constexpr i32 MOST_SLOT_BITS = 18;
    // 2^64 divided by the golden ratio.
    static constexpr u64 SLOT_MULTIPLIER = 0x9E3779B97F4A7C15;
    static constexpr u64 KEY_MULTIPLIER = 0xD6E8FEB86659FD93;

    struct Slot {
        u64 key;
        u64 value;
    };
    i32 slot_bits;
    Array<Slot> slots;

    Slot &slot_of(u64 key) const { return slots[i32(key * SLOT_MULTIPLIER >> (64 - slot_bits))]; }

  public:
    // With at least four slots for each of `count` values, up to the limit.
    explicit Followers(i32 count)
        : slot_bits(clip(bits(count) + 2, LEAST_SLOT_BITS, MOST_SLOT_BITS)), slots(1 << slot_bits) {}

    static u64 key_of(i32 kind, u64 a, u64 b = 0) { return (a * KEY_MULTIPLIER + b) * KEY_MULTIPLIER + kind; }
    u64 after(u64 key) const { return slot_of(key).key == key ? slot_of(key).value : NO_VALUE; }
    void keep(u64 key, u64 value) { slot_of(key) = {key, value}; }
};

// Offers a few guesses in turn. A guess's kind is its place in the list, and a kind is offered only while it has
// lately been right. `is_likely` says whether a repeat is to be expected, and chooses between two sets of statistics.
class Guesses {
    static constexpr i32 MOST_KINDS = 8;
    static constexpr i32 RATE_ONE = 1 << 16;
    // Each value moves a rate a sixteenth of the way.
    static constexpr i32 RATE_SHIFT = 4;

    i32 least_rate;
    i32 hit_rates[2][MOST_KINDS] = {};
    // The kind that gave the last value, or -1.
    i32 last_kind = -1;
    Flags hits;

  public:
    explicit Guesses(i32 least_percent) : least_rate(RATE_ONE / 100 * least_percent) {}

    // The guess that is right, or NO_VALUE.
    [[gnu::noinline]] u64 code(Span<u64> guesses, bool is_likely, i32 context, u64 value) {
        const i32 *rates = hit_rates[is_likely];
        bool has_missed = false;
        for (i32 kind = 0; kind < guesses.size; kind++) {
            u64 guess = guesses[kind];
            if (guess == NO_VALUE || rates[kind] < least_rate) continue;
            i32 votes = 0;
            bool was_offered = false;
            for (i32 other = 0; other < guesses.size; other++) {
                if (guesses[other] != guess) continue;
                votes++;
                was_offered |= other < kind && rates[other] >= least_rate;
            }
            if (was_offered) continue;

            Context about_guess = Context(context).digit(kind, MOST_KINDS).capped(votes - 1, 2);
            if (hits.code(about_guess.flag(is_likely).flag(kind == last_kind).flag(has_missed), guess == value)) {
                last_kind = kind;
                return guess;
            }
            has_missed = true;
        }
        last_kind = -1;
        return NO_VALUE;
    }

    // Returns whether any was right.
    [[gnu::noinline]] bool learn(Span<u64> guesses, bool is_likely, u64 value) {
        i32 *rates = hit_rates[is_likely];
        for (i32 kind = 0; kind < guesses.size; kind++) {
            if (guesses[kind] == NO_VALUE) continue;
            i32 outcome = guesses[kind] == value ? RATE_ONE : 0;
            rates[kind] += (outcome - rates[kind]) >> RATE_SHIFT;
        }
        return guesses.contains(value);
    }
};
