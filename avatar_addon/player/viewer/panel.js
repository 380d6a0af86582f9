// The rows of the side panel. Names come from the file, so they are only ever set as text.

/** @import { Mesh } from "three" */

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
 * One slider for all keys of one name.
 * @param {Mesh[]} meshes
 * @param {Map<string, string>} terms
 * @param {() => void} changed
 */
export function keySliders(meshes, terms, changed) {
  return [...keysByName(meshes)].map(([name, targets]) => {
    const first = targets[0];
    const [min, max] = first.range;
    const slider = element("input", { type: "range", min, max, step: "any" });
    slider.oninput = () => {
      for (const { influences, key } of targets) influences[key] = slider.valueAsNumber;
      changed();
    };
    const refresh = () => {
      slider.valueAsNumber = first.influences[first.key];
    };
    refresh();
    const term = element("small", {}, terms.get(name) ?? "");
    const caption = element("span", {}, name, " ", term);
    return { row: element("label", {}, caption, slider), refresh };
  });
}

/** @param {Mesh[]} meshes */
function keysByName(meshes) {
  /** @type {Map<string, {influences: number[], key: number, range: number[]}[]>} */
  const byName = new Map();
  for (const mesh of meshes) {
    const { targetNames = [], targetRanges } = mesh.userData;
    const influences = mesh.morphTargetInfluences ?? [];
    for (const [key, name] of targetNames.entries()) {
      const targets = byName.get(name) ?? [];
      targets.push({ influences, key, range: targetRanges[key] });
      byName.set(name, targets);
    }
  }
  return byName;
}

/** @param {Map<string, number>} weights by the expression's name */
export function expressionSliders(weights) {
  return [...weights.keys()].map((name) => {
    const slider = element("input", { type: "range", min: 0, max: 1, step: "any" });
    slider.oninput = () => weights.set(name, slider.valueAsNumber);
    const refresh = () => {
      slider.valueAsNumber = weights.get(name) ?? 0;
    };
    refresh();
    return { row: element("label", {}, element("span", {}, name), slider), refresh };
  });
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
