// Memory, and growing arrays in it.
#pragma once
#include "faults.h"

extern "C" u8 __heap_base; // NOLINT: the linker's name

// Sizes go up in steps of a quarter, and a freed block waits for the next of its size.
namespace heap {
inline u8 *top = &__heap_base;
inline void *freed[128];

inline i32 rank_of(u32 &bytes) {
    i32 shift = max(bits(max(bytes, 64U) - 1) - 3, 4);
    u32 quarters = (max(bytes, 64U) + (1U << shift) - 1) >> shift;
    bytes = quarters << shift;
    return 4 * (shift - 4) + i32(quarters) - 4;
}

[[gnu::noinline]] inline void *allocate(u64 wanted) {
    require(wanted < 1U << 31, "memory");
    u32 bytes = u32(wanted);
    if (void *&block = freed[rank_of(bytes)]) {
        void *reused = block;
        block = *static_cast<void **>(block);
        return __builtin_memset(reused, 0, u32(wanted));
    }
    u64 pages = (u64(reinterpret_cast<u32>(top)) + bytes + 0xFFFF) >> 16, present = __builtin_wasm_memory_size(0);
    if (pages > present) {
        u32 more = u32(max(pages - present, min(present / 4 + 16, 256U))); // growing is slow in browsers
        require(pages < 0xFE00 && i32(__builtin_wasm_memory_grow(0, more)) >= 0, "memory");
    }
    return (top += bytes) - bytes;
}

[[gnu::noinline]] inline void release(void *block, u32 bytes) {
    if (!block) return;
    void *&first = freed[rank_of(bytes)];
    *static_cast<void **>(block) = first;
    first = block;
}

[[gnu::noinline]] inline void *enlarge(void *block, u32 bytes, u64 wanted) {
    void *larger = __builtin_memcpy(allocate(wanted), block, bytes);
    release(block, bytes);
    return larger;
}
} // namespace heap

void *operator new(decltype(sizeof 0) bytes) { return heap::allocate(bytes); }

template <class T> T &&move(T &value) { return static_cast<T &&>(value); }

template <class T> struct Span {
    T *items = nullptr;
    i32 size = 0;

    T &operator[](i32 index) const {
        if (!PLAYER && u32(index) >= u32(size)) fail("an index is out of range");
        return items[index];
    }
    T *begin() const { return items; }
    T *end() const { return items + size; }
    T &last() const { return (*this)[size - 1]; }

    Span part(i32 start, i32 count) const {
        if (!PLAYER && (start < 0 || count < 0 || start + count > size)) fail("an index is out of range");
        return {items + start, count};
    }

    // The first place of a value, or -1.
    i32 find(const T &value) const {
        for (i32 place = 0; place < size; place++)
            if (items[place] == value) return place;
        return -1;
    }

    void fill(const T &value) const {
        for (T &item : *this) item = value;
    }
};

// New items are all zero bits. Items move without their constructors, and are never destroyed.
template <class T> struct Array : Span<T> {
    using Span<T>::items, Span<T>::size;
    i32 room = 0;

    Array() = default;
    explicit Array(i64 count) { grow(count); }
    Array(i64 count, const T &value) : Array(count) { this->fill(value); }
    Array(Array &&other) noexcept : Span<T>(other), room(other.room) { other.items = nullptr; }
    ~Array() { heap::release(items, room * sizeof(T)); }

    Array &operator=(Array &&other) noexcept {
        heap::release(items, room * sizeof(T));
        items = other.items, size = other.size, room = other.room;
        other.items = nullptr;
        return *this;
    }

    // To at least this size. It must never have shrunk.
    void grow(i64 count) {
        if (count > room) reserve(max(count, 2 * i64(room)));
        size = i32(max(size, count));
    }

    void push(T item) {
        if (size == room) reserve(2 * i64(room) + 8);
        __builtin_memset(static_cast<void *>(items + size), 0, sizeof(T));
        items[size++] = move(item);
    }

    void clear() { size = 0; }

  private:
    void reserve(i64 count) {
        items = static_cast<T *>(heap::enlarge(items, room * sizeof(T), count * sizeof(T)));
        room = i32(count);
    }
};

// One list of numbers for each of several groups.
struct Lists {
    Array<i32> starts, members;

    Span<i32> operator[](i32 group) const { return members.part(starts[group], starts[group + 1] - starts[group]); }
};

// The places of each key from 0 to `count`, taken in the given order or else ascending. Negative keys are left out.
[[gnu::noinline]] inline Lists group_by(Span<i32> keys, i32 count, Span<i32> order = {}) {
    Lists lists{Array<i32>(count + 2), {}};
    for (i32 key : keys) lists.starts[key + 2] += key >= 0;
    for (i32 key = 0; key <= count; key++) lists.starts[key + 1] += lists.starts[key];
    lists.members.grow(lists.starts.last());
    for (i32 turn = 0; turn < (order.items ? order.size : keys.size); turn++) {
        i32 place = order.items ? order[turn] : turn;
        if (keys[place] >= 0) lists.members[lists.starts[keys[place] + 1]++] = place;
    }
    return lists;
}

// For short lists. It is stable.
template <class T, class Before> void insertion_sort(Span<T> values, Before before) {
    for (i32 sorted = 1; sorted < values.size; sorted++) {
        T value = values[sorted];
        i32 place = sorted;
        for (; place && before(value, values[place - 1]); place--) values[place] = values[place - 1];
        values[place] = value;
    }
}

// Gives the least first.
template <class T> struct Queue {
    Array<T> items;

    void push(T item) {
        i32 place = items.size;
        for (items.push(item); place && item < items[(place - 1) / 2]; place = (place - 1) / 2)
            items[place] = items[(place - 1) / 2];
        items[place] = item;
    }

    T pop() {
        T least = items[0], moved = items.last();
        i32 place = 0, count = items.size - 1;
        for (i32 child = 1; child < count; place = child, child = 2 * child + 1) {
            child += child + 1 < count && items[child + 1] < items[child];
            if (!(items[child] < moved)) break;
            items[place] = items[child];
        }
        items[place] = moved;
        items.size = count;
        return least;
    }
};
