// The allocator. Sizes are rounded up to classes, four to each doubling, and each class keeps a list of freed blocks.
#pragma once
#include "faults.h"

extern "C" u8 __heap_base; // NOLINT: the linker's name

namespace heap {
constexpr u32 SMALLEST_BLOCK_BYTES = 64;
constexpr u32 BLOCK_BYTES_LIMIT = 1U << 31;
constexpr u32 PAGE_BYTES = 1 << 16;
// A little short of the 4 GB that an address can reach.
constexpr u32 PAGE_LIMIT = 0xFE00;

inline u8 *top = &__heap_base;
// The latest freed block of each class. Its first bytes hold the address of the one before.
inline void *freed[128];

struct SizeClass {
    i32 number;
    u32 bytes;
};

inline SizeClass class_of(u32 bytes) {
    constexpr i32 LEAST_SHIFT = 4;
    bytes = max(bytes, SMALLEST_BLOCK_BYTES);
    // A block is from 4 to 8 quarters, each of 2^shift bytes.
    i32 shift = max(bits(bytes - 1) - 3, LEAST_SHIFT);
    u32 quarters = (bytes + (1U << shift) - 1) >> shift;
    return {4 * (shift - LEAST_SHIFT) + i32(quarters) - 4, quarters << shift};
}

inline void grow_memory_to(u64 end) {
    constexpr u32 LEAST_GROWTH_PAGES = 16;
    constexpr u32 MOST_GROWTH_PAGES = 256;
    u64 needed = (end + PAGE_BYTES - 1) / PAGE_BYTES;
    u64 present = __builtin_wasm_memory_size(0);
    if (needed <= present) return;
    // Growing is slow in browsers, so it takes more than it needs.
    u64 generous = min(present / 4 + LEAST_GROWTH_PAGES, MOST_GROWTH_PAGES);
    u32 more = u32(max(needed - present, generous));
    require(needed < PAGE_LIMIT && i32(__builtin_wasm_memory_grow(0, more)) >= 0, "memory");
}

// Filled with zeros.
[[gnu::noinline]] inline void *allocate(u64 bytes) {
    require(bytes < BLOCK_BYTES_LIMIT, "memory");
    SizeClass size = class_of(u32(bytes));
    if (void *block = freed[size.number]) {
        freed[size.number] = *static_cast<void **>(block);
        return __builtin_memset(block, 0, u32(bytes));
    }
    u8 *block = top;
    grow_memory_to(u64(reinterpret_cast<u32>(block)) + size.bytes);
    top += size.bytes;
    return block;
}

[[gnu::noinline]] inline void release(void *block, u32 bytes) {
    if (!block) return;
    void *&latest = freed[class_of(bytes).number];
    *static_cast<void **>(block) = latest;
    latest = block;
}

[[gnu::noinline]] inline void *enlarge(void *block, u32 bytes, u64 new_bytes) {
    void *larger = __builtin_memcpy(allocate(new_bytes), block, bytes);
    release(block, bytes);
    return larger;
}
} // namespace heap

void *operator new(decltype(sizeof 0) bytes) { return heap::allocate(bytes); }
