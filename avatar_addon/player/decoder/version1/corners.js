// The corners stream: UV maps, colour layers and normals.

import { clip, setDirection, squared } from "../arithmetic.js";
import { readColours } from "./colours.js";
import { series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { readNormals } from "./normals.js";
import { readUvs } from "./uvs.js";
import { readWedges } from "./wedges.js";

/** @import { Polygons } from "./polygons.js" */
/** @import { Grid, MeshOutline } from "./sceneGraph.js" */
/** @import { Wedges } from "./wedges.js" */
/** @typedef {{values: Float64Array, indices: Int32Array}} Layer Corner `c` has the vector number `indices[c]`. */

const LINEAR = Float64Array.from({ length: 256 }, (_, byte) =>
  byte / 255 <= 0.04045 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
);

/**
 * @param {import("./entropy.js").RangeDecoder} coder
 * @param {import("./connectivity.js").Topology} topology
 * @param {Int32Array} positions
 * @param {Grid} grid
 * @param {MeshOutline[]} meshes
 */
export function readCorners(coder, topology, positions, grid, meshes) {
  const { polygons, faceMeshes } = topology;
  const facings = facingsOf(polygons, positions);
  const hints = creases(polygons, facings);
  const modes = series(coder);
  const constants = signedSeries(coder, 256);

  /**
   * Each layer's integers end in a zero vector, for the corners that it does not cover.
   * @param {number[]} counts of layers on each mesh
   * @param {number} total
   * @param {number} width
   * @param {(wedges: Wedges, layer: number) => Int32Array} read
   */
  function readLayers(counts, total, width, read) {
    /** @type {{numbers: Int32Array | Float64Array, indices: Int32Array}[]} */
    const layers = [];
    for (let layer = 0; layer < total; layer++) {
      const mode = modes();
      const covered = faceMeshes.map((mesh) => +(counts[mesh] > layer));
      demand(mode < 2 + layer, "a layer repeats one that does not exist");
      if (mode === 0) {
        const wedges = readWedges(coder, topology, covered, hints);
        layers.push({ numbers: read(wedges, layer), indices: wedges.indices });
      } else if (mode === 1) {
        const numbers = new Float64Array(width).map(() => constants());
        layers.push({ numbers, indices: new Int32Array(polygons.vertex.length) });
      } else {
        layers.push(layers[mode - 2]);
      }
    }
    return layers;
  }

  const uvCounts = meshes.map((mesh) => mesh.uvMaps.length);
  const colourCounts = meshes.map((mesh) => mesh.colours.length);
  demand(grid.uvOnes.length === Math.max(...uvCounts), "its UV maps are miscounted");
  const uvs = readLayers(uvCounts, grid.uvOnes.length, 2, (wedges, n) =>
    readUvs(coder, wedges, positions, grid.uvOnes[n]),
  );
  const mostColours = faceMeshes.reduce((most, mesh) => Math.max(most, colourCounts[mesh]), 0);
  const colours = readLayers(colourCounts, mostColours, 4, (wedges) => readColours(coder, wedges));
  const wedges = readWedges(coder, topology, new Int32Array(faceMeshes.length).fill(1), hints);
  const normals = readNormals(coder, wedges, positions, facings, grid.mirrorAxis);
  return {
    uvMaps: uvs.map(({ numbers, indices }, n) => ({
      values: new Float64Array(numbers).map((x) => x / grid.uvOnes[n]),
      indices,
    })),
    colours: colours.map(({ numbers, indices }) => ({ values: new Float64Array(numbers).map(toLinear), indices })),
    normals: { values: unitVectors(normals), indices: wedges.indices },
  };
}

/** @param {number} byte @param {number} place in a list of RGBA colours */
function toLinear(byte, place) {
  return place % 4 === 3 ? clip(byte, 0, 255) / 255 : LINEAR[clip(byte, 0, 255)];
}

/** @param {Int32Array} vectors */
function unitVectors(vectors) {
  const units = new Float64Array(vectors.length);
  for (let at = 0; at < vectors.length; at += 3) {
    const length = Math.sqrt(squared(vectors[at], vectors[at + 1], vectors[at + 2])) || 1;
    for (let axis = 0; axis < 3; axis++) units[at + axis] = vectors[at + axis] / length;
  }
  return units;
}

/** @param {Polygons} polygons @param {Int32Array} positions */
function facingsOf({ sizes, starts, vertex }, positions) {
  const facings = new Int32Array(3 * sizes.length);
  for (let face = 0; face < sizes.length; face++) {
    const hub = 3 * vertex[starts[face]];
    let x = 0;
    let y = 0;
    let z = 0;
    let ax = 0;
    let ay = 0;
    let az = 0;
    for (let corner = starts[face] + 1; corner < starts[face + 1]; corner++) {
      const at = 3 * vertex[corner];
      const bx = clip(positions[at] - positions[hub], -32768, 32768);
      const by = clip(positions[at + 1] - positions[hub + 1], -32768, 32768);
      const bz = clip(positions[at + 2] - positions[hub + 2], -32768, 32768);
      x += ay * bz - az * by;
      y += az * bx - ax * bz;
      z += ax * by - ay * bx;
      ax = bx;
      ay = by;
      az = bz;
    }
    setDirection(facings, face, x, y, z);
  }
  return facings;
}

/**
 * How sharply the surface bends at each half-edge, from 0 to 3.
 * @param {Polygons} polygons
 * @param {Int32Array} facings
 */
function creases({ opposite, face }, facings) {
  const hints = new Uint8Array(opposite.length);
  for (let corner = 0; corner < opposite.length; corner++) {
    if (opposite[corner] < corner) continue;
    const a = 3 * face[corner];
    const b = 3 * face[opposite[corner]];
    const cosine = (facings[a] * facings[b] + facings[a + 1] * facings[b + 1] + facings[a + 2] * facings[b + 2]) >> 12;
    hints[corner] = hints[opposite[corner]] = +(cosine < 4050) + +(cosine < 3400) + +(cosine < 1400);
  }
  return hints;
}
