// The rows of the side panel. Names come from the file, so they are only ever set as text.

/** @import { Mesh } from "three" */
/** @import { Alive } from "../alive/index.js" */

/** Of a slider's value. */
const DECIMALS = 2;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * A list's section shows only while it has rows.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} rows
 */
export function fill(list, rows) {
  list.replaceChildren(...rows);
  list.closest("details")?.toggleAttribute("hidden", !rows.length);
}

/**
 * @param {string} group
 * @param {string} name
 * @param {string} term
 * @param {boolean} checked
 * @param {() => void} choose
 */
export function choiceRow(group, name, term, checked, choose) {
  const radio = element("input", { type: "radio", name: group, checked, onchange: choose });
  return element("label", {}, radio, element("span", {}, name), element("small", {}, term));
}

/**
 * One slider for all keys of one name. It has the key's own value; what expressions add is shown beside that.
 * @param {Mesh[]} meshes
 * @param {Map<string, string>} terms
 * @param {Alive | undefined} alive
 * @param {() => void} changed
 */
export function keySliders(meshes, terms, alive, changed) {
  return [...keysByName(meshes)].map(([name, targets]) => {
    const first = targets[0];
    const read = () => {
      const added = alive?.addedTo(first.mesh, first.key) ?? 0;
      return { own: first.influences[first.key] - added, added };
    };
    const write = (/** @type {number} */ value) => {
      for (const { mesh, influences, key } of targets) {
        if (alive) alive.setKey(mesh, key, value);
        else influences[key] = value;
      }
      changed();
    };
    const caption = element("span", {}, name, " ", element("small", {}, terms.get(name) ?? ""));
    return sliderRow(caption, first.range, read, write);
  });
}

/** @param {Mesh[]} meshes */
function keysByName(meshes) {
  /** @type {Map<string, {mesh: Mesh, influences: number[], key: number, range: number[]}[]>} */
  const byName = new Map();
  for (const mesh of meshes) {
    const { targetNames = [], targetRanges } = mesh.userData;
    const influences = mesh.morphTargetInfluences ?? [];
    for (const [key, name] of targetNames.entries()) {
      const targets = byName.get(name) ?? [];
      targets.push({ mesh, influences, key, range: targetRanges[key] });
      byName.set(name, targets);
    }
  }
  return byName;
}

/** @param {Map<string, number>} weights by the expression's name */
export function expressionSliders(weights) {
  return [...weights.keys()].map((name) => {
    const read = () => ({ own: weights.get(name) ?? 0, added: 0 });
    return sliderRow(element("span", {}, name), [0, 1], read, (value) => weights.set(name, value));
  });
}

/**
 * @param {HTMLElement} caption
 * @param {number[]} range
 * @param {() => {own: number, added: number}} read
 * @param {(value: number) => unknown} write
 */
function sliderRow(caption, [min, max], read, write) {
  const slider = element("input", { type: "range", min, max, step: "any" });
  const readout = element("output", { ariaHidden: "true" }); // the slider tells it, and not on every frame
  const refresh = () => {
    const { own, added } = read();
    const text = own.toFixed(DECIMALS) + (added ? ` ${added > 0 ? "+" : ""}${added.toFixed(DECIMALS)}` : "");
    slider.valueAsNumber = own;
    if (readout.value === text) return;
    readout.value = text;
    slider.ariaValueText = text;
  };
  slider.oninput = () => {
    write(slider.valueAsNumber);
    refresh();
  };
  refresh();
  return { row: element("label", {}, caption, slider, readout), refresh };
}

/** @param {string[][]} terms each with its value */
export function termRows(terms) {
  return terms.map(([term, value]) => element("li", {}, element("span", {}, `${term}: `), value));
}

/** @param {Record<string, number>} bytes */
export function byteRows(bytes) {
  const total = Object.values(bytes).reduce((sum, size) => sum + size, 0);
  return Object.entries({ ...bytes, total }).map(([part, size]) => {
    const words = part[0].toUpperCase() + part.slice(1).replace("_", " ");
    const bar = element("progress", { max: total, value: size, ariaHidden: "true" });
    return element("div", {}, element("span", {}, words), bar, element("span", {}, size.toLocaleString("en")));
  });
}
