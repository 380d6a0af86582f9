// Predict a value at a vertex from earlier vertices around it.
//
// A stencil is a base vertex and up to nine more at fixed places in the nearby faces. Which of those are already
// known makes its kind. The prediction is the base plus a weighted sum of differences from it.
#pragma once
#include "polygons.h"

constexpr i32 PLACES = 9;
enum Place { SIDE, FAR, BEHIND_BASE, BEHIND_FAR };
enum Class { IN_QUAD, ACROSS_TRIANGLE, ACROSS_EDGE, NEIGHBOUR, ALONE };

struct Stencil {
    // With no known neighbour it is the vertex before, which is -1 for the first.
    i32 base;
    // -1 where unknown.
    i32 places[PLACES];
    // Three bits of class, one for each place, and one for each of two triangles.
    i32 kind;

    i32 class_of() const { return kind & 7; }
};

// Each corner offers two stencils, one each way round its face: the base, and the first six places.
struct Offer {
    i32 vertices[7], class_of = ALONE, cost = 8 * ALONE;
    bool in_triangle = false;

    Offer() { Span<i32>{vertices, 7}.fill(-1); }

    Offer(const Polygons &polygons, i32 corner, bool forward) : Offer() {
        Span<i32> step = forward ? polygons.following : polygons.preceding;
        Span<i32> back = forward ? polygons.preceding : polygons.following;
        // The far end of an edge, seen from beyond.
        auto over = [&](i32 edge) {
            if (forward || edge < 0) return via(polygons.opposite, edge);
            return via(polygons.following, polygons.opposite[polygons.preceding[edge]]);
        };
        i32 base = step[corner], side = back[corner], beyond = over(base),
            size = polygons.sizes[polygons.faces[corner]];
        i32 ahead = via(step, beyond), behind = via(back, beyond);
        in_triangle = size == 3;
        i32 wing = over(in_triangle ? ahead : back[side]), far_wing = via(step, via(step, wing));
        i32 found[] = {base,
                       side,
                       in_triangle ? -1 : step[base],
                       via(step, ahead),
                       behind,
                       in_triangle ? far_wing : via(back, wing),
                       in_triangle ? via(back, over(behind)) : far_wing};
        cost = 1;
        for (i32 place = 0; place < 7; place++)
            if (i32 vertex = via(polygons.corners, found[place]); u32(vertex) < u32(polygons.corners[corner]))
                vertices[place] = vertex, cost--;
        bool has_side = knows(SIDE), has_far = knows(FAR), has_both = knows(BEHIND_BASE) && knows(BEHIND_FAR);
        class_of = size == 4 && has_side && has_far      ? IN_QUAD
                   : in_triangle && has_side && has_both ? ACROSS_TRIANGLE
                   : has_far && has_both                 ? ACROSS_EDGE
                                                         : NEIGHBOUR;
        cost += 8 * class_of;
    }

    bool knows(i32 place) const { return vertices[1 + place] >= 0; }
};

// A vertex takes the best on offer, and three places of the next best from another corner.
[[gnu::noinline]] inline Array<Stencil> find_stencils(const Polygons &polygons) {
    struct Ranked {
        Offer offer;
        i32 corner;
        i64 rank;
    };
    Array<Stencil> stencils(polygons.vertex_count);
    Array<Ranked> offers;
    for (i32 vertex = 0; vertex < stencils.size; vertex++) {
        offers.clear();
        offers.push({Offer(), -1, i64(8 * ALONE) << 32});
        for (i32 corner : polygons.leaving[vertex])
            for (i32 way = 0; way < 2; way++) {
                if (polygons.corners[(way ? polygons.preceding : polygons.following)[corner]] >= vertex) continue;
                Offer offer(polygons, corner, !way);
                offers.push({offer, corner, offer.cost * (i64(1) << 32) + (way << 30 | corner)});
            }
        const Ranked *best = offers.items, *second = offers.items;
        for (const Ranked &each : offers)
            if (each.rank < best->rank) best = &each;
        for (const Ranked &each : offers)
            if (each.rank < second->rank && each.offer.class_of <= ACROSS_TRIANGLE && each.corner != best->corner)
                second = &each;
        const Offer &first = best->offer, &spare = second->offer;
        Stencil &stencil = stencils[vertex];
        i32 *places = stencil.places;
        stencil.base = first.class_of == ALONE ? vertex - 1 : first.vertices[0];
        for (i32 place = 0; place < 6; place += 2) { // later pairs count only whole, so that kinds stay few
            bool counts = !place || (first.class_of != NEIGHBOUR && first.knows(place) && first.knows(place + 1));
            for (i32 each = place; each < place + 2; each++) places[each] = counts ? first.vertices[1 + each] : -1;
        }
        places[6] = spare.vertices[0], places[7] = spare.vertices[1], places[8] = spare.vertices[2 + spare.in_triangle];
        stencil.kind = first.class_of | (first.in_triangle | spare.in_triangle << 1) << (3 + PLACES);
        for (i32 place = 0; place < PLACES; place++) stencil.kind |= (places[place] >= 0) << (3 + place);
    }
    return stencils;
}
