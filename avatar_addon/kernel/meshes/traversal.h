// Polygons of any topology, by growing a region one face at a time.
//
// The walk goes round each vertex in turn. A face across an open edge mostly takes its other vertices from the open
// edges beside it, or adds new ones, and how many faces its vertices already have says which (after Touma and
// Gotsman 1998). Anything else names its vertex outright, so that nothing need be manifold.
#pragma once
#include "../coding/models.h"
#include "polygons.h"

// The encoder's view of the mesh that it walks.
struct Source {
    Polygons polygons;
    // The stream's number for each of its vertices, the reverse, and its corner behind each of the stream's.
    Array<i32> numbers, originals, taken;
    Array<u8> used;
    i32 unused = 0;

    i32 first_unused() {
        while (used[unused]) unused++;
        return polygons.starts[unused];
    }

    i32 across(i32 a, i32 b) const {
        Span<i32> edges = polygons.between(originals[a], originals[b]);
        for (i32 place = edges.size; place--;)
            if (!used[polygons.faces[edges[place]]]) return edges[place];
        return -1;
    }

    // The corners of a face, from this one on.
    Span<i32> take(i32 corner) {
        i32 size = polygons.sizes[polygons.faces[corner]];
        used[polygons.faces[corner]] = true;
        for (i32 left = size; left--; corner = polygons.following[corner]) taken.push(corner);
        return taken.part(taken.size - size, size);
    }
};

class Traversal {
    static constexpr i32 SEARCH = 24;
    enum Way { FROM, TO };
    struct Vertex {
        // The latest of the open half-edges that leave it, and of those that reach it.
        i32 open[2];
        // The angle filled so far: 3 for a quad, and 2 for a triangle.
        i32 degree, on_border, last_face;
    };
    struct Edge {
        i32 other, next;
    };

    Polygons &result;
    Source &source;
    i32 corner_count;
    Array<Vertex> vertices;
    Array<Edge> edges{1};
    Array<i32> front, back;
    Span<i32> wanted;
    Flags present, shape, follows, fresh;
    Series extra_size, search_rank{3};

    i32 latest(i32 vertex, i32 way) const {
        return vertices[vertex].open[way] ? edges[vertices[vertex].open[way]].other : -1;
    }

    // The link that leads to the oldest such edge.
    i32 *find(i32 vertex, i32 way, i32 other) {
        i32 *found = nullptr;
        for (i32 *link = &vertices[vertex].open[way]; *link; link = &edges[*link].next)
            if (edges[*link].other == other) found = link;
        return found;
    }

    bool close(i32 a, i32 b) {
        i32 *link = find(a, FROM, b);
        if (!link) return false;
        *link = edges[*link].next;
        link = find(b, TO, a);
        *link = edges[*link].next;
        return true;
    }

    void open(i32 vertex, i32 way, i32 other) {
        edges.push({other, vertices[vertex].open[way]});
        vertices[vertex].open[way] = edges.size - 1;
    }

    i32 goal(i32 place) const { return encoding ? source.numbers[source.polygons.corners[wanted[place]]] : -1; }

    void code_gate(i32 a, i32 b, i32 side) {
        i32 corner = encoding ? source.across(a, b) : -1, borders = vertices[a].on_border * 2 + vertices[b].on_border;
        if (present((borders * 2 + side) * 16 + (borders ? min(vertices[side ? b : a].degree, 15) : 0), corner >= 0)) {
            front.push(a), front.push(b);
            code_face(corner);
        } else {
            close(a, b);
            vertices[a].on_border = vertices[b].on_border = 1;
        }
    }

    i32 code_size(i32 size) {
        i32 context = 0;
        if (front.size)
            context = 1 + (min(vertices[front[0]].degree, 13) * 3 + vertices[front[1]].degree % 3) * 2 +
                      (result.sizes.last() == 3);
        if (!shape(context, size != 4)) return 4;
        return within(shape(-1, size > 4) ? 5 + extra_size(size - 5) : 3, 3, corner_count,
                      "a face has more corners than stated");
    }

