// The stream of corner attributes: UV maps, colour layers and normals, each cut into its own wedges.
//
// It takes one call to open, one for each layer, and one for the normals. The decoder gives a layer as its values,
// and the number of each corner's; or as the number of an earlier layer that it repeats.
#pragma once
#include "colours.h"
#include "normals.h"
#include "uvs.h"

namespace corners {
enum Mode { OWN, CONSTANT, FIRST_COPY };

struct State {
    Array<Whole> facing = face_directions();
    // For each half-edge: from 0 to 3 how sharply its faces meet, and 4 more once a layer is cut there.
    Array<u8> hints{mesh.corners.size};
    Series modes, constants{256, Series::SIGNED};
};

inline State *state;

inline Array<u8> faces_with(Span<i32> slots) {
    Array<u8> has(mesh.slots.size);
    for (i32 face = 0; face < has.size; face++) has[face] = slots[mesh.slots[face]];
    return has;
}
} // namespace corners

EXPORT(open_corners) {
    coder::open();
    corners::State &state = *(corners::state = new corners::State);
    for (i32 corner = 0; corner < state.hints.size; corner++) {
        if (mesh.opposite[corner] < 0) continue;
        i64 cosine = dot(state.facing[mesh.faces[corner]], state.facing[mesh.faces[mesh.opposite[corner]]]) >> 12;
        state.hints[corner] = (cosine < 4050) + (cosine < 3400) + (cosine < 1400);
    }
}

// "one" is a UV map's steps to the unit square's side, and 0 for colours. The encoder takes the mode, and the layer
// in the form that the decoder gives.
EXPORT(layer) {
    corners::State &state = *corners::state;
    i32 one = host::number("one"), width = one ? 2 : 4, last = corners::FIRST_COPY + host::number("number") - 1;
    i32 mode =
        within(state.modes(encoding ? host::number("mode") : 0), 0, last, "a layer repeats one that does not exist");
    host::give("repeats", mode - corners::FIRST_COPY);
    if (mode >= corners::FIRST_COPY) return;
    Column<i32> indices("indices", mesh.corners.size), values("values", width);
    if (mode == corners::CONSTANT) {
        for (i32 &value : values)
            value = within(state.constants(value), 1 - UV_LIMIT, UV_LIMIT - 1, "a layer's value is impossible");
        return;
    }
    Wedges wedges(corners::faces_with(host::take("slots")), state.hints, indices);
    Array<i32> own(max(wedges.vertex_count, 1) * width);
    for (i32 place = 0; encoding && place < own.size; place++)
        own[place] = values[indices[wedges.firsts[place / width]] * width + place % width];
    if (one) Uvs uvs(wedges, own, one);
    else code_colours(wedges, own);
    static_cast<Array<i32> &>(values) = move(own);
    for (i32 corner = 0; corner < indices.size; corner++) {
        indices[corner] = max(wedges.numbers[corner], 0);
        state.hints[corner] |= wedges.cut[corner] << 2;
    }
}

// The encoder takes a label and a normal for each corner.
EXPORT(normals) {
    Wedges wedges(Array<u8>(mesh.sizes.size, true), corners::state->hints,
                  encoding ? host::take("indices") : Array<i32>());
    Array<Whole> normals(wedges.vertex_count);
    Array<Real> vectors(normals.size);
    Span<Real> given = encoding ? host::reals<Real>("values") : Span<Real>{};
    for (i32 wedge = 0; encoding && wedge < normals.size; wedge++) vectors[wedge] = given[wedges.firsts[wedge]];
    Normals coded(wedges, corners::state->facing, normals, vectors);
    coder::close();
    if (encoding) return;
    for (i32 wedge = 0; wedge < normals.size; wedge++)
        vectors[wedge] = real(normals[wedge]) * (1 / max(length(real(normals[wedge])), 1e-30));
    host::give("values", vectors);
    host::give("indices", wedges.corners);
}
