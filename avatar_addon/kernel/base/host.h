// Calls from the host. Each takes named arrays and gives others, as a message: entries end to end, each a header and
// its data up to a multiple of 8 bytes, and then a header with no name. What comes in is bytes or doubles.
#pragma once
#include "arrays.h"

namespace host {
enum Type : u32 { BYTES, INTEGERS, DOUBLES, FLOATS };

struct Header {
    char name[24];
    Type type;
    u32 bytes;
};

// Never destroyed, since nothing runs after the last call.
[[clang::no_destroy]] inline constinit Array<u8> inbox, outbox;

inline Span<u8> text(const char *words) {
    Span<u8> letters{reinterpret_cast<u8 *>(const_cast<char *>(words))};
    while (words[letters.size]) letters.size++;
    return letters;
}

[[gnu::noinline]] inline Span<u8> bytes(const char *name) {
    for (u8 *at = inbox.items;;) {
        auto &header = *reinterpret_cast<Header *>(at);
        require(header.name[0], name);
        i32 letter = 0;
        while (name[letter] && name[letter] == header.name[letter]) letter++;
        at += sizeof(Header);
        if (name[letter] == header.name[letter]) return {at, i32(header.bytes)};
        at += (header.bytes + 7) & ~7U;
    }
}

// As they lie in the message, until the next call.
template <class T = double> Span<T> reals(const char *name) {
    Span<u8> data = bytes(name);
    return {reinterpret_cast<T *>(data.items), i32(data.size / sizeof(T))};
}

inline i32 number(const char *name) { return i32(reals(name)[0]); }

template <class T = i32> Array<T> take(const char *name) {
    Span<double> given = reals(name);
    Array<T> taken(given.size);
    for (i32 place = 0; place < given.size; place++) taken[place] = T(given[place]);
    return taken;
}

template <> inline Array<Whole> take(const char *name) {
    Span<Real> given = reals<Real>(name);
    Array<Whole> taken(given.size);
    for (i32 place = 0; place < given.size; place++)
        taken[place] = {i64(given[place][0]), i64(given[place][1]), i64(given[place][2])};
    return taken;
}

template <> inline Array<u8> take(const char *name) {
    Span<u8> given = bytes(name);
    Array<u8> taken(given.size);
    __builtin_memcpy(taken.items, given.items, given.size);
    return taken;
}

[[gnu::noinline]] inline void *entry(const char *name, Type type, u32 size) {
    i32 start = outbox.size;
    outbox.grow(start + i64(sizeof(Header)) + ((size + 7) & ~7U));
    auto *header = reinterpret_cast<Header *>(outbox.items + start);
    __builtin_memcpy(header->name, name, text(name).size);
    header->type = type, header->bytes = size;
    return header + 1;
}

inline void give(const char *name, Type type, const void *data, u32 size) {
    __builtin_memcpy(entry(name, type, size), data, size);
}

inline void give(const char *name, Span<u8> values) { give(name, BYTES, values.items, values.size); }
inline void give(const char *name, Span<i32> values) { give(name, INTEGERS, values.items, 4 * values.size); }
inline void give(const char *name, Span<float> values) { give(name, FLOATS, values.items, 4 * values.size); }
inline void give(const char *name, Span<double> values) { give(name, DOUBLES, values.items, 8 * values.size); }
inline void give(const char *name, Span<Real> values) { give(name, DOUBLES, values.items, 24 * values.size); }
inline void give(const char *name, double value) { give(name, DOUBLES, &value, 8); }

// As doubles, which JavaScript reckons with.
[[gnu::noinline]] inline void give(const char *name, Span<i64> values) {
    auto *next = static_cast<double *>(entry(name, DOUBLES, 8 * values.size));
    for (i64 value : values) *next++ = double(value);
}

inline void give(const char *name, Span<Whole> values) {
    give(name, Span<i64>{reinterpret_cast<i64 *>(values.items), 3 * values.size});
}

inline u8 *answer() {
    entry("", BYTES, 0);
    return outbox.items;
}
} // namespace host

// A function that the host can call by this name. It returns the address of what the body has given.
#define EXPORT(name)                                                                                                   \
    static void name##_body();                                                                                         \
    extern "C" [[clang::export_name(#name)]] u8 *name##_export() { return name##_body(), host::answer(); }             \
    static void name##_body()

// Where the host writes the next call's message. The last answer goes.
extern "C" [[clang::export_name("inbox")]] u8 *inbox_export(u32 bytes) {
    host::outbox = {};
    host::inbox = Array<u8>(bytes + i64(sizeof(host::Header)));
    return host::inbox.items;
}

EXPORT(fault) {
    host::outbox = {};
    host::give("words", host::text(fault_words));
    host::give("count", double(fault_count));
}
