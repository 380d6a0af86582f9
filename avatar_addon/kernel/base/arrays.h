// Views, growing arrays, and the few algorithms on them that a standard library would supply.
#pragma once
#include "heap.h"

template <class T> T &&move(T &value) { return static_cast<T &&>(value); }

template <class T> void swap(T &a, T &b) {
    T old_a = a;
    a = b;
    b = old_a;
}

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

    // The same bytes, as items of another type.
    template <class Other> Span<Other> as() const {
        return {reinterpret_cast<Other *>(items), i32(size * sizeof(T) / sizeof(Other))};
    }

    // The first place of a value, or -1.
    i32 find(const T &value) const {
        for (i32 place = 0; place < size; place++)
            if (items[place] == value) return place;
        return -1;
    }

    bool contains(const T &value) const { return find(value) >= 0; }

    void fill(const T &value) const {
        for (T &item : *this) item = value;
    }

    // From one that is at least as long.
    void copy_from(Span source) const { __builtin_memcpy(items, source.items, size * sizeof(T)); }
};

// New items are all zero bits. Items move without their constructors, and are never destroyed.
template <class T> struct Array : Span<T> {
    using Span<T>::items, Span<T>::size;
    i32 capacity = 0;

    Array() = default;
    explicit Array(i64 count) { grow(count); }
    Array(i64 count, const T &value) : Array(count) { this->fill(value); }
    Array(Array &&other) noexcept : Span<T>(other), capacity(other.capacity) { other.items = nullptr; }
    ~Array() { heap::release(items, capacity * sizeof(T)); }

    Array &operator=(Array &&other) noexcept {
        heap::release(items, capacity * sizeof(T));
        items = other.items;
        size = other.size;
        capacity = other.capacity;
        other.items = nullptr;
        return *this;
    }

    // To at least this size. It must never have shrunk.
    void grow(i64 count) {
        if (count > capacity) reserve(max(count, 2 * i64(capacity)));
        size = i32(max(size, count));
    }

    void push(T item) {
        constexpr i32 FIRST_CAPACITY = 8;
        if (size == capacity) reserve(2 * i64(capacity) + FIRST_CAPACITY);
        T *slot = items + size;
        size++;
        // Assigning to an array releases its memory, so the slot must not hold a stale one.
        __builtin_memset(static_cast<void *>(slot), 0, sizeof(T));
        *slot = move(item);
    }

    T pop() {
        T item = this->last();
        size--;
        return item;
    }

    void clear() { size = 0; }

  private:
    void reserve(i64 count) {
        items = static_cast<T *>(heap::enlarge(items, capacity * sizeof(T), count * sizeof(T)));
        capacity = i32(count);
    }
};

template <class T> Array<T> copy_of(Span<T> values) {
    Array<T> copy(values.size);
    copy.copy_from(values);
    return copy;
}

// An entry of a table in which -1 leads to -1.
inline i32 look_up(Span<i32> table, i32 index) { return index < 0 ? -1 : table[index]; }

// Puts a value first. If it was not in the list, the last one drops out.
inline void move_to_front(Span<i32> list, i32 value) {
    i32 place = list.find(value);
    if (place < 0) place = list.size - 1;
    for (; place > 0; place--) list[place] = list[place - 1];
    list[0] = value;
}

// One list of numbers for each of several groups.
struct Lists {
    Array<i32> starts;
    Array<i32> members;

    Span<i32> operator[](i32 group) const { return members.part(starts[group], starts[group + 1] - starts[group]); }
};

// The places of each key from 0 to `count`, taken in the given order or else ascending. Negative keys are left out.
// It is a counting sort.
[[gnu::noinline]] inline Lists group_by(Span<i32> keys, i32 count, Span<i32> order = {}) {
    // A list's start is first kept one entry too far on. Filling the list advances it to the start of the next.
    Lists lists{Array<i32>(count + 2), {}};
    for (i32 key : keys)
        if (key >= 0) lists.starts[key + 2]++;
    for (i32 key = 0; key <= count; key++) lists.starts[key + 1] += lists.starts[key];
    lists.members.grow(lists.starts.last());

    i32 total = order.items ? order.size : keys.size;
    for (i32 rank = 0; rank < total; rank++) {
        i32 place = order.items ? order[rank] : rank;
        if (keys[place] < 0) continue;
        i32 &cursor = lists.starts[keys[place] + 1];
        lists.members[cursor] = place;
        cursor++;
    }
    return lists;
}

// For short lists. It is stable.
template <class T, class Before> void insertion_sort(Span<T> values, Before before) {
    for (i32 sorted = 1; sorted < values.size; sorted++) {
        T value = values[sorted];
        i32 place = sorted;
        for (; place > 0 && before(value, values[place - 1]); place--) values[place] = values[place - 1];
        values[place] = value;
    }
}

// A binary heap, which gives the least first.
template <class T> class PriorityQueue {
    Array<T> items;

  public:
    bool is_empty() const { return !items.size; }

    void push(T item) {
        i32 place = items.size;
        items.push(item);
        while (place > 0) {
            i32 parent = (place - 1) / 2;
            if (!(item < items[parent])) break;
            items[place] = items[parent];
            place = parent;
        }
        items[place] = item;
    }

    T pop() {
        T least = items[0];
        T sinking = items.last();
        i32 count = items.size - 1;
        i32 place = 0;
        for (i32 left = 1; left < count; left = 2 * place + 1) {
            bool is_right_less = left + 1 < count && items[left + 1] < items[left];
            i32 child = left + is_right_less;
            if (!(items[child] < sinking)) break;
            items[place] = items[child];
            place = child;
        }
        items[place] = sinking;
        items.size = count;
        return least;
    }
};