    // The end of the open edge at a vertex, if the face takes it.
    i32 follow(i32 vertex, i32 target, i32 size, i32 far, i32 turn) {
        i32 option = latest(vertex, turn ? FROM : TO), left = size - front.size - back.size;
        if (option < 0) return -1;
        bool closes = find(option, turn ? FROM : TO, far);
        i32 beside = size == 3 ? min(vertices[option].degree / 3, 3) : min(left, 2);
        i32 context = (((turn * 2 + (size == 3)) * 4 + beside) * 2 + closes) * 16 + min(vertices[vertex].degree, 15);
        return follows(context, target == option) ? option : -1;
    }

    // A new vertex, one further along the open edges, or any at all.
    i32 code_named(i32 target, i32 near, i32 far, i32 left) {
        if (!fresh(near >= 0 ? min(left, 3) : 0, target >= 0)) {
            if (encoding) {
                source.originals.push(source.polygons.corners[wanted[front.size]]);
                source.numbers[source.originals.last()] = vertices.size;
            }
            vertices.push({});
            return limits::VERTICES(vertices.size) - 1;
        }
        i32 options[2 * SEARCH];
        Span<i32> nearby{options, near >= 0 ? 2 * SEARCH : 0};
        for (i32 place = 0; place < nearby.size; place += 2) {
            nearby[place] = near = latest(near, FROM) >= 0 ? latest(near, FROM) : near;
            nearby[place + 1] = far = latest(far, TO) >= 0 ? latest(far, TO) : far;
        }
        i32 rank = encoding ? nearby.find(target) : 0;
        if (!nearby.size || !fresh(4, rank >= 0)) return coder::below(vertices.size, target);
        return nearby[within(search_rank(rank), 0, nearby.size - 1, "a face uses a vertex that does not exist")];
    }

    void code_face(i32 corner) {
        if (encoding) wanted = source.take(corner);
        i32 size = code_size(wanted.size);
        while (front.size && front.size + back.size < size) {
            i32 vertex = follow(back.size ? back.last() : front[0], goal(size - 1 - back.size), size, front.last(), 0);
            if (vertex < 0) break;
            back.push(vertex);
        }
        while (i32 left = size - front.size - back.size) {
            i32 near = front.size ? front.last() : -1, far = back.size ? back.last() : front.size ? front[0] : -1;
            i32 vertex = front.size ? follow(near, goal(front.size), size, far, 1 + !!back.size) : -1;
            front.push(vertex < 0 ? code_named(goal(front.size), near, far, left) : vertex);
        }
        while (back.size) front.push(back.last()), back.size--;
        result.sizes.push(size);
        i32 a = front.last();
        for (i32 b : front) {
            require(vertices[b].last_face != result.sizes.size, "a face uses a vertex twice");
            vertices[b].last_face = result.sizes.size;
            if (!close(a, b)) open(b, FROM, a), open(a, TO, b);
            vertices[b].degree += size == 3 ? 2 : 3;
            result.corners.push(a = b);
        }
        front.clear();
    }

  public:
    // The result has its vertices numbered as they were met.
    Traversal(Polygons &into, Source &from, i32 corners) : result(into), source(from), corner_count(corners) {
        for (i32 focus = 0; result.corners.size < corner_count;) {
            if (focus == vertices.size) code_face(encoding ? source.first_unused() : -1);
            else if (latest(focus, FROM) >= 0) code_gate(focus, latest(focus, FROM), 0);
            else if (latest(focus, TO) >= 0) code_gate(latest(focus, TO), focus, 1);
            else focus++;
        }
        require(result.corners.size == corner_count, "the faces have more corners than stated");
        result.vertex_count = vertices.size;
        result.connect();
    }
};
