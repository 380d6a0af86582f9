// The faces of all meshes together. Of two faces that mirror each other, only one is walked.
#pragma once
#include "stencils.h"
#include "traversal.h"

// Walked faces come first, then the mirror copies. Vertices in no face come last.
struct Topology : Polygons {
    // Each vertex's mirror twin, itself on the plane, or -1; and for each corner of a copy the one that it copies.
    Array<i32> twins, corner_twins;
    Array<Stencil> stencils;
    // The mirror's plane is where this coordinate is zero.
    i32 axis = 0;
    i32 used_vertices = 0;
    // Later streams add these.
    Array<i32> slots;
    Array<Whole> points;

    i32 twin_of_face(i32 face) const { return corner_twins.size ? via(faces, corner_twins[starts[face]]) : -1; }
    bool follows_twin(i32 vertex) const { return u32(twins[vertex]) < u32(vertex); }
};

[[clang::no_destroy]] inline constinit Topology mesh;

// One of `count` labels for each face, predicted from the face that it copies and from its neighbours.
[[gnu::noinline]] inline void code_face_labels(Span<i32> labels, i32 count) {
    if (count == 1) return;
    Flags flags;
    Array<i32> translation(count, -1);
    for (i32 face = 0, guess = 0; face < labels.size; face++) {
        i32 twin = mesh.twin_of_face(face), start = mesh.starts[face], context = 0;
        if (twin >= 0) {
            guess = translation[labels[twin]] < 0 ? labels[twin] : translation[labels[twin]];
        } else {
            u32 a = via(mesh.faces, mesh.opposite[start]), b = via(mesh.faces, mesh.opposite[mesh.preceding[start]]);
            if (a < u32(face)) guess = labels[i32(a)];
            bool disagree = b < u32(face) && labels[i32(b)] != guess;
            context = 1 + (a < u32(face)) + 2 * disagree + 4 * (mesh.sizes[face] == 3) + 8 * (guess > 0);
        }
        if (flags(context, labels[face] != guess)) guess = count > 2 ? coder::below(count, labels[face]) : 1 - guess;
        labels[face] = within(guess, 0, count - 1, "a face has no slot");
        if (twin >= 0 && count > 2) translation[labels[twin]] = guess;
    }
}

// For each vertex of a copied face, its twin is new, itself, or one that was walked. The encoder wants a new one as -1.
inline void code_twins(Span<i32> copied, Span<i32> wanted) {
    i32 count = mesh.vertex_count, last = 0;
    Array<i32> &twins = mesh.twins = Array<i32>(count, -1), offered_to(count, -1), options;
    Array<u8> kinds(count);
    Flags flags;
    Series jumps(64, Series::SIGNED);
    for (i32 vertex = 0; vertex < count; vertex++) {
        bool is_copied = false, on_rim = false;
        for (i32 corner : mesh.leaving[vertex])
            is_copied |= copied[mesh.faces[corner]], on_rim |= mesh.opposite[corner] < 0;
        if (!is_copied || twins[vertex] >= 0) continue;
        i32 goal = encoding ? wanted[vertex] : 0, context = 0;
        for (i32 other : mesh.rings[vertex]) context = max(context, (kinds[other] * 2 + on_rim) * 3);
        if (!flags(context, goal >= 0)) {
            twins[vertex] = twins.size;
            twins.push(vertex);
        } else if (flags(context + 1, goal == vertex)) {
            twins[vertex] = vertex, kinds[vertex] = 1;
        } else {
            auto offer = [&](i32 centre) {
                for (i32 option : mesh.rings[centre])
                    if (twins[option] < 0 && offered_to[option] != vertex)
                        offered_to[option] = vertex, options.push(option);
            };
            options.clear();
            for (i32 near : mesh.rings[vertex])
                if (u32(twins[near]) < u32(count)) offer(twins[near]);
            offer(vertex);
            i32 rank = encoding ? options.find(goal) : 0;
            if (options.size && flags(context + 2, rank >= 0)) last = options[coder::below(options.size, rank)];
            else last = within(last + jumps(goal - last), 0, count - 1, "a vertex has two mirror twins");
            require(twins[last] < 0, "a vertex has two mirror twins");
            twins[vertex] = last, twins[last] = vertex;
            kinds[vertex] = kinds[last] = 2;
        }
    }
}

