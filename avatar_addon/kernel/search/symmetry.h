// Spread a mirror symmetry through a mesh, for codec/search/symmetry.py.
//
// A seed is two corners that mirror each other. Their faces are matched corner by corner, in opposite directions, and
// then the faces across their edges, for as long as no vertex would get two twins.
#pragma once
#include "../base/host.h"
#include "../meshes/polygons.h"

class SymmetrySearch {
    // A patch with fewer pairs of faces, where neighbours failed to match, is taken for a chance likeness.
    static constexpr i32 LEAST_PATCH = 4;

    struct CornerPair {
        i32 here;
        i32 there;
    };

    Polygons polygons;
    // Of the patch at hand: the pairs that have been reached, and what has got a twin.
    Array<CornerPair> queue;
    Array<i32> new_faces;
    Array<i32> new_vertices;

    void unmatch_vertices(i32 kept) {
        while (new_vertices.size > kept) twins[new_vertices.pop()] = -1;
    }

    // Returns false if either has another twin.
    bool match_vertices(i32 a, i32 b) {
        if (twins[a] == b) return true;
        if (twins[a] >= 0 || twins[b] >= 0) return false;
        twins[a] = b;
        twins[b] = a;
        new_vertices.push(a);
        new_vertices.push(b);
        return true;
    }

    void match_faces(CornerPair corners) {
        auto [here, there] = corners;
        i32 a = polygons.faces[here];
        i32 b = polygons.faces[there];
        if (face_twins[a] >= 0 || face_twins[b] >= 0 || polygons.sizes[a] != polygons.sizes[b]) return;
        i32 vertices_before = new_vertices.size;
        i32 queued_before = queue.size;
        for (i32 place = 0; place < polygons.sizes[a]; place++) {
            if (!match_vertices(polygons.corners[here], polygons.corners[there])) {
                queue.size = queued_before;
                unmatch_vertices(vertices_before);
                return;
            }
            there = polygons.preceding[there];
            if (polygons.opposite[here] >= 0 && polygons.opposite[there] >= 0)
                queue.push({polygons.following[polygons.opposite[here]], polygons.opposite[there]});
            here = polygons.following[here];
        }
        face_twins[a] = b;
        face_twins[b] = a;
        new_faces.push(a);
        new_faces.push(b);
    }

  public:
    Array<i32> twins{host::integer("vertices"), -1};
    Array<i32> face_twins{host::view("sizes").size, -1};

    SymmetrySearch() {
        polygons.sizes = host::take("sizes");
        polygons.corners = host::take("corners");
        polygons.vertex_count = twins.size;
        polygons.connect();
    }

    void spread_from(i32 corner, i32 image) {
        queue.clear();
        new_faces.clear();
        new_vertices.clear();
        queue.push({corner, image});
        for (i32 next = 0; next < queue.size; next++) match_faces(queue[next]);

        bool is_large = new_faces.size >= 2 * LEAST_PATCH;
        bool has_few_neighbours = queue.size <= new_faces.size + 1;
        if (is_large || has_few_neighbours) return;
        for (i32 face : new_faces) face_twins[face] = -1;
        unmatch_vertices(0);
    }
};

EXPORT(spread_symmetry) {
    SymmetrySearch search;
    Array<i32> seeds = host::take("seeds");
    for (i32 place = 0; place < seeds.size; place += 2) search.spread_from(seeds[place], seeds[place + 1]);
    host::give("vertices", search.twins);
    host::give("faces", search.face_twins);
}
