// Vertex colours as 8-bit sRGB and alpha, one for each wedge: a copy of the twin or a neighbour, or else predicted.
#pragma once
#include "repeats.h"
#include "wedges.h"
#include "weights.h"

inline void code_colours(const Wedges &wedges, Span<i32> channels) {
    struct Colour {
        i32 of[4];
        bool operator==(const Colour &) const = default;
        u64 packed() const { return u64(1) << 32 | u32(of[0] | of[1] << 8 | of[2] << 16 | of[3] << 24); }
    };
    Span<Colour> colours{reinterpret_cast<Colour *>(channels.items), wedges.vertex_count};
    Array<Stencil> stencils = find_stencils(wedges);
    Examples examples(4, colours.size);
    for (i32 wedge = 1; encoding && wedge < colours.size; wedge++)
        if (colours[wedge] != colours[stencils[wedge].base])
            examples.add(stencils[wedge], wedge, [&](i32 other, i32 channel) { return colours[other].of[channel]; });
    Weights weights(stencils, examples);
    Array<i32> missed(colours.size, 32);
    Array<u8> mirrored(colours.size, true), copied(colours.size, true);
    Flags flags;
    Integers model;
    WedgeRepeats repeats(colours.size);
    for (i32 wedge = 0; wedge < colours.size; repeats.learn(wedge, colours[wedge].packed()), wedge++) {
        Colour &colour = colours[wedge];
        Span<i32> ring = wedges.earlier(wedge);
        i32 twin = wedges.twins[wedge], base = stencils[wedge].base, expected = 0;
        if (u64 repeat = repeats.code(wedge, stencils[wedge], twin < 0 ? 0 : colours[twin].packed(), colour.packed())) {
            for (i32 channel = 0; channel < 4; channel++) colour.of[channel] = i32(repeat >> 8 * channel & 255);
            continue;
        }
        if (twin >= 0 && (mirrored[wedge] = flags(-1 - mirrored[base], colour == colours[twin]))) {
            colour = colours[twin];
            continue;
        }
        bool even = true;
        for (i32 other : ring) even &= colours[other] == colours[base], expected += missed[other];
        if (base >= 0 &&
            (copied[wedge] = flags((min(ring.size, 2) * 2 + even) * 2 + copied[base], colour == colours[base]))) {
            colour = colours[base];
            continue;
        }
        expected = ring.size ? expected / ring.size : 512;
        for (i32 channel = 0, previous = 0; channel < 4; channel++) {
            i32 guess = 32, &value = colour.of[channel];
            weights.spread(stencils[wedge], [&](i32 other, i32 share) { guess += share * colours[other].of[channel]; });
            i32 led = clip((guess >>= 6) + (channel < 3 ? previous : 0), 0, 255);
            value = within(led + model(channel, expected, value - led), 0, 255, "a colour is out of range");
            previous = value - clip(guess, 0, 255);
            if (!channel) missed[wedge] = (expected + 16 * abs(previous)) >> 1;
        }
    }
}
