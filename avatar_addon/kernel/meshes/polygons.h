// Who lies next to whom in a list of polygons. A corner also stands for the half-edge that leaves it.
#pragma once
#include "../base/arrays.h"

struct Polygons {
    i32 vertex_count = 0;

    // By face: its number of corners, and its first corner.
    Array<i32> sizes;
    Array<i32> starts;

    // By corner: its vertex, its face, and its neighbours in that face.
    Array<i32> corners;
    Array<i32> faces;
    Array<i32> following;
    Array<i32> preceding;
    // The half-edge that runs the other way, or -1. Of several that run one way, only the first has one.
    Array<i32> opposite;

    // By vertex: the half-edges that leave it, in the order of their ends.
    Lists leaving;
    // Its neighbours, ascending, and how many of them are lower than itself.
    Lists rings;
    Array<i32> earlier_counts;

    i32 end_of(i32 corner) const { return corners[following[corner]]; }
    i32 face_across(i32 corner) const { return look_up(faces, opposite[corner]); }
    Span<i32> earlier(i32 vertex) const { return rings[vertex].part(0, earlier_counts[vertex]); }
    Span<i32> later(i32 vertex) const {
        return rings[vertex].part(earlier_counts[vertex], rings[vertex].size - earlier_counts[vertex]);
    }

    // The half-edges from one vertex to another, by bisection.
    Span<i32> between(i32 start, i32 end) const {
        Span<i32> edges = leaving[start];
        i32 first = 0;
        i32 beyond = edges.size;
        while (first < beyond) {
            i32 middle = (first + beyond) / 2;
            if (end_of(edges[middle]) < end) first = middle + 1;
            else beyond = middle;
        }
        while (beyond < edges.size && end_of(edges[beyond]) == end) beyond++;
        return edges.part(first, beyond - first);
    }

    // Works out the rest from the sizes, the corners and the count of vertices.
    [[gnu::noinline]] void connect() {
        link_corners();
        Array<i32> ends(corners.size);
        for (i32 corner = 0; corner < corners.size; corner++) ends[corner] = end_of(corner);
        // Each pass is stable, so the half-edges at a vertex come out in the order of their far ends.
        Lists arriving = group_by(ends, vertex_count);
        leaving = group_by(corners, vertex_count, arriving.members);
        arriving = group_by(ends, vertex_count, leaving.members);

        opposite = Array<i32>(corners.size, -1);
        rings = {Array<i32>(vertex_count + 1), {}};
        earlier_counts = Array<i32>(vertex_count);
        for (i32 vertex = 0; vertex < vertex_count; vertex++) add_ring(vertex, leaving[vertex], arriving[vertex], ends);
    }

  private:
    void link_corners() {
        starts = Array<i32>(sizes.size);
        faces = Array<i32>(corners.size);
        following = Array<i32>(corners.size);
        preceding = Array<i32>(corners.size);
        i32 start = 0;
        for (i32 face = 0; face < sizes.size; face++) {
            starts[face] = start;
            i32 end = start + sizes[face];
            i32 before = end - 1;
            for (i32 corner = start; corner < end; corner++) {
                faces[corner] = face;
                following[before] = corner;
                preceding[corner] = before;
                before = corner;
            }
            start = end;
        }
    }

    // Merges the half-edges that leave a vertex with those that arrive. Two with the same far end are opposites.
    void add_ring(i32 vertex, Span<i32> outgoing, Span<i32> incoming, Span<i32> ends) {
        i32 next_out = 0;
        i32 next_in = 0;
        i32 last_neighbour = -1;
        while (next_out < outgoing.size || next_in < incoming.size) {
            i32 to = next_out < outgoing.size ? ends[outgoing[next_out]] : vertex_count;
            i32 from = next_in < incoming.size ? corners[incoming[next_in]] : vertex_count;
            i32 neighbour = min(to, from);
            if (neighbour != last_neighbour) {
                rings.members.push(neighbour);
                if (neighbour < vertex) earlier_counts[vertex]++;
                if (to == from) opposite[outgoing[next_out]] = incoming[next_in];
                last_neighbour = neighbour;
            }
            if (to == neighbour) next_out++;
            if (from == neighbour) next_in++;
        }
        rings.starts[vertex + 1] = rings.members.size;
    }
};
