// Predict a value at a vertex from earlier vertices around it.
//
// A stencil is a base vertex and up to nine more at fixed places in the nearby faces. Which of those are already
// known makes its kind. The prediction is the base plus a weighted sum of differences from it.
#pragma once
#include "polygons.h"

enum Place {
    // In the vertex's own face, where the base is one of its neighbours: the other, and the corner beyond the base.
    SIDE,
    FAR,
    // In the face across the base's other edge.
    BEHIND_BASE,
    BEHIND_FAR,
    // In the faces beside those.
    FIRST_WING,
    SECOND_WING,
    // Seen from another corner at the vertex: the base, the side, and the third point of a parallelogram.
    SECOND_BASE,
    SECOND_SIDE,
    SECOND_FAR,
};
constexpr i32 PLACES = SECOND_FAR + 1;
constexpr i32 OFFERED_PLACES = SECOND_WING + 1;

// The best prediction that the known places allow, from a parallelogram in the vertex's own quad down to none.
enum Class { IN_QUAD, ACROSS_TRIANGLE, ACROSS_EDGE, NEIGHBOUR, ALONE };

// A kind's bits, from the lowest: its class, one for each known place, and these.
constexpr i32 CLASS_BITS = 3;
constexpr i32 FIRST_IN_TRIANGLE = 1 << (CLASS_BITS + PLACES);
constexpr i32 SECOND_IN_TRIANGLE = 2 * FIRST_IN_TRIANGLE;
// Only UVs set this one.
constexpr i32 LONG_HINGE = 2 * SECOND_IN_TRIANGLE;
constexpr i32 STENCIL_KINDS = 2 * LONG_HINGE;

inline i32 class_of_kind(i32 kind) { return kind & ((1 << CLASS_BITS) - 1); }

// One bit for each.
inline i32 known_places(i32 kind) { return kind >> CLASS_BITS & ((1 << PLACES) - 1); }

struct Stencil {
    // With no known neighbour it is the vertex before, which is -1 for the first.
    i32 base;
    // The vertex at each, or -1 where it is unknown.
    i32 places[PLACES];
    i32 kind;

    i32 class_of() const { return class_of_kind(kind); }
};

// The start of a stencil. Each corner offers two, one each way round its face.
struct Offer {
    // More than all places together, so that the class decides.
    static constexpr i32 COST_PER_CLASS = 8;

    i32 corner = -1;
    i32 base = -1;
    i32 places[OFFERED_PLACES] = {-1, -1, -1, -1, -1, -1};
    i32 class_of = ALONE;
    bool in_triangle = false;
    // Less is better.
    i64 rank = rank_of(COST_PER_CLASS * ALONE, true, 0);

    Offer() = default;

    // The base must be known.
    Offer(const Polygons &polygons, i32 own_corner, bool is_forward) : corner(own_corner) {
        Span<i32> step = is_forward ? polygons.following : polygons.preceding;
        Span<i32> back = is_forward ? polygons.preceding : polygons.following;
        // For the edge from a corner one step on: the corner at its far end, in the face beyond it.
        auto over = [&](i32 start) {
            if (is_forward || start < 0) return look_up(polygons.opposite, start);
            return look_up(polygons.following, polygons.opposite[polygons.preceding[start]]);
        };
        i32 face_size = polygons.sizes[polygons.faces[corner]];
        in_triangle = face_size == 3;
        i32 base_corner = step[corner];
        i32 side = back[corner];
        i32 beyond = over(base_corner);
        i32 base_beyond = look_up(step, beyond);
        i32 behind_far = look_up(back, beyond);
        i32 wing = over(in_triangle ? base_beyond : back[side]);
        i32 wing_tip = look_up(step, look_up(step, wing));

        i32 corners[OFFERED_PLACES];
        corners[SIDE] = side;
        corners[FAR] = in_triangle ? -1 : step[base_corner];
        corners[BEHIND_BASE] = look_up(step, base_beyond);
        corners[BEHIND_FAR] = behind_far;
        corners[FIRST_WING] = in_triangle ? wing_tip : look_up(back, wing);
        corners[SECOND_WING] = in_triangle ? look_up(back, over(behind_far)) : wing_tip;

        base = polygons.corners[base_corner];
        i32 own_vertex = polygons.corners[corner];
        i32 known = 0;
        for (i32 place = 0; place < OFFERED_PLACES; place++) {
            i32 vertex = look_up(polygons.corners, corners[place]);
            if (!is_before(vertex, own_vertex)) continue;
            places[place] = vertex;
            known++;
        }
        class_of = best_class(face_size);
        rank = rank_of(COST_PER_CLASS * class_of - known, is_forward, corner);
    }

