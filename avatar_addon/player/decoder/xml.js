// Elements and attributes, which is all that a scene graph has. Workers and Node have no DOMParser.

import { demand } from "./errors.js";

/** @typedef {{tag: string, attributes: Map<string, string>, children: XmlElement[]}} XmlElement */

const ILL_FORMED = "it is not well-formed XML";
const NAME = String.raw`[^\s<>/="'&!?]+`;
const ATTRIBUTE = String.raw`\s+(${NAME})\s*=\s*("[^"<]*"|'[^'<]*')`;
const IGNORED = String.raw`[^<]+|<!--[^]*?-->|<\?[^]*?\?>|<!\[CDATA\[[^]*?\]\]>`;
const OPENING = String.raw`<(?<tag>${NAME})(?<list>(?:${ATTRIBUTE})*)\s*(?<empty>/?)>`;
const TOKEN = String.raw`${IGNORED}|</(?<closed>${NAME})\s*>|${OPENING}`;
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const ENTITIES = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" }));

/** @param {string} text */
export function parseXml(text) {
  /** @type {XmlElement[]} */
  const open = [{ tag: "", attributes: new Map(), children: [] }];
  for (const tokens = new RegExp(TOKEN, "y"); tokens.lastIndex < text.length;) {
    const match = tokens.exec(text);
    demand(match?.groups, ILL_FORMED);
    const { closed, tag, list, empty } = match.groups;
    if (closed) demand(open.pop()?.tag === closed, ILL_FORMED);
    if (!tag) continue;
    const element = { tag, attributes: new Map(), children: [] };
    for (const [, name, quoted] of list.matchAll(new RegExp(ATTRIBUTE, "g"))) {
      demand(!element.attributes.has(name), ILL_FORMED);
      element.attributes.set(
        name,
        quoted
          .slice(1, -1)
          .replace(/\r\n|[\t\n\r]/g, " ")
          .replace(/&(?:(#?\w+);)?/g, resolve),
      );
    }
    open[open.length - 1].children.push(element);
    if (!empty) open.push(element);
  }
  demand(open.length === 1 && open[0].children.length === 1, ILL_FORMED);
  return open[0].children[0];
}

/** @param {string} _whole @param {string} [name] */
function resolve(_whole, name = "") {
  const code = name.startsWith("#") ? Number(`0${name.slice(1)}`) : 0;
  const letter = code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : ENTITIES.get(name);
  demand(letter, ILL_FORMED);
  return letter;
}

/** @param {XmlElement} element @param {string} name */
export function numbers(element, name) {
  const words = element.attributes.get(name)?.match(/\S+/g) ?? [];
  demand(
    words.every((word) => NUMBER.test(word) && Math.abs(+word) < 1e15),
    `the scene graph's ${name} is not a number`,
  );
  return words.map(Number);
}

/**
 * XML cannot hold every character, so names spell some as _xHHHH_.
 * @param {string} text
 */
export function unescapeName(text) {
  return text.replace(/_x([0-9A-F]{4})_/g, (_, code) =>
    code === "0000" ? "" : String.fromCharCode(parseInt(code, 16)),
  );
}
