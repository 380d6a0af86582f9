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
const LAST_CODE_POINT = 0x10ffff;
/** The format keeps every number of a scene graph below this in size. */
export const NUMBER_BOUND = 1e15;

/**
 * The root element. Text, comments and processing instructions are passed over.
 * @param {string} text
 */
export function parseXml(text) {
  /** @type {XmlElement} */
  const document = { tag: "", attributes: new Map(), children: [] };
  const open = [document];
  const tokens = new RegExp(TOKEN, "y");
  while (tokens.lastIndex < text.length) {
    const match = tokens.exec(text);
    demand(match?.groups, ILL_FORMED);
    const { closed, tag, list, empty } = match.groups;
    if (closed) {
      const innermost = open.pop();
      demand(innermost?.tag === closed, ILL_FORMED);
    } else if (tag) {
      const element = { tag, attributes: parseAttributes(list), children: [] };
      open[open.length - 1].children.push(element);
      if (!empty) open.push(element);
    }
  }
  demand(open.length === 1 && document.children.length === 1, ILL_FORMED);
  return document.children[0];
}

/** @param {string} list what follows the tag's name */
function parseAttributes(list) {
  /** @type {Map<string, string>} */
  const attributes = new Map();
  for (const [, name, quoted] of list.matchAll(new RegExp(ATTRIBUTE, "g"))) {
    demand(!attributes.has(name), ILL_FORMED);
    const unquoted = quoted.slice(1, -1);
    const oneLine = unquoted.replace(/\r\n|[\t\n\r]/g, " ");
    attributes.set(name, oneLine.replace(/&(?:(#?\w+);)?/g, resolveReference));
  }
  return attributes;
}

/** @param {string} _whole @param {string} [name] such as "amp", "#38" or "#x26"; none for a bare ampersand */
function resolveReference(_whole, name = "") {
  // The leading zero turns "x26" into JavaScript's "0x26", and does a decimal number no harm.
  const code = name.startsWith("#") ? Number(`0${name.slice(1)}`) : 0;
  const letter = code > 0 && code <= LAST_CODE_POINT ? String.fromCodePoint(code) : ENTITIES.get(name);
  demand(letter, ILL_FORMED);
  return letter;
}

/** An attribute's list of numbers, which is empty if it is absent. @param {XmlElement} element @param {string} name */
export function numbers(element, name) {
  const words = element.attributes.get(name)?.match(/\S+/g) ?? [];
  const areNumbers = words.every((word) => NUMBER.test(word) && Math.abs(Number(word)) < NUMBER_BOUND);
  demand(areNumbers, `the scene graph's ${name} is not a number`);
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
