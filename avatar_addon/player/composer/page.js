// What the service's pages share.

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

/** Throws the service's refusal. @param {string} path @param {RequestInit} [options] */
export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The service cannot be reached; check the connection.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error, { cause: response.status });
  return answer;
}

/** @param {string} id */
export const iconOf = (id) => element("img", { src: `/items/${id}/icon.webp`, alt: "", loading: "lazy" });

/** @param {number} seconds */
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
