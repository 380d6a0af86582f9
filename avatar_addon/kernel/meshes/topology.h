// The mesh that all of the mesh streams share. The connectivity stream makes it.
#pragma once
#include "stencils.h"

// Walked faces come first, then the mirror copies. Vertices in no face come last.
struct Topology : Polygons {
    // Each vertex's mirror twin, itself on the plane, or -1.
    Array<i32> twins;
    // For each corner of a copy the one that it copies, and for the others -1.
    Array<i32> corner_twins;
    Array<Stencil> stencils;
    // The mirror's plane is where this coordinate is zero.
    i32 axis = 0;
    // How many vertices are in faces.
    i32 used_vertices = 0;
    // Later calls add each face's slot, and each vertex's position in grid steps.
    Array<i32> slots;
    Array<Int3> points;

    i32 twin_of_face(i32 face) const { return corner_twins.size ? look_up(faces, corner_twins[starts[face]]) : -1; }
    bool has_earlier_twin(i32 vertex) const { return is_before(twins[vertex], vertex); }
};

[[clang::no_destroy]] inline constinit Topology mesh;