inline void add_copies(Span<i32> copied) {
    mesh.corner_twins = Array<i32>(mesh.corners.size, -1);
    for (i32 face = 0; face < copied.size; face++) {
        if (!copied[face]) continue;
        mesh.sizes.push(mesh.sizes[face]);
        for (i32 left = mesh.sizes[face], corner = mesh.starts[face]; left--; corner = mesh.preceding[corner])
            mesh.corners.push(mesh.twins[mesh.corners[corner]]), mesh.corner_twins.push(corner);
    }
    limits::CORNERS(mesh.corners.size);
}

// The encoder takes the faces to walk, which of them are copied, and the twins of all vertices. It also gives the
// source's corner behind each walked one. The stream goes on in `labels`.
EXPORT(topology) {
    coder::open();
    mesh = {};
    mesh.axis = host::number("axis");
    Source source;
    Array<i32> copied, wanted;
    if (encoding) {
        source.polygons.sizes = host::take("sizes"), source.polygons.corners = host::take("corners");
        source.numbers = Array<i32>(source.polygons.vertex_count = host::reals("twins").size, -1);
        source.used.grow(source.polygons.sizes.size);
        source.polygons.connect();
    }
    Series counts(1024);
    Traversal walk(mesh, source, limits::CORNERS(counts(source.polygons.corners.size)));
    copied.grow(mesh.sizes.size);
    if (encoding) {
        Array<i32> is_copied = host::take("copied"), twins = host::take("twins");
        for (i32 face = 0; face < copied.size; face++)
            copied[face] = is_copied[source.polygons.faces[source.taken[mesh.starts[face]]]];
        for (i32 original : source.originals) wanted.push(via(source.numbers, twins[original]));
        host::give("taken", source.taken);
    }
    code_face_labels(copied, 2);
    code_twins(copied, wanted);
    add_copies(copied);
    i32 walked = mesh.vertex_count;
    mesh.used_vertices = mesh.twins.size;
    mesh.vertex_count = limits::VERTICES(mesh.twins.size + counts(source.numbers.size - mesh.twins.size));
    while (mesh.twins.size < mesh.vertex_count) mesh.twins.push(-1);
    if (mesh.vertex_count > walked || mesh.sizes.size > copied.size) mesh.connect();
    mesh.stencils = find_stencils(mesh);
    host::give("sizes", mesh.sizes);
    host::give("corners", mesh.corners);
    if (encoding) host::give("twins", mesh.twins), host::give("corner_twins", mesh.corner_twins);
}

// Each face's slot, which quads are two triangles, each vertex's mesh, and the edges that are in no face.
EXPORT(labels) {
    Array<i32> slot_owners = host::take("slot_owners");
    Column<i32> slots("slots", mesh.sizes.size), paired("paired", slots.size), owners("owners", mesh.vertex_count),
        ends("loose_edges");
    code_face_labels(slots, slot_owners.size);
    i32 pairs = 0, quads = 0;
    for (i32 face = 0; face < slots.size; face++) pairs += paired[face], quads += mesh.sizes[face] == 4;
    i32 mode = coder::below(3, !pairs ? 0 : pairs == quads ? 1 : 2);
    if (mode == 2) code_face_labels(paired, 2);
    for (i32 face = 0; face < slots.size; face++)
        paired[face] = mesh.sizes[face] == 4 && (mode == 2 ? paired[face] : mode);
    for (i32 pass = 0; pass < 2; pass++)
        for (i32 corner = 0; corner < mesh.corners.size; corner++) {
            i32 &owner = owners[mesh.corners[corner]], wanted = slot_owners[slots[mesh.faces[corner]]];
            require(!pass || owner == wanted, "two meshes share a vertex");
            owner = wanted;
        }
    Series series, jumps(4, Series::SIGNED);
    for (i32 vertex = mesh.used_vertices, last = 0, most = host::number("meshes") - 1; vertex < owners.size; vertex++)
        last = owners[vertex] = within(last + series(owners[vertex] - last), 0, most, "a loose vertex is in no mesh");
    for (i32 place = 0, last = 0, count = 2 * limits::CORNERS(series(ends.size / 2)); place < count; place++) {
        i32 &end = ends.next();
        end = within(last + jumps(end - last), 0, owners.size - 1, "a loose edge is impossible");
        require(place % 2 == 0 || (end != last && owners[end] == owners[last]), "a loose edge is impossible");
        last = end;
    }
    for (i32 slot : slots) mesh.slots.push(slot);
    coder::close();
}
