// The binary range coder. One stream is open at a time.
//
// Each function takes a value and returns it; while decoding, it ignores what it is given. So every stream is one
// function that runs both ways, and the two directions cannot drift apart.
#pragma once
#include "../base/host.h"

#if PLAYER
constexpr bool encoding = false;
#else
inline bool encoding;
#endif

// Of the format. It chooses the statistics.
inline i32 version;

namespace coder {
// A byte is shifted out or in whenever the range falls below this.
constexpr u32 TOP = 1 << 24;
// The zero bytes that the decoder appends, since it reads four bytes ahead and the encoder ends with one.
constexpr i32 PADDING = 3;

inline u32 range;
inline u32 code;
inline u64 low;
inline i32 place;
[[clang::no_destroy]] inline constinit Array<u8> data;

// Appends the digit's low byte, and carries the rest into the bytes before.
inline void put(u64 digit) {
    i32 carry = i32(digit >> 8);
    for (i32 earlier = data.size - 1; carry && earlier >= 0; earlier--) {
        i32 sum = data[earlier] + carry;
        data[earlier] = u8(sum);
        carry = sum >> 8;
    }
    data.push(u8(digit));
}

[[gnu::noinline]] inline void shift() {
    for (; range < TOP; range <<= 8) {
        if (encoding) {
            put(low >> 24);
            low = (low & (TOP - 1)) << 8;
        } else {
            require(place < data.size, "a stream ends too soon");
            code = code << 8 | data[place];
            place++;
        }
    }
}

// `chance` is that of a 0, in 65536ths.
[[gnu::always_inline]] inline bool bit(u32 chance, bool value) {
    u32 bound = (range >> 16) * chance;
    if (encoding) {
        low += value ? bound : 0;
    } else {
        value = code >= bound;
        code -= value ? bound : 0;
    }
    range = value ? range - bound : bound;
    if (range < TOP) shift();
    return value;
}

// The low `count` bits of a value, each as likely 0 as 1.
[[gnu::noinline]] inline i64 raw(i32 count, i64 value) {
    i64 result = 0;
    while (count) {
        i32 chunk = min(count, 8);
        count -= chunk;
        range >>= chunk;
        u32 digit = encoding ? u32(value >> count) & ((1U << chunk) - 1) : code / range;
        if (encoding) low += u64(digit) * range;
        else code -= digit * range;
        if (range < TOP) shift();
        require(!(digit >> chunk), "a stream holds an impossible code");
        result = result << chunk | digit;
    }
    return result;
}

// One of `count` equally likely values.
inline i32 below(i32 count, i32 value) {
    value = i32(raw(bits(max(0, count - 1)), value));
    require(value < count, "a stream points past the end of a list");
    return value;
}

// Decodes the call's "stream" if it has "encoding" at 0.
inline void open() {
#if !PLAYER
    encoding = host::integer("encoding");
#endif
    version = host::integer("version");
    range = ~0U;
    low = 0;
    data = encoding ? Array<u8>() : host::take<u8>("stream");
    if (encoding) return;
    require(data.size, "a stream is empty");
    data.grow(data.size + PADDING);
    for (place = 0; place < 4; place++) code = code << 8 | data[place];
}

inline void close() {
    if (encoding) {
        put((low + TOP - 1) >> 24);
        host::give("stream", data);
    } else {
        require(place == data.size, "a stream has bytes left over");
    }
}
} // namespace coder

// What a stream holds under one name: the host's values for the encoder, and for the decoder what it gives the host.
template <class T> struct Column : Array<T> {
    const char *name;
    i32 used = 0;

    [[gnu::noinline]] explicit Column(const char *label, i64 count = 0)
        : Array<T>(encoding ? host::take<T>(label) : Array<T>(count)), name(label) {}
    [[gnu::noinline]] ~Column() {
        if (!encoding) host::give(name, *this);
    }

    // For a column whose length the stream decides. It lasts until the next.
    Span<T> next(i32 count) {
        if (!encoding) this->grow(i64(used) + count);
        i32 start = used;
        used += count;
        return this->part(start, count);
    }
    T &next() { return next(1)[0]; }

    void replace(Array<T> values) { Array<T>::operator=(move(values)); }
};
