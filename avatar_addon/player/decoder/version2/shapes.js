// Readers that hold parsed JSON to a shape. Each gives the value back, or throws.

import { snakeCase } from "../text.js";
import { NUMBER_BOUND } from "../xml.js";

/** @template T @typedef {(value: any) => T} Shape */

/** @param {unknown} condition @returns {asserts condition} */
function demandShape(condition) {
  if (!condition) throw new TypeError("The value has another shape");
}

/**
 * The shape, with a further condition on what it reads.
 * @template T
 * @param {Shape<T>} shape
 * @param {(value: T) => boolean} holds
 * @returns {Shape<T>}
 */
export const where = (shape, holds) => (value) => {
  const read = shape(value);
  demandShape(holds(read));
  return read;
};

/** @type {Shape<any>} */
const anything = (value) => value;
/** @type {Shape<string>} */
export const text = where(anything, (value) => typeof value === "string");
/** @type {Shape<boolean>} */
export const flag = where(anything, (value) => typeof value === "boolean");
/** @type {Shape<number>} */
export const number = where(anything, (value) => typeof value === "number" && Math.abs(value) < NUMBER_BOUND);
const object = where(anything, (value) => typeof value === "object" && value !== null && !Array.isArray(value));
const array = where(anything, Array.isArray);

/** @template {string | number} const T @param {T[]} choices @returns {Shape<T>} */
export const oneOf = (...choices) => where(anything, (value) => choices.includes(value));

/** @template T @param {Shape<T>} shape @param {unknown} absent @returns {Shape<T>} */
export const withDefault = (shape, absent) => (value) => shape(value === undefined ? absent : value);

/** @template T @param {Shape<T>} shape @returns {Shape<T | null>} */
export const orNull = (shape) => (value) => (value === undefined || value === null ? null : shape(value));

/** @template T @param {Shape<T>} shape @returns {Shape<T[]>} */
export const list = (shape) => (value) => array(value).map(shape);

/** @template T @param {Shape<T>} shape @param {number} length */
export const tuple = (shape, length) => where(list(shape), (values) => values.length === length);

/** It may be absent. @template T @param {Shape<T>} shape @returns {Shape<Record<string, T>>} */
export const byName = (shape) => (value) => {
  const stated = value === undefined ? {} : object(value);
  const entries = Object.entries(stated).map(([name, each]) => [name, shape(each)]);
  return Object.fromEntries(entries);
};

/**
 * Other fields are left out. `overrideBlink` reads `override_blink`.
 * @template {Record<string, Shape<unknown>>} T
 * @param {T} fields
 * @returns {Shape<{[Name in keyof T]: ReturnType<T[Name]>}>}
 */
export const record = (fields) => (value) => {
  const stated = object(value);
  const entries = Object.entries(fields).map(([key, shape]) => [key, shape(stated[snakeCase(key)])]);
  return Object.fromEntries(entries);
};