    bool knows(i32 place) const { return places[place] >= 0; }

  private:
    // By cost; then forward offers come first; then by corner.
    static i64 rank_of(i32 cost, bool is_forward, i32 corner) {
        return cost * (i64(1) << 32) + (!is_forward << 30 | corner);
    }

    i32 best_class(i32 face_size) const {
        bool knows_behind = knows(BEHIND_BASE) && knows(BEHIND_FAR);
        if (face_size == 4 && knows(SIDE) && knows(FAR)) return IN_QUAD;
        if (face_size == 3 && knows(SIDE) && knows_behind) return ACROSS_TRIANGLE;
        if (knows(FAR) && knows_behind) return ACROSS_EDGE;
        return NEIGHBOUR;
    }
};

inline Stencil stencil_from(i32 vertex, const Offer &best, const Offer &second) {
    Stencil stencil;
    stencil.base = best.class_of == ALONE ? vertex - 1 : best.base;
    stencil.places[SIDE] = best.places[SIDE];
    stencil.places[FAR] = best.places[FAR];
    // The later pairs count only whole, so that kinds stay few.
    for (i32 place = BEHIND_BASE; place < OFFERED_PLACES; place += 2) {
        bool counts = best.class_of != NEIGHBOUR && best.knows(place) && best.knows(place + 1);
        stencil.places[place] = counts ? best.places[place] : -1;
        stencil.places[place + 1] = counts ? best.places[place + 1] : -1;
    }
    stencil.places[SECOND_BASE] = second.base;
    stencil.places[SECOND_SIDE] = second.places[SIDE];
    stencil.places[SECOND_FAR] = second.places[second.in_triangle ? BEHIND_BASE : FAR];

    stencil.kind = best.class_of;
    for (i32 place = 0; place < PLACES; place++)
        if (stencil.places[place] >= 0) stencil.kind |= 1 << (CLASS_BITS + place);
    if (best.in_triangle) stencil.kind |= FIRST_IN_TRIANGLE;
    if (second.in_triangle) stencil.kind |= SECOND_IN_TRIANGLE;
    return stencil;
}

// A vertex takes the best on offer, and three places of the best parallelogram from another corner.
[[gnu::noinline]] inline Array<Stencil> find_stencils(const Polygons &polygons) {
    constexpr bool DIRECTIONS[] = {true, false};
    const Offer none;
    Array<Stencil> stencils(polygons.vertex_count);
    Array<Offer> offers;
    for (i32 vertex = 0; vertex < stencils.size; vertex++) {
        offers.clear();
        for (i32 corner : polygons.leaving[vertex])
            for (bool is_forward : DIRECTIONS) {
                i32 base_corner = (is_forward ? polygons.following : polygons.preceding)[corner];
                if (polygons.corners[base_corner] < vertex) offers.push(Offer(polygons, corner, is_forward));
            }
        const Offer *best = &none;
        for (const Offer &offer : offers)
            if (offer.rank < best->rank) best = &offer;
        const Offer *second = &none;
        for (const Offer &offer : offers) {
            bool qualifies = offer.class_of <= ACROSS_TRIANGLE && offer.corner != best->corner;
            if (qualifies && offer.rank < second->rank) second = &offer;
        }
        stencils[vertex] = stencil_from(vertex, *best, *second);
    }
    return stencils;
}
