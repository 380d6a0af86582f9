// Values that have been seen before. Palettes, repeated charts and flat colours make them common.
#pragma once
#include "models.h"

// What came last after each key. A slot keeps only the latest of the keys that share it.
class Followers {
    struct Slot {
        u64 key, value;
    };
    i32 width;
    Array<Slot> slots;

    Slot &slot(u64 key) const { return slots[i32(key * 0x9E3779B97F4A7C15 >> (64 - width))]; }

  public:
    static constexpr u64 NONE = 0;

    explicit Followers(i32 count) : width(clip(bits(count) + 2, 8, 18)), slots(1 << width) {}
    static u64 key_of(i32 kind, u64 a, u64 b = 0) { return (a * 0xD6E8FEB86659FD93 + b) * 0xD6E8FEB86659FD93 + kind; }
    u64 after(u64 key) const { return slot(key).key == key ? slot(key).value : NONE; }
    void keep(u64 key, u64 value) { slot(key) = {key, value}; }
};

// Offers a few guesses in turn. A kind of guess is offered only while it has lately been right.
class Guesses {
    static constexpr i32 MOST = 8;
    // In 65536ths.
    i32 least_rate;
    Flags flags;
    i32 rates[2][MOST] = {}, last = 0;

  public:
    explicit Guesses(i32 percent) : least_rate(655 * percent) {}

    // The guess that is right, or none. `mood` is 0 or 1, and says whether a repeat is to be expected here.
    [[gnu::noinline]] u64 code(Span<u64> guesses, i32 mood, i32 context, u64 value) {
        for (i32 kind = 0, tried = 0; kind < guesses.size; kind++) {
            u64 guess = guesses[kind];
            if (!guess || rates[mood][kind] < least_rate) continue;
            i32 votes = 0, is_new = true;
            for (i32 other = 0; other < guesses.size; other++) {
                votes += guesses[other] == guess;
                is_new &= other >= kind || guesses[other] != guess || rates[mood][other] < least_rate;
            }
            if (!is_new) continue;
            i32 situation = (((context * MOST + kind) * 3 + min(votes - 1, 2)) * 2 + mood) * 2 + (last == kind + 1);
            if (flags(situation * 2 + (tried++ > 0), guess == value)) return last = kind + 1, guess;
        }
        return last = 0;
    }

    // Returns whether any was right.
    [[gnu::noinline]] bool learn(Span<u64> guesses, i32 mood, u64 value) {
        for (i32 kind = 0; kind < guesses.size; kind++)
            if (guesses[kind]) rates[mood][kind] += ((guesses[kind] == value) * 65536 - rates[mood][kind]) >> 4;
        return guesses.find(value) >= 0;
    }
};
