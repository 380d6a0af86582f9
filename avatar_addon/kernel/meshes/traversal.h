// Polygons of any topology, by growing a region one face at a time.
//
// The walk goes round each vertex in turn. A face across an open edge mostly takes its other vertices from the open
// edges beside it, or adds new ones, and how many faces its vertices already have says which (after Touma and
// Gotsman 1998). Anything else names its vertex outright, so that nothing need be manifold.
#pragma once
#include "../coding/models.h"
#include "polygons.h"

// The encoder's view of the mesh that it walks.
struct SourceMesh {
    Polygons polygons;
    // The stream's number for each of its vertices, or -1 until the walk meets it; and the reverse.
    Array<i32> numbers;
    Array<i32> originals;
    // Its corner behind each of the stream's.
    Array<i32> taken;
    // By face.
    Array<u8> is_taken;
    // No face before this one is left.
    i32 first_face_left = 0;

    i32 first_corner_left() {
        while (is_taken[first_face_left]) first_face_left++;
        return polygons.starts[first_face_left];
    }

    // A half-edge between two of the stream's vertices whose face is left, or -1.
    i32 half_edge_left(i32 from, i32 to) const {
        Span<i32> edges = polygons.between(originals[from], originals[to]);
        for (i32 place = edges.size - 1; place >= 0; place--)
            if (!is_taken[polygons.faces[edges[place]]]) return edges[place];
        return -1;
    }

    // Returns the corners of the face, from this one on.
    Span<i32> take_face(i32 corner) {
        i32 face = polygons.faces[corner];
        i32 size = polygons.sizes[face];
        is_taken[face] = true;
        for (i32 place = 0; place < size; place++) {
            taken.push(corner);
            corner = polygons.following[corner];
        }
        return taken.part(taken.size - size, size);
    }

    void number_vertex_at(i32 corner) {
        i32 vertex = polygons.corners[corner];
        numbers[vertex] = originals.size;
        originals.push(vertex);
    }
};

// An open edge is a half-edge that some face has the opposite of, and that no face has taken yet.
class Traversal {
    // How many open edges are followed each way, in search of a vertex.
    static constexpr i32 SEARCH_STEPS = 24;
    static constexpr i32 TRIANGLE_DEGREE = 2;
    static constexpr i32 QUAD_DEGREE = 3;
    // Greater degrees share a context.
    static constexpr i32 MOST_DEGREE = 15;

    enum Way { OUT, IN };
    // Which end of the face's chain of vertices grows.
    enum Growth { BACKWARDS, FORWARDS, FORWARDS_AFTER_BACKWARDS };

    struct Vertex {
        // For each way, the latest of its open edges, or 0.
        i32 open[2];
        // The angle that its faces would fill so far if they were regular, in twelfths of a turn.
        i32 degree;
        bool on_border;
        // Counted from 1.
        i32 last_face;
    };
    // In a linked list of one vertex's.
    struct OpenEdge {
        i32 far_end;
        i32 older;
    };

    Polygons &result;
    SourceMesh &source;
    i32 corner_count;
    Array<Vertex> vertices;
    Array<OpenEdge> edges{1};
    // The face at hand: its vertices from the first on, and those from the last backwards.
    Array<i32> front;
    Array<i32> back;
    Span<i32> source_corners;
    Flags has_face;
    Flags shapes;
    Flags follows_edge;
    Flags is_known;
    Series extra_corners;
    Series search_ranks{3};

    // The far end of a vertex's latest open edge, or -1.
    i32 open_neighbour(i32 vertex, Way way) const {
        i32 edge = vertices[vertex].open[way];
        return edge ? edges[edge].far_end : -1;
    }

    // The link that leads to the oldest such edge, or null.
    i32 *find_link(i32 vertex, Way way, i32 far_end) {
        i32 *found = nullptr;
        for (i32 *link = &vertices[vertex].open[way]; *link; link = &edges[*link].older)
            if (edges[*link].far_end == far_end) found = link;
        return found;
    }

    // Returns whether it was open.
    bool close_edge(i32 from, i32 to) {
        i32 *link = find_link(from, OUT, to);
        if (!link) return false;
        *link = edges[*link].older;
        link = find_link(to, IN, from);
        *link = edges[*link].older;
        return true;
    }

    void add_open_edge(i32 vertex, Way way, i32 far_end) {
        edges.push({far_end, vertices[vertex].open[way]});
        vertices[vertex].open[way] = edges.size - 1;
    }

    // For the encoder: the vertex at a place in the face at hand, or -1 if it is new.
    i32 source_vertex(i32 place) const {
        return encoding ? source.numbers[source.polygons.corners[source_corners[place]]] : -1;
    }

    i32 corners_missing(i32 size) const { return size - front.size - back.size; }

    // The vertex that the front must reach to close the face.
    i32 closing_vertex() const { return back.size ? back.last() : front[0]; }

    // An open edge has a face, or lies on a border. `way` is how it runs at the vertex that the walk goes round.
    void code_gate(i32 from, i32 to, Way way) {
        i32 corner = encoding ? source.half_edge_left(from, to) : -1;
        Context borders = Context(vertices[from].on_border).flag(vertices[to].on_border);
        i32 focus = way == OUT ? from : to;
        i32 degree = borders ? vertices[focus].degree : 0;
        if (has_face.code(borders.flag(way == IN).capped(degree, MOST_DEGREE), corner >= 0)) {
            front.push(from);
            front.push(to);
            code_face(corner);
        } else {
            close_edge(from, to);
            vertices[from].on_border = true;
            vertices[to].on_border = true;
        }
    }

