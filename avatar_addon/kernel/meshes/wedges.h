// Which corners share a value. An attribute is cut along some edges; between cuts, a vertex's corners are one wedge.
#pragma once
#include "connectivity.h"

// The faces that have the attribute, over wedges in place of vertices.
struct Wedges : Polygons {
    // For each wedge: the mesh's first corner in it, and an earlier wedge that mirrors it or else -1.
    Array<i32> firsts, twins;
    // For each of the mesh's corners: its wedge or -1, and whether the half-edge that leaves it is cut.
    Array<i32> numbers;
    Array<u8> cut{mesh.corners.size};

    // `has` says which faces have it. `hints` say something about each half-edge. The encoder has labels for the
    // values.
    [[gnu::noinline]] Wedges(Span<u8> has, Span<u8> hints, Span<i32> labels) {
        Array<i32> edges;
        bool any = false;
        for (i32 here = 0; here < cut.size; here++) {
            i32 there = mesh.opposite[here];
            if (there <= here || !has[mesh.faces[here]] || !has[mesh.faces[there]]) continue;
            edges.push(here);
            if (encoding)
                any |= cut[here] =
                    labels[here] != labels[mesh.following[there]] || labels[mesh.following[here]] != labels[there];
        }
        if (coder::raw(1, any)) code_cuts(edges, hints);
        number(has, edges);
        twins = Array<i32>(vertex_count = firsts.size, -1);
        for (i32 corner = 0; corner < cut.size; corner++) {
            i32 a = numbers[corner], b = via(numbers, mesh.corner_twins[corner]);
            if (a >= 0 && b >= 0 && a != b) twins[max(a, b)] = i32(min(u32(twins[max(a, b)]), u32(min(a, b))));
        }
        connect();
    }

  private:
    // Seams run in lines, so an edge is likely cut when it is the last at a vertex that has one cut.
    void code_cuts(Span<i32> edges, Span<u8> hints) {
        Array<i32> left(mesh.vertex_count), seams(mesh.vertex_count), places(cut.size, -1);
        Flags flags;
        for (i32 corner = 0; corner < cut.size; corner++)
            if (mesh.opposite[corner] < 0) seams[mesh.corners[corner]] = 3;
        for (i32 edge : edges) {
            left[mesh.corners[edge]]++, left[mesh.end_of(edge)]++;
            places[edge] = places[mesh.opposite[edge]] = edge;
        }
        auto image_of = [&](i32 edge) { return via(places, mesh.corner_twins[mesh.following[edge]]); };
        for (i32 edge : edges) {
            i32 a = mesh.corners[edge], b = mesh.end_of(edge),
                image = max(image_of(edge), image_of(mesh.opposite[edge]));
            i32 at_a = seams[a] * 3 + min(--left[a], 2), at_b = seams[b] * 3 + min(--left[b], 2);
            i32 context = u32(image) < u32(edge) ? -1 - ((seams[a] * 4 + seams[b]) * 2 + cut[image])
                                                 : (min(at_a, at_b) * 12 + max(at_a, at_b)) * 16 + hints[edge];
            cut[edge] = cut[mesh.opposite[edge]] = flags(context, cut[edge]);
            if (cut[edge]) seams[a] += seams[a] < 2, seams[b] += seams[b] < 2;
        }
    }

    // As they first appear.
    void number(Span<u8> has, Span<i32> edges) {
        Array<i32> leaders(cut.size);
        for (i32 corner = 0; corner < cut.size; corner++) leaders[corner] = corner;
        auto leader = [&](i32 corner) {
            while (leaders[corner] != corner) corner = leaders[corner] = leaders[leaders[corner]];
            return corner;
        };
        for (i32 edge : edges)
            for (i32 turn = 0; turn < 2 && !cut[edge]; turn++, edge = mesh.opposite[edge]) {
                i32 a = leader(edge), b = leader(mesh.following[mesh.opposite[edge]]);
                leaders[max(a, b)] = min(a, b);
            }
        numbers = Array<i32>(cut.size, -1);
        for (i32 corner = 0; corner < cut.size; corner++) {
            i32 face = mesh.faces[corner], first = leader(corner);
            if (!has[face]) continue;
            if (corner == mesh.starts[face]) sizes.push(mesh.sizes[face]);
            if (first == corner) numbers[first] = firsts.size, firsts.push(first);
            corners.push(numbers[corner] = numbers[first]);
        }
    }
};
