// Which corners share a value. An attribute is cut along some edges; between cuts, a vertex's corners are one wedge.
#pragma once
#include "../coding/models.h"
#include "topology.h"

// The faces that have the attribute, over wedges in place of vertices.
struct Wedges : Polygons {
    // For each wedge: the mesh's first corner in it, and an earlier wedge that mirrors it or else -1.
    Array<i32> first_corners;
    Array<i32> twins;
    // For each of the mesh's corners: its wedge or -1, and whether the half-edge that leaves it is cut.
    Array<i32> of_corner;
    Array<u8> is_cut{mesh.corners.size};

    // Codes the cuts. `is_covered` says which faces have the attribute. `hints` give each half-edge a context. The
    // encoder has a label for each corner, which is the same wherever the value is.
    [[gnu::noinline]] Wedges(Span<u8> is_covered, Span<u8> hints, Span<i32> labels) {
        Array<i32> edges = inner_edges(is_covered);
        bool has_cuts = encoding && find_cuts(edges, labels);
        if (coder::raw(1, has_cuts)) code_cuts(edges, hints);
        number_wedges(is_covered, edges);
        find_twins();
        connect();
    }

  private:
    // Those between two covered faces, each as its lower half-edge.
    static Array<i32> inner_edges(Span<u8> is_covered) {
        Array<i32> edges;
        for (i32 here = 0; here < mesh.corners.size; here++) {
            i32 there = mesh.opposite[here];
            if (there > here && is_covered[mesh.faces[here]] && is_covered[mesh.faces[there]]) edges.push(here);
        }
        return edges;
    }

    // Returns whether there are any.
    bool find_cuts(Span<i32> edges, Span<i32> labels) {
        bool has_cuts = false;
        for (i32 here : edges) {
            i32 there = mesh.opposite[here];
            is_cut[here] =
                labels[here] != labels[mesh.following[there]] || labels[mesh.following[here]] != labels[there];
            has_cuts |= is_cut[here];
        }
        return has_cuts;
    }

    // Seams run in lines, so an edge is likely cut when it is the last at a vertex that has one cut. An edge whose
    // mirror image has been coded is likely the same as that.
    void code_cuts(Span<i32> edges, Span<u8> hints) {
        // A vertex's seams are counted up to MOST_SEAMS, and the next number marks one on a border.
        constexpr i32 MOST_SEAMS = 2;
        constexpr i32 ON_BORDER = 3;
        constexpr i32 MOST_EDGES_LEFT = 2;
        constexpr i32 VERTEX_STATES = (ON_BORDER + 1) * (MOST_EDGES_LEFT + 1);
        constexpr i32 HINTS = 16;

        Array<i32> seams(mesh.vertex_count);
        for (i32 corner = 0; corner < is_cut.size; corner++)
            if (mesh.opposite[corner] < 0) seams[mesh.corners[corner]] = ON_BORDER;
        Array<i32> edges_left(mesh.vertex_count);
        Array<i32> edge_of_half(is_cut.size, -1);
        for (i32 edge : edges) {
            edges_left[mesh.corners[edge]]++;
            edges_left[mesh.end_of(edge)]++;
            edge_of_half[edge] = edge;
            edge_of_half[mesh.opposite[edge]] = edge;
        }
        auto image_of = [&](i32 half) { return look_up(edge_of_half, mesh.corner_twins[mesh.following[half]]); };

        Flags flags;
        for (i32 edge : edges) {
            i32 start = mesh.corners[edge];
            i32 end = mesh.end_of(edge);
            edges_left[start]--;
            edges_left[end]--;
            i32 image = max(image_of(edge), image_of(mesh.opposite[edge]));
            i32 context;
            if (is_before(image, edge)) {
                context = Context(seams[start]).digit(seams[end], ON_BORDER + 1).flag(is_cut[image]).negative();
            } else {
                i32 at_start = Context(seams[start]).capped(edges_left[start], MOST_EDGES_LEFT);
                i32 at_end = Context(seams[end]).capped(edges_left[end], MOST_EDGES_LEFT);
                Context ends = Context(min(at_start, at_end)).digit(max(at_start, at_end), VERTEX_STATES);
                context = ends.digit(hints[edge], HINTS);
            }
            is_cut[edge] = flags.code(context, is_cut[edge]);
            is_cut[mesh.opposite[edge]] = is_cut[edge];
            if (!is_cut[edge]) continue;
            if (seams[start] < MOST_SEAMS) seams[start]++;
            if (seams[end] < MOST_SEAMS) seams[end]++;
        }
    }

    // Disjoint sets of corners, each led by its lowest.
    struct CornerSets {
        Array<i32> parents{mesh.corners.size};

        CornerSets() {
            for (i32 corner = 0; corner < parents.size; corner++) parents[corner] = corner;
        }

        i32 find_lowest(i32 corner) {
            while (parents[corner] != corner) {
                parents[corner] = parents[parents[corner]];
                corner = parents[corner];
            }
            return corner;
        }

        void join(i32 a, i32 b) {
            a = find_lowest(a);
            b = find_lowest(b);
            parents[max(a, b)] = min(a, b);
        }
    };

    // In the order in which they first appear.
    void number_wedges(Span<u8> is_covered, Span<i32> edges) {
        CornerSets sets;
        for (i32 here : edges) {
            if (is_cut[here]) continue;
            i32 there = mesh.opposite[here];
            sets.join(here, mesh.following[there]);
            sets.join(there, mesh.following[here]);
        }
        of_corner = Array<i32>(is_cut.size, -1);
        for (i32 corner = 0; corner < is_cut.size; corner++) {
            i32 face = mesh.faces[corner];
            if (!is_covered[face]) continue;
            if (corner == mesh.starts[face]) sizes.push(mesh.sizes[face]);
            i32 first = sets.find_lowest(corner);
            if (first == corner) {
                of_corner[corner] = first_corners.size;
                first_corners.push(corner);
            } else {
                of_corner[corner] = of_corner[first];
            }
            corners.push(of_corner[corner]);
        }
        vertex_count = first_corners.size;
    }

    // Of several earlier wedges that mirror one, its twin is the lowest.
    void find_twins() {
        twins = Array<i32>(vertex_count, -1);
        for (i32 corner = 0; corner < is_cut.size; corner++) {
            i32 wedge = of_corner[corner];
            i32 image = look_up(of_corner, mesh.corner_twins[corner]);
            if (wedge < 0 || image < 0 || wedge == image) continue;
            i32 earlier = min(wedge, image);
            i32 &twin = twins[max(wedge, image)];
            if (twin < 0 || earlier < twin) twin = earlier;
        }
    }
};
