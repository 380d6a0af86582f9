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
[[clang::no_destroy]] inline constinit Array<u8> inbox;
[[clang::no_destroy]] inline constinit Array<u8> outbox;

inline u32 padded(u32 bytes) { return (bytes + 7) & ~7U; }

inline Span<u8> text(const char *words) {
    Span<u8> letters{reinterpret_cast<u8 *>(const_cast<char *>(words))};
    while (words[letters.size]) letters.size++;
    return letters;
}

inline bool is_same_text(const char *a, const char *b) {
    i32 letter = 0;
    while (a[letter] && a[letter] == b[letter]) letter++;
    return a[letter] == b[letter];
}

// An entry's data. If there is no such entry, the fault's words are its name.
[[gnu::noinline]] inline Span<u8> bytes(const char *name) {
    u8 *next = inbox.items;
    while (true) {
        const auto &header = *reinterpret_cast<Header *>(next);
        require(header.name[0], name);
        u8 *data = next + sizeof(Header);
        if (is_same_text(name, header.name)) return {data, i32(header.bytes)};
        next = data + padded(header.bytes);
    }
}

// An entry as it lies in the message, until the next call.
template <class T = double> Span<T> view(const char *name) { return bytes(name).as<T>(); }

inline double real(const char *name) { return view(name)[0]; }
[[gnu::noinline]] inline i32 integer(const char *name) { return i32(real(name)); }

// A copy of an entry, converted from doubles unless it is bytes.
template <class T = i32> Array<T> take(const char *name) {
    Span<double> given = view(name);
    Array<T> taken(given.size);
    for (i32 place = 0; place < given.size; place++) taken[place] = T(given[place]);
    return taken;
}

template <> inline Array<Int3> take(const char *name) {
    Span<Double3> given = view<Double3>(name);
    Array<Int3> taken(given.size);
    for (i32 place = 0; place < given.size; place++)
        taken[place] = {i64(given[place][0]), i64(given[place][1]), i64(given[place][2])};
    return taken;
}

template <> inline Array<u8> take(const char *name) { return copy_of(bytes(name)); }

// Returns where the entry's data is to go.
[[gnu::noinline]] inline void *add_entry(const char *name, Type type, u32 bytes) {
    i32 start = outbox.size;
    outbox.grow(start + i64(sizeof(Header)) + padded(bytes));
    auto *header = reinterpret_cast<Header *>(outbox.items + start);
    __builtin_memcpy(header->name, name, text(name).size);
    header->type = type;
    header->bytes = bytes;
    return header + 1;
}

template <class T> void give(const char *name, Type type, Span<T> values) {
    u32 bytes = values.size * sizeof(T);
    __builtin_memcpy(add_entry(name, type, bytes), values.items, bytes);
}

inline void give(const char *name, Span<u8> values) { give(name, BYTES, values); }
inline void give(const char *name, Span<i32> values) { give(name, INTEGERS, values); }
inline void give(const char *name, Span<float> values) { give(name, FLOATS, values); }
inline void give(const char *name, Span<double> values) { give(name, DOUBLES, values); }
inline void give(const char *name, Span<Double3> values) { give(name, DOUBLES, values); }
inline void give(const char *name, double value) { give(name, Span<double>{&value, 1}); }

// As doubles, which JavaScript reckons with.
[[gnu::noinline]] inline void give(const char *name, Span<i64> values) {
    auto *doubles = static_cast<double *>(add_entry(name, DOUBLES, values.size * sizeof(double)));
    for (i32 place = 0; place < values.size; place++) doubles[place] = double(values[place]);
}

inline void give(const char *name, Span<Int3> values) { give(name, values.as<i64>()); }

inline u8 *finish_answer() {
    add_entry("", BYTES, 0);
    return outbox.items;
}
} // namespace host

// A function that the host can call by this name. It returns the address of what the body has given.
#define EXPORT(name)                                                                                                   \
    static void name##_body();                                                                                         \
    extern "C" [[clang::export_name(#name)]] u8 *name##_export() {                                                     \
        name##_body();                                                                                                 \
        return host::finish_answer();                                                                                  \
    }                                                                                                                  \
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
