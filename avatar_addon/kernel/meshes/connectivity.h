// The faces of all meshes together. Of two faces that mirror each other, only one is walked.
#pragma once
#include "topology.h"
#include "traversal.h"

namespace connectivity {
// One of `count` labels for each face, predicted from the face that it copies or else from its neighbours.
[[gnu::noinline]] inline void code_face_labels(Span<i32> labels, i32 count) {
    if (count == 1) return;
    Flags differs;
    // For each label, what the copy of the last face with it had.
    Array<i32> mirrored_labels(count, -1);
    i32 label = 0;
    for (i32 face = 0; face < labels.size; face++) {
        i32 twin = mesh.twin_of_face(face);
        i32 context = 0;
        if (twin >= 0) {
            label = labels[twin];
            if (mirrored_labels[label] >= 0) label = mirrored_labels[label];
        } else {
            i32 start = mesh.starts[face];
            i32 first_neighbour = mesh.face_across(start);
            i32 last_neighbour = mesh.face_across(mesh.preceding[start]);
            bool has_neighbour = is_before(first_neighbour, face);
            if (has_neighbour) label = labels[first_neighbour];
            bool is_disputed = is_before(last_neighbour, face) && labels[last_neighbour] != label;
            context = 1 + Context(label > 0).flag(mesh.sizes[face] == 3).flag(is_disputed).flag(has_neighbour);
        }
        if (differs.code(context, labels[face] != label))
            label = count > 2 ? coder::below(count, labels[face]) : 1 - label;
        labels[face] = within(label, 0, count - 1, "a face has no slot");
        if (twin >= 0 && count > 2) mirrored_labels[labels[twin]] = label;
    }
}

// For each vertex of a copied face, its twin is new, itself, or another that was walked.
class TwinCoder {
    enum Kind : u8 { NEW_OR_NONE, ITSELF, WALKED };
    enum Question { WAS_WALKED, IS_ITSELF, IS_CANDIDATE, QUESTIONS };
    static constexpr auto TWO_TWINS = "a vertex has two mirror twins";

    i32 walked_count = mesh.vertex_count;
    Array<u8> kinds{walked_count};
    Array<i32> candidates;
    // The last vertex for which each was a candidate.
    Array<i32> candidate_for{walked_count, -1};
    Flags flags;
    Series jumps{64, Series::SIGNED};
    i32 last_twin = 0;

    void add_candidates(i32 vertex, i32 centre) {
        for (i32 other : mesh.rings[centre]) {
            if (mesh.twins[other] >= 0 || candidate_for[other] == vertex) continue;
            candidate_for[other] = vertex;
            candidates.push(other);
        }
    }

    // It most likely lies beside a neighbour's twin, or beside the vertex itself.
    i32 code_walked_twin(i32 vertex, Context context, i32 twin) {
        candidates.clear();
        for (i32 neighbour : mesh.rings[vertex])
            if (is_before(mesh.twins[neighbour], walked_count)) add_candidates(vertex, mesh.twins[neighbour]);
        add_candidates(vertex, vertex);

        i32 rank = encoding ? candidates.find(twin) : 0;
        bool is_candidate = candidates.size && flags.code(context.digit(IS_CANDIDATE, QUESTIONS), rank >= 0);
        if (is_candidate) twin = candidates[coder::below(candidates.size, rank)];
        else twin = within(jumps.code_from(last_twin, twin), 0, walked_count - 1, TWO_TWINS);
        require(mesh.twins[twin] < 0, TWO_TWINS);
        last_twin = twin;
        return twin;
    }

