// Who lies next to whom in a list of polygons. A corner also stands for the half-edge that leaves it.
#pragma once
#include "../base/arrays.h"

struct Polygons {
    i32 vertex_count = 0;
    // By face:
    Array<i32> sizes, starts;
    // By corner. The opposite half-edge runs the other way, or is -1; of several that run one way, the first has it.
    Array<i32> corners, faces, following, preceding, opposite;
    // By vertex: the half-edges that leave it, in the order of their ends; and its neighbours, ascending.
    Lists leaving, rings;
    Array<i32> earlier_counts;

    i32 end_of(i32 corner) const { return corners[following[corner]]; }
    Span<i32> earlier(i32 vertex) const { return rings[vertex].part(0, earlier_counts[vertex]); }
    Span<i32> later(i32 vertex) const {
        return rings[vertex].part(earlier_counts[vertex], rings[vertex].size - earlier_counts[vertex]);
    }

    // The half-edges from one vertex to another.
    Span<i32> between(i32 start, i32 end) const {
        Span<i32> edges = leaving[start];
        i32 first = 0, count = 0;
        for (i32 high = edges.size; first < high;) {
            i32 middle = (first + high) / 2;
            if (end_of(edges[middle]) < end) first = middle + 1;
            else high = middle;
        }
        while (first + count < edges.size && end_of(edges[first + count]) == end) count++;
        return edges.part(first, count);
    }

    // Works out the rest from the sizes, the corners and the count of vertices.
    [[gnu::noinline]] void connect() {
        number_corners();
        Array<i32> ends(corners.size);
        for (i32 corner = 0; corner < corners.size; corner++) ends[corner] = end_of(corner);
        Lists arriving = group_by(ends, vertex_count);
        leaving = group_by(corners, vertex_count, arriving.members);
        arriving = group_by(ends, vertex_count, leaving.members);
        opposite = Array<i32>(corners.size, -1);
        rings = {Array<i32>(vertex_count + 1), {}};
        earlier_counts = Array<i32>(vertex_count);
        for (i32 vertex = 0; vertex < vertex_count; vertex++) {
            Span<i32> out = leaving[vertex], in = arriving[vertex];
            for (i32 a = 0, b = 0, last = -1; a < out.size || b < in.size;) {
                i32 to = a < out.size ? ends[out[a]] : vertex_count, from = b < in.size ? corners[in[b]] : vertex_count;
                if (min(to, from) != last) {
                    rings.members.push(last = min(to, from));
                    earlier_counts[vertex] += last < vertex;
                    if (to == from) opposite[out[a]] = in[b];
                }
                a += to == last, b += from == last;
            }
            rings.starts[vertex + 1] = rings.members.size;
        }
    }

  private:
    void number_corners() {
        starts = Array<i32>(sizes.size);
        faces = Array<i32>(corners.size), following = Array<i32>(corners.size), preceding = Array<i32>(corners.size);
        for (i32 face = 0, corner = 0; face < sizes.size; face++) {
            i32 before = (starts[face] = corner) + sizes[face] - 1;
            for (i32 end = before + 1; corner < end; before = corner++)
                faces[corner] = face, following[before] = corner, preceding[corner] = before;
        }
    }
};

// An entry of a table in which -1 leads to -1.
inline i32 via(Span<i32> table, i32 index) { return index < 0 ? -1 : table[index]; }
