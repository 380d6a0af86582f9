import { createInterface } from "node:readline";

/** Answers each line of JSON arguments on standard input with a line of JSON. */
export async function answer(handle, replacer) {
  for await (const line of createInterface({ input: process.stdin })) {
    const result = await handle(...JSON.parse(line)).then(
      (value) => ({ value }),
      (error) => ({ thrown: error.stack }),
    );
    console.log(JSON.stringify(result, replacer));
  }
}