    void code_twin(i32 vertex, bool on_rim, i32 twin) {
        i32 highest_kind = NEW_OR_NONE;
        for (i32 neighbour : mesh.rings[vertex]) highest_kind = max(highest_kind, i32(kinds[neighbour]));
        Context context = Context(highest_kind).flag(on_rim);
        if (!flags.code(context.digit(WAS_WALKED, QUESTIONS), twin >= 0)) {
            mesh.twins[vertex] = mesh.twins.size;
            mesh.twins.push(vertex);
        } else if (flags.code(context.digit(IS_ITSELF, QUESTIONS), twin == vertex)) {
            mesh.twins[vertex] = vertex;
            kinds[vertex] = ITSELF;
        } else {
            twin = code_walked_twin(vertex, context, twin);
            mesh.twins[vertex] = twin;
            mesh.twins[twin] = vertex;
            kinds[vertex] = WALKED;
            kinds[twin] = WALKED;
        }
    }

  public:
    // Makes `mesh.twins`, with the new vertices at its end. In the encoder's `walked_twins`, a new one is -1.
    void code(Span<i32> is_copied, Span<i32> walked_twins) {
        mesh.twins = Array<i32>(walked_count, -1);
        for (i32 vertex = 0; vertex < walked_count; vertex++) {
            bool in_copied_face = false;
            bool on_rim = false;
            for (i32 corner : mesh.leaving[vertex]) {
                in_copied_face |= is_copied[mesh.faces[corner]];
                on_rim |= mesh.opposite[corner] < 0;
            }
            if (in_copied_face && mesh.twins[vertex] < 0)
                code_twin(vertex, on_rim, encoding ? walked_twins[vertex] : 0);
        }
    }
};

// A copy runs the other way round, so that it too faces outwards.
inline void add_copies(Span<i32> is_copied) {
    mesh.corner_twins = Array<i32>(mesh.corners.size, -1);
    for (i32 face = 0; face < is_copied.size; face++) {
        if (!is_copied[face]) continue;
        i32 size = mesh.sizes[face];
        mesh.sizes.push(size);
        i32 corner = mesh.starts[face];
        for (i32 place = 0; place < size; place++) {
            mesh.corners.push(mesh.twins[mesh.corners[corner]]);
            mesh.corner_twins.push(corner);
            corner = mesh.preceding[corner];
        }
    }
    limits::CORNERS.check(mesh.corners.size);
}

inline void take_source(SourceMesh &source) {
    source.polygons.sizes = host::take("sizes");
    source.polygons.corners = host::take("corners");
    source.polygons.vertex_count = host::view("twins").size;
    source.polygons.connect();
    source.numbers = Array<i32>(source.polygons.vertex_count, -1);
    source.is_taken = Array<u8>(source.polygons.sizes.size);
}

// Codes which of the walked faces are copied and their vertices' twins, and adds the copies to the mesh.
inline void code_mirror(const SourceMesh &source) {
    Array<i32> is_copied(mesh.sizes.size);
    Array<i32> walked_twins;
    if (encoding) {
        Array<i32> source_is_copied = host::take("copied");
        for (i32 face = 0; face < is_copied.size; face++) {
            i32 source_corner = source.taken[mesh.starts[face]];
            is_copied[face] = source_is_copied[source.polygons.faces[source_corner]];
        }
        Array<i32> source_twins = host::take("twins");
        for (i32 original : source.originals) walked_twins.push(look_up(source.numbers, source_twins[original]));
    }
    code_face_labels(is_copied, 2);
    TwinCoder().code(is_copied, walked_twins);
    add_copies(is_copied);
}

// Which quads are two triangles.
inline void code_pairs(Span<i32> is_paired) {
    enum Mode { NO_QUADS, ALL_QUADS, SOME_QUADS, MODES };
    i32 pairs = 0;
    i32 quads = 0;
    for (i32 face = 0; face < is_paired.size; face++) {
        if (is_paired[face]) pairs++;
        if (mesh.sizes[face] == 4) quads++;
    }
    i32 mode = SOME_QUADS;
    if (pairs == 0) mode = NO_QUADS;
    else if (pairs == quads) mode = ALL_QUADS;
    mode = coder::below(MODES, mode);

    if (mode == SOME_QUADS) code_face_labels(is_paired, 2);
    else is_paired.fill(mode == ALL_QUADS);
    for (i32 face = 0; face < is_paired.size; face++)
        if (mesh.sizes[face] != 4) is_paired[face] = false;
}

// A vertex belongs to the mesh that has its faces' slots.
inline void find_owners(Span<i32> owners, Span<i32> slots, Span<i32> slot_owners) {
    auto owner_at = [&](i32 corner) { return slot_owners[slots[mesh.faces[corner]]]; };
    for (i32 corner = 0; corner < mesh.corners.size; corner++) owners[mesh.corners[corner]] = owner_at(corner);
    for (i32 corner = 0; corner < mesh.corners.size; corner++)
        require(owners[mesh.corners[corner]] == owner_at(corner), "two meshes share a vertex");
}

// The mesh of each vertex that is in no face, and then the edges that are in none.
inline void code_loose_parts(Span<i32> owners) {
    constexpr auto IMPOSSIBLE = "a loose edge is impossible";
    Column<i32> ends("loose_edges");
    Series counts;
    i32 mesh_count = host::integer("meshes");
    i32 owner = 0;
    for (i32 vertex = mesh.used_vertices; vertex < owners.size; vertex++) {
        owner = within(counts.code_from(owner, owners[vertex]), 0, mesh_count - 1, "a loose vertex is in no mesh");
        owners[vertex] = owner;
    }

    Series jumps(4, Series::SIGNED);
    i32 edge_count = limits::CORNERS.check(counts.code(ends.size / 2));
    i32 last_end = 0;
    for (i32 place = 0; place < 2 * edge_count; place++) {
        i32 &end = ends.next();
        end = within(jumps.code_from(last_end, end), 0, owners.size - 1, IMPOSSIBLE);
        bool completes_edge = place % 2 == 1;
        if (completes_edge) require(end != last_end && owners[end] == owners[last_end], IMPOSSIBLE);
        last_end = end;
    }
}
} // namespace connectivity

