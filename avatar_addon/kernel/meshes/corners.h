// The stream of corner attributes: UV maps, colour layers and normals, each cut into its own wedges.
//
// It takes one call to open, one for each layer, and one for the normals. The decoder gives a layer as its values,
// and the number of each corner's; or as the number of an earlier layer that it repeats.
#pragma once
#include "colours.h"
#include "normals.h"
#include "uvs.h"

namespace corners {
// A layer has values of its own, has one value everywhere, or with FIRST_COPY + n repeats layer n.
enum Mode { OWN, CONSTANT, FIRST_COPY };

// What lasts from call to call.
struct State {
    static constexpr u8 WAS_CUT = 4;

    Array<Int3> face_normals = find_face_normals();
    // For each half-edge: from 0 to 3 how sharply its faces meet, plus WAS_CUT once a layer is cut there.
    Array<u8> hints{mesh.corners.size};
    Series modes;
    Series constants{256, Series::SIGNED};
};

inline State *state;

// From 0 to 3, for two normals.
inline u8 sharpness(const Int3 &a, const Int3 &b) {
    // The cosines of about 9, 34 and 70 degrees.
    constexpr i64 GENTLE = 4050;
    constexpr i64 MARKED = 3400;
    constexpr i64 SHARP = 1400;
    i64 cosine = dot(a, b) >> ONE_BITS;
    return (cosine < GENTLE) + (cosine < MARKED) + (cosine < SHARP);
}

inline Array<u8> covered_faces(Span<i32> slot_has_layer) {
    Array<u8> is_covered(mesh.slots.size);
    for (i32 face = 0; face < is_covered.size; face++) is_covered[face] = slot_has_layer[mesh.slots[face]];
    return is_covered;
}

// Returns `width` numbers for each wedge, and turns `indices` into the corners' wedges.
inline Array<i32> code_own_values(Span<i32> values, Span<i32> indices, i32 width, i32 uv_steps) {
    Wedges wedges(covered_faces(host::take("slots")), state->hints, indices);
    // A corner without the layer gets row 0, so there must be one.
    Array<i32> by_wedge(max(wedges.vertex_count, 1) * width);
    for (i32 wedge = 0; encoding && wedge < wedges.vertex_count; wedge++) {
        i32 row = indices[wedges.first_corners[wedge]];
        for (i32 column = 0; column < width; column++) by_wedge[wedge * width + column] = values[row * width + column];
    }
    if (uv_steps) UvCoder(wedges, by_wedge, uv_steps).code();
    else ColourCoder(wedges, by_wedge).code();
    for (i32 corner = 0; corner < indices.size; corner++) {
        indices[corner] = max(wedges.of_corner[corner], 0);
        if (wedges.is_cut[corner]) state->hints[corner] |= State::WAS_CUT;
    }
    return by_wedge;
}
} // namespace corners

EXPORT(open_corners) {
    using namespace corners;
    coder::open();
    state = new State;
    for (i32 corner = 0; corner < state->hints.size; corner++) {
        i32 other_face = mesh.face_across(corner);
        if (other_face < 0) continue;
        state->hints[corner] = sharpness(state->face_normals[mesh.faces[corner]], state->face_normals[other_face]);
    }
}

// "one" is a UV map's steps to the unit square's side, and 0 for colours. The encoder takes the mode, and the layer
// in the form that the decoder gives.
EXPORT(layer) {
    using namespace corners;
    i32 uv_steps = host::integer("one");
    i32 width = uv_steps ? 2 : COLOUR_CHANNELS;
    i32 earlier_layers = host::integer("number");
    i64 coded_mode = state->modes.code(encoding ? host::integer("mode") : 0);
    i32 mode = within(coded_mode, 0, FIRST_COPY + earlier_layers - 1, "a layer repeats one that does not exist");
    host::give("repeats", mode - FIRST_COPY);
    if (mode >= FIRST_COPY) return;

    Column<i32> indices("indices", mesh.corners.size);
    Column<i32> values("values", width);
    if (mode == CONSTANT) {
        for (i32 &value : values)
            value = within(state->constants.code(value), 1 - UV_LIMIT, UV_LIMIT - 1, "a layer's value is impossible");
    } else {
        values.replace(code_own_values(values, indices, width, uv_steps));
    }
}

// The encoder takes a label and a normal for each corner.
EXPORT(normals) {
    Array<i32> labels = encoding ? host::take("indices") : Array<i32>();
    Wedges wedges(Array<u8>(mesh.sizes.size, true), corners::state->hints, labels);
    Array<Int3> normals(wedges.vertex_count);
    Array<Double3> unit_normals(normals.size);
    if (encoding) {
        Span<Double3> by_corner = host::view<Double3>("values");
        for (i32 wedge = 0; wedge < normals.size; wedge++) unit_normals[wedge] = by_corner[wedges.first_corners[wedge]];
    }
    NormalCoder(wedges, normals, unit_normals).code(corners::state->face_normals);
    coder::close();
    if (encoding) return;
    for (i32 wedge = 0; wedge < normals.size; wedge++) unit_normals[wedge] = unit(to_double(normals[wedge]));
    host::give("values", unit_normals);
    host::give("indices", wedges.corners);
}
