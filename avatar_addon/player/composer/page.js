// What the service's pages share. Paths start at the service's own root, which may lie under a proxy's prefix.

/** A request is given up after this. A file takes as long as it needs to upload. */
const PATIENCE_SECONDS = 40;
/** From when a wait is explained, and the pauses between tries. The last pause is repeated. */
const SLOW_SECONDS = 4;
const RETRY_SECONDS = [1, 2, 4, 8];
const FIRST_SERVER_ERROR = 500;

/** A failure that may pass by itself. The request may have been done all the same. */
export class ConnectionError extends Error {}

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * Text among the children stays text.
 * @param {string} tag @param {object} properties @param {...(Node | string)} children @returns {any}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {unknown} news */
export function tell(news) {
  byId("status").textContent = news instanceof Error ? news.message : news;
}

/**
 * The whole answer. Throws a `ConnectionError`, or the service's refusal with its status as the cause.
 * @param {string} path @param {RequestInit} [options]
 */
export async function download(path, options) {
  const signal = options?.body instanceof Blob ? null : AbortSignal.timeout(1000 * PATIENCE_SECONDS);
  let response;
  let content;
  try {
    response = await fetch(path, { signal, ...options });
    content = await response.blob();
  } catch {
    throw new ConnectionError(
      signal?.aborted ? "The service did not answer in time." : "The service cannot be reached; check the connection.",
    );
  }
  if (response.ok) return content;
  const cause = response.status;
  const refusal = (await parsed(content))?.error;
  if (typeof refusal === "string") throw new Error(refusal, { cause });
  // So the answer is a proxy's.
  if (cause >= FIRST_SERVER_ERROR) throw new ConnectionError(`The service is not answering (${cause}).`, { cause });
  throw new Error(`The request was refused on its way to the service (${cause}).`, { cause });
}

/** The answer's JSON. It throws as `download` does. @param {string} path @param {RequestInit} [options] */
export async function ask(path, options) {
  const answer = await parsed(await download(path, options));
  if (!answer) throw new ConnectionError("Something other than the service answered; check the connection.");
  return answer;
}

/** @param {string} path @param {object} values @param {Record<string, string>} [headers] */
export function post(path, values, headers) {
  const body = JSON.stringify(values);
  return ask(path, { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body });
}

/** Nothing if it is no JSON. @param {Blob} content */
async function parsed(content) {
  try {
    return JSON.parse(await content.text());
  } catch {
    return undefined;
  }
}

/**
 * Tries again while the connection fails, and says so meanwhile.
 * @template T
 * @param {() => Promise<T>} attempt must be harmless to repeat
 * @param {(tries: number) => boolean} [goesOn] asked before each further try; otherwise the failure is thrown
 */
export async function persistently(attempt, goesOn = () => true) {
  let said = "";
  const say = (/** @type {string} */ news) => tell((said = news));
  const slow = setTimeout(() => said || say("This is taking a while. Still waiting…"), 1000 * SLOW_SECONDS);
  try {
    for (let tries = 1; ; tries += 1) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof ConnectionError) || !goesOn(tries)) throw error;
        say(`${error.message} Trying again…`);
        await pause(RETRY_SECONDS[Math.min(tries, RETRY_SECONDS.length) - 1]);
        if (!goesOn(tries)) throw error;
      }
    }
  } finally {
    clearTimeout(slow);
    if (byId("status").textContent === said) tell("");
  }
}

/** @param {string} id */
export const iconOf = (id) => element("img", { src: `items/${id}/icon.webp`, alt: "", loading: "lazy" });

/** @param {number} seconds */
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** In seconds. */
export const now = () => performance.now() / 1000;