// The encoder takes the faces to walk, which of them are copied, and the twins of all vertices. It also gives the
// source's corner behind each walked one. The stream goes on in `labels`.
EXPORT(topology) {
    coder::open();
    mesh = {};
    mesh.axis = host::integer("axis");
    SourceMesh source;
    if (encoding) connectivity::take_source(source);
    Series counts(1024);
    i32 walked_corners = limits::CORNERS.check(counts.code(source.polygons.corners.size));
    Traversal(mesh, source, walked_corners).code();
    connectivity::code_mirror(source);

    i32 walked_vertices = mesh.vertex_count;
    mesh.used_vertices = mesh.twins.size;
    mesh.vertex_count = limits::VERTICES.check(counts.code_from(mesh.used_vertices, source.numbers.size));
    while (mesh.twins.size < mesh.vertex_count) mesh.twins.push(-1);
    bool has_grown = mesh.vertex_count > walked_vertices || mesh.corners.size > walked_corners;
    if (has_grown) mesh.connect();
    mesh.stencils = find_stencils(mesh);

    host::give("sizes", mesh.sizes);
    host::give("corners", mesh.corners);
    if (encoding) {
        host::give("taken", source.taken);
        host::give("twins", mesh.twins);
        host::give("corner_twins", mesh.corner_twins);
    }
}

// Each face's slot, which quads are two triangles, each vertex's mesh, and the edges that are in no face.
EXPORT(labels) {
    Array<i32> slot_owners = host::take("slot_owners");
    Column<i32> slots("slots", mesh.sizes.size);
    Column<i32> is_paired("paired", slots.size);
    Column<i32> owners("owners", mesh.vertex_count);
    connectivity::code_face_labels(slots, slot_owners.size);
    connectivity::code_pairs(is_paired);
    connectivity::find_owners(owners, slots, slot_owners);
    connectivity::code_loose_parts(owners);
    mesh.slots = copy_of(slots);
    coder::close();
}