    i32 code_size(i32 size) {
        constexpr i32 IS_LARGE = -1;
        constexpr i32 MOST_FIRST_DEGREE = 13;
        i32 context = 0;
        if (front.size) {
            i32 first_degree = min(vertices[front[0]].degree, MOST_FIRST_DEGREE);
            i32 odd_angle = vertices[front[1]].degree % QUAD_DEGREE;
            context = 1 + Context(first_degree).digit(odd_angle, QUAD_DEGREE).flag(result.sizes.last() == 3);
        }
        if (!shapes.code(context, size != 4)) return 4;
        i64 coded = shapes.code(IS_LARGE, size > 4) ? extra_corners.code_from(5, size) : 3;
        return within(coded, 3, corner_count, "a face has more corners than stated");
    }

    // The far end of the open edge at one end of the chain, if the face takes it; or else -1.
    i32 code_open_neighbour(i32 end, i32 other_end, Growth growth, i32 size, i32 wanted) {
        Way way = growth == BACKWARDS ? IN : OUT;
        i32 neighbour = open_neighbour(end, way);
        if (neighbour < 0) return -1;
        bool closes_face = find_link(neighbour, way, other_end);
        i32 room = size == 3 ? min(vertices[neighbour].degree / QUAD_DEGREE, 3) : min(corners_missing(size), 2);
        Context context = Context(growth).flag(size == 3).digit(room, 4).flag(closes_face);
        bool is_taken = follows_edge.code(context.capped(vertices[end].degree, MOST_DEGREE), wanted == neighbour);
        return is_taken ? neighbour : -1;
    }

    // Fills the list with the vertices along the open edges, from the chain's two ends by turns.
    void list_nearby(Span<i32> nearby) const {
        i32 ahead = front.last();
        i32 behind = closing_vertex();
        for (i32 place = 0; place < nearby.size; place += 2) {
            if (i32 next = open_neighbour(ahead, OUT); next >= 0) ahead = next;
            if (i32 next = open_neighbour(behind, IN); next >= 0) behind = next;
            nearby[place] = ahead;
            nearby[place + 1] = behind;
        }
    }

    // A new vertex, one further along the open edges, or any at all.
    i32 code_named_vertex(i32 size, i32 wanted) {
        constexpr i32 IS_NEARBY = 4;
        i32 context = front.size ? min(corners_missing(size), IS_NEARBY - 1) : 0;
        if (!is_known.code(context, wanted >= 0)) {
            if (encoding) source.number_vertex_at(source_corners[front.size]);
            vertices.push({});
            return limits::VERTICES.check(vertices.size) - 1;
        }
        if (front.size) {
            i32 storage[2 * SEARCH_STEPS];
            Span<i32> nearby{storage, 2 * SEARCH_STEPS};
            list_nearby(nearby);
            i32 rank = encoding ? nearby.find(wanted) : 0;
            if (is_known.code(IS_NEARBY, rank >= 0)) {
                rank = within(search_ranks.code(rank), 0, nearby.size - 1, "a face uses a vertex that does not exist");
                return nearby[rank];
            }
        }
        return coder::below(vertices.size, wanted);
    }

    void grow_backwards(i32 size) {
        while (corners_missing(size) > 0) {
            i32 wanted = source_vertex(size - 1 - back.size);
            i32 vertex = code_open_neighbour(closing_vertex(), front.last(), BACKWARDS, size, wanted);
            if (vertex < 0) return;
            back.push(vertex);
        }
    }

    void grow_forwards(i32 size) {
        Growth growth = back.size ? FORWARDS_AFTER_BACKWARDS : FORWARDS;
        while (corners_missing(size) > 0) {
            i32 wanted = source_vertex(front.size);
            i32 vertex = front.size ? code_open_neighbour(front.last(), closing_vertex(), growth, size, wanted) : -1;
            if (vertex < 0) vertex = code_named_vertex(size, wanted);
            front.push(vertex);
        }
    }

    // Each of its half-edges closes an open edge, or opens its opposite.
    void add_face(Span<i32> face) {
        result.sizes.push(face.size);
        i32 from = face.last();
        for (i32 to : face) {
            require(vertices[to].last_face != result.sizes.size, "a face uses a vertex twice");
            vertices[to].last_face = result.sizes.size;
            if (!close_edge(from, to)) {
                add_open_edge(to, OUT, from);
                add_open_edge(from, IN, to);
            }
            vertices[to].degree += face.size == 3 ? TRIANGLE_DEGREE : QUAD_DEGREE;
            result.corners.push(to);
            from = to;
        }
    }

    // `front` holds the gate's two ends, or nothing for the first face of a piece.
    void code_face(i32 source_corner) {
        if (encoding) source_corners = source.take_face(source_corner);
        i32 size = code_size(source_corners.size);
        if (front.size) grow_backwards(size);
        grow_forwards(size);
        while (back.size) front.push(back.pop());
        add_face(front);
        front.clear();
    }

  public:
    Traversal(Polygons &into, SourceMesh &from, i32 corners) : result(into), source(from), corner_count(corners) {}

    // The result has its vertices numbered as they were met.
    void code() {
        i32 focus = 0;
        while (result.corners.size < corner_count) {
            if (focus == vertices.size) code_face(encoding ? source.first_corner_left() : -1);
            else if (i32 to = open_neighbour(focus, OUT); to >= 0) code_gate(focus, to, OUT);
            else if (i32 from = open_neighbour(focus, IN); from >= 0) code_gate(from, focus, IN);
            else focus++;
        }
        require(result.corners.size == corner_count, "the faces have more corners than stated");
        result.vertex_count = vertices.size;
        result.connect();
    }
};
