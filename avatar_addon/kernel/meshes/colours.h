// Vertex colours as 8-bit sRGB and alpha, one for each wedge.
//
// A colour is a repeat, a copy of its twin's or its base's, or else predicted by its stencil. Green and blue are then
// expected to be as far off as the channel before.
#pragma once
#include "repeats.h"
#include "wedges.h"
#include "weights.h"

constexpr i32 COLOUR_CHANNELS = 4;

class ColourCoder {
    static constexpr i32 ALPHA_CHANNEL = 3;
    static constexpr i32 FULL = 255;

    struct Rgba {
        i32 channels[COLOUR_CHANNELS];

        bool operator==(const Rgba &) const = default;

        // The bit above the channels keeps it from being NO_VALUE.
        u64 packed() const {
            return u64(1) << 32 | u32(channels[0] | channels[1] << 8 | channels[2] << 16 | channels[3] << 24);
        }

        static Rgba unpacked(u64 value) { return {{u8(value), u8(value >> 8), u8(value >> 16), u8(value >> 24)}}; }
    };

    const Wedges &wedges;
    Span<Rgba> colours;
    Array<Stencil> stencils = find_stencils(wedges);
    // For each wedge: the size of red's residuals around it in sixteenths, and what it copied.
    Array<i32> residual_sizes{colours.size, 2 * SIZE_ONE};
    Array<u8> copies_twin{colours.size, true};
    Array<u8> copies_base{colours.size, true};
    Flags flags;
    Integers model;
    WedgeRepeats repeats{colours.size};

    Examples examples() const {
        Examples found(COLOUR_CHANNELS, colours.size);
        auto value = [&](i32 wedge, i32 channel) { return colours[wedge].channels[channel]; };
        for (i32 wedge = 1; encoding && wedge < colours.size; wedge++)
            if (colours[wedge] != colours[stencils[wedge].base]) found.add(stencils[wedge], wedge, value);
        return found;
    }

    bool code_copies_twin(i32 wedge, i32 twin) {
        i32 context = Context(copies_twin[stencils[wedge].base]).negative();
        copies_twin[wedge] = flags.code(context, colours[wedge] == colours[twin]);
        return copies_twin[wedge];
    }

    bool code_copies_base(i32 wedge, i32 base) {
        Span<i32> ring = wedges.earlier(wedge);
        bool is_even = true;
        for (i32 other : ring) is_even &= colours[other] == colours[base];
        i32 context = Context(min(ring.size, 2)).flag(is_even).flag(copies_base[base]);
        copies_base[wedge] = flags.code(context, colours[wedge] == colours[base]);
        return copies_base[wedge];
    }

    i32 expected_size(i32 wedge) const {
        constexpr i32 WITHOUT_NEIGHBOURS = 32 * SIZE_ONE;
        Span<i32> ring = wedges.earlier(wedge);
        if (!ring.size) return WITHOUT_NEIGHBOURS;
        i32 sum = 0;
        for (i32 other : ring) sum += residual_sizes[other];
        return sum / ring.size;
    }

    i32 predict(i32 wedge, i32 channel, const Weights &weights) const {
        i32 sum = WEIGHT_ONE / 2;
        auto add = [&](i32 other, i32 weight) { sum += weight * colours[other].channels[channel]; };
        weights.for_each_vertex(stencils[wedge], add);
        return sum >> WEIGHT_BITS;
    }

    void code_predicted(i32 wedge, const Weights &weights) {
        i32 expected = expected_size(wedge);
        i32 last_error = 0;
        for (i32 channel = 0; channel < COLOUR_CHANNELS; channel++) {
            i32 prediction = predict(wedge, channel, weights);
            i32 corrected = clip(channel == ALPHA_CHANNEL ? prediction : prediction + last_error, 0, FULL);
            i32 &value = colours[wedge].channels[channel];
            i64 residual = model.code(channel, expected, value - corrected);
            value = within(corrected + residual, 0, FULL, "a colour is out of range");
            last_error = value - clip(prediction, 0, FULL);
            if (channel == 0) residual_sizes[wedge] = (expected + sixteenths(last_error)) >> 1;
        }
    }

    void code_wedge(i32 wedge, const Weights &weights) {
        Rgba &colour = colours[wedge];
        i32 twin = wedges.twins[wedge];
        i32 base = stencils[wedge].base;
        u64 from_twin = twin < 0 ? NO_VALUE : colours[twin].packed();
        u64 repeat = repeats.code(wedge, stencils[wedge], from_twin, colour.packed());
        if (repeat != NO_VALUE) colour = Rgba::unpacked(repeat);
        else if (twin >= 0 && code_copies_twin(wedge, twin)) colour = colours[twin];
        else if (base >= 0 && code_copies_base(wedge, base)) colour = colours[base];
        else code_predicted(wedge, weights);
        repeats.learn(wedge, colour.packed());
    }

  public:
    // `values` has COLOUR_CHANNELS numbers for each wedge.
    ColourCoder(const Wedges &over, Span<i32> values)
        : wedges(over), colours(values.as<Rgba>().part(0, over.vertex_count)) {}

    void code() {
        Weights weights(stencils, examples());
        for (i32 wedge = 0; wedge < colours.size; wedge++) code_wedge(wedge, weights);
    }
};
