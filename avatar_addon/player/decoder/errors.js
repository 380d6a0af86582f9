/** A file cannot be read. The message is a sentence for the user. */
export class AvaportError extends Error {
  name = "AvaportError";
}

/** Stored data contradicts the format. The message is a clause; the file's reader makes the sentence. */
export class Damage extends Error {}

/** Its message is the format version that a file states. */
export class NewerFile extends Error {}

/**
 * Refuses stored data unless `condition` holds.
 * @param {unknown} condition
 * @param {string} fault
 * @returns {asserts condition}
 */
export function demand(condition, fault) {
  if (!condition) throw new Damage(fault);
}

/**
 * What to tell the user of the file called `name`.
 * @param {unknown} error
 * @param {string} name
 */
export function explained(error, name) {
  if (error instanceof Damage) {
    return new AvaportError(`"${name}" cannot be read, because ${error.message}; copy or export it again.`);
  }
  if (error instanceof NewerFile) {
    return new AvaportError(`"${name}" has format version ${error.message}, and needs a newer Avaport; update it.`);
  }
  return error;
}
