// A fault traps. The host then asks for its words, and throws the instance away.
#pragma once
#include "numbers.h"

// The player's build leaves out the encoders, and the checks that only guard against our own mistakes.
#ifndef PLAYER
#define PLAYER 0
#endif

inline const char *fault_words = "a stream is impossible";
inline i64 fault_count = -1;

[[noreturn, gnu::noinline]] inline void fail(const char *words, i64 count = -1) {
    fault_words = words;
    fault_count = count;
    __builtin_trap();
}

inline void require(bool condition, const char *words) {
    if (!condition) fail(words);
}

// The hosts know each by its words, and say what the limit is.
struct Limit {
    const char *what;
    i32 most;

    i32 check(i64 count) const {
        if (count > most) fail(what, count);
        return i32(count);
    }
};

namespace limits {
constexpr Limit VERTICES{"vertices", 2'000'000};
constexpr Limit CORNERS{"face corners", 12'000'000};
constexpr Limit MESHES{"meshes", 4096};
constexpr Limit WEIGHTS{"vertices times weights per vertex", 64'000'000};
constexpr Limit MOVED_VERTICES{"vertices moved by shape keys, summed over the keys", 50'000'000};
constexpr Limit CLIPS{"clips", 10'000};
constexpr Limit FRAMES{"frames", 500'000};
constexpr Limit POSES{"frames times bones and shape key tracks", 30'000'000};
constexpr Limit NAME_BYTES{"bytes in one name", 1024};
} // namespace limits
