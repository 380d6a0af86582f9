// The serial parts of search/quads.py and search/symmetry.py.
#pragma once
#include "../base/host.h"
#include "../meshes/polygons.h"

// Greedily in the given order; then a lone triangle may take over a neighbour whose partner can pair with another.
class Matching {
    static constexpr i32 MOST_PATHS = 64;
    // A strip that has paired `from` with `to`, and so left `face` alone.
    struct Path {
        i32 face, before, from, to;
        double extra;
    };
    Span<i32> partners;
    // Two faces for each link.
    Array<i32> ends = host::take("ends");
    Span<double> costs = host::reals("costs");
    double worst = host::reals("worst")[0];
    Array<i32> seen_by{partners.size, -1};
    Lists links = group_by(ends, partners.size);
    Array<Path> paths;

    void pair(i32 a, i32 b) { partners[a] = b, partners[b] = a; }

    // Shifts the pairs along a short strip that leads to another lone triangle, if that skews them little.
    void repair(i32 lone) {
        paths.clear();
        paths.push({lone, -1, -1, -1, 0});
        seen_by[lone] = lone;
        for (i32 path = 0; path < paths.size; path++)
            for (i32 end : links[paths[path].face]) {
                i32 other = ends[end ^ 1], freed = partners[other];
                double extra = paths[path].extra + costs[end / 2];
                if (seen_by[other] == lone || extra > worst) continue;
                if (freed < 0) {
                    for (pair(ends[end], other); path; path = paths[path].before)
                        pair(paths[path].from, paths[path].to);
                    return;
                }
                seen_by[other] = seen_by[freed] = lone;
                i32 given_up = 0;
                while (ends[links[other][given_up] ^ 1] != freed) given_up++;
                if (paths.size < MOST_PATHS)
                    paths.push({freed, path, ends[end], other, extra - costs[links[other][given_up] / 2]});
            }
    }

  public:
    explicit Matching(Span<i32> found) : partners(found) {
        for (i32 end = 0; end < ends.size; end += 2)
            if (partners[ends[end]] < 0 && partners[ends[end + 1]] < 0) pair(ends[end], ends[end + 1]);
        for (i32 lone = 0; lone < partners.size; lone++)
            if (partners[lone] < 0) repair(lone);
    }
};

EXPORT(match_triangles) {
    Array<i32> partners(host::number("faces"), -1);
    Matching matching(partners);
    host::give("partners", partners);
}

// Spreads from pairs of corners that mirror each other, for as long as the faces agree.
class Mirroring {
    static constexpr i32 LEAST_PATCH = 4;
    struct Pair {
        i32 here, there;
    };
    Polygons polygons;
    Array<Pair> waiting;
    Array<i32> new_faces, new_vertices;

    void undo(i32 kept) {
        for (; new_vertices.size > kept; new_vertices.size--) twins[new_vertices.last()] = -1;
    }

    void join(i32 here, i32 there) {
        i32 a = polygons.faces[here], b = polygons.faces[there], kept = new_vertices.size, queued = waiting.size;
        if (face_twins[a] >= 0 || face_twins[b] >= 0 || polygons.sizes[a] != polygons.sizes[b]) return;
        for (i32 left = polygons.sizes[a]; left--; here = polygons.following[here]) {
            if (i32 v = polygons.corners[here], w = polygons.corners[there]; twins[v] != w) {
                if (twins[v] >= 0 || twins[w] >= 0) return waiting.size = queued, undo(kept);
                twins[v] = w, twins[w] = v, new_vertices.push(v), new_vertices.push(w);
            }
            there = polygons.preceding[there];
            if (polygons.opposite[here] >= 0 && polygons.opposite[there] >= 0)
                waiting.push({polygons.following[polygons.opposite[here]], polygons.opposite[there]});
        }
        face_twins[a] = b, face_twins[b] = a, new_faces.push(a), new_faces.push(b);
    }

  public:
    Array<i32> twins{host::number("vertices"), -1}, face_twins{host::reals("sizes").size, -1};

    Mirroring() {
        polygons.sizes = host::take("sizes"), polygons.corners = host::take("corners"),
        polygons.vertex_count = twins.size;
        polygons.connect();
        Array<i32> seeds = host::take("seeds");
        for (i32 seed = 0; seed < seeds.size; seed += 2) {
            waiting.clear(), new_faces.clear(), new_vertices.clear();
            waiting.push({seeds[seed], seeds[seed + 1]});
            for (i32 next = 0; next < waiting.size; next++) join(waiting[next].here, waiting[next].there);
            if (new_faces.size >= 2 * LEAST_PATCH || waiting.size <= new_faces.size + 1) continue;
            for (i32 face : new_faces) face_twins[face] = -1; // a chance likeness
            undo(0);
        }
    }
};

EXPORT(spread_symmetry) {
    Mirroring found;
    host::give("vertices", found.twins), host::give("faces", found.face_twins);
}
