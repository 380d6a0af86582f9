// Match triangles in pairs, for codec/search/quads.py.
//
// Links are taken greedily, in the given order. Then a short augmenting path is sought from each lone triangle,
// breadth first: it takes over a neighbour, whose partner takes over another, until one finds a triangle that is free.
#pragma once
#include "../base/host.h"

class Matching {
    // More would pair a few more triangles, and take longer.
    static constexpr i32 MOST_PATHS = 64;

    // A path that goes on from an earlier one by pairing `from` with `to`, which leaves `lone_face` alone.
    struct Path {
        i32 lone_face;
        i32 earlier;
        i32 from;
        i32 to;
        double extra_cost;
    };

    Span<i32> partners;
    // Two faces for each link, so that `end ^ 1` is the other end, and `end / 2` the link.
    Array<i32> ends = host::take("ends");
    Span<double> costs = host::view("costs");
    double most_extra_cost = host::real("worst");
    Lists ends_of_face = group_by(ends, partners.size);
    // For each face, the last lone triangle whose search reached it.
    Array<i32> reached_from{partners.size, -1};
    Array<Path> paths;

    void pair(i32 a, i32 b) {
        partners[a] = b;
        partners[b] = a;
    }

    double cost_of_pair(i32 face) const {
        Span<i32> own_ends = ends_of_face[face];
        i32 place = 0;
        while (ends[own_ends[place] ^ 1] != partners[face]) place++;
        return costs[own_ends[place] / 2];
    }

    // Path 0 is the lone triangle itself.
    void apply(i32 path) {
        for (; path > 0; path = paths[path].earlier) pair(paths[path].from, paths[path].to);
    }

    void augment(i32 lone) {
        paths.clear();
        paths.push({lone, -1, -1, -1, 0});
        reached_from[lone] = lone;
        for (i32 path = 0; path < paths.size; path++) {
            i32 face = paths[path].lone_face;
            for (i32 end : ends_of_face[face]) {
                i32 neighbour = ends[end ^ 1];
                double extra_cost = paths[path].extra_cost + costs[end / 2];
                if (reached_from[neighbour] == lone || extra_cost > most_extra_cost) continue;
                i32 displaced = partners[neighbour];
                if (displaced < 0) {
                    pair(face, neighbour);
                    apply(path);
                    return;
                }
                reached_from[neighbour] = lone;
                reached_from[displaced] = lone;
                if (paths.size < MOST_PATHS)
                    paths.push({displaced, path, face, neighbour, extra_cost - cost_of_pair(neighbour)});
            }
        }
    }

  public:
    // `found` starts as -1 for each face.
    explicit Matching(Span<i32> found) : partners(found) {}

    void match() {
        for (i32 end = 0; end < ends.size; end += 2)
            if (partners[ends[end]] < 0 && partners[ends[end + 1]] < 0) pair(ends[end], ends[end + 1]);
        for (i32 face = 0; face < partners.size; face++)
            if (partners[face] < 0) augment(face);
    }
};

EXPORT(match_triangles) {
    Array<i32> partners(host::integer("faces"), -1);
    Matching(partners).match();
    host::give("partners", partners);
}
