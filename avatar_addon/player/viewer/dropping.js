// What to do with each of the files that are given together.

/** Of the other files that Avaport reads. */
const CONVERTIBLE = /\.(glb|gltf|vrma?|fbx|blend|dae|x3dv?z?|wr[lz]|bvh|c3d)$/i;

/** Each is an avatar to try, a sidecar, or has a sentence among the refusals. @param {File[]} files */
export function sortFiles(files) {
  const named = (/** @type {RegExp} */ ending) => files.filter((file) => ending.test(file.name));
  const mp4Files = named(/\.mp4$/i);
  const xmlFiles = named(/\.xml$/i);
  const convertible = named(CONVERTIBLE);
  const unknown = files.filter((file) => ![mp4Files, xmlFiles, convertible].some((known) => known.includes(file)));
  const refusals = convertible.map(({ name }) => {
    const command = `avaport convert "${name}" -o "${name.replace(CONVERTIBLE, ".mp4")}"`;
    return `"${name}" must be converted first: run ${command}, and drop the result here.`;
  });
  // A lone file may be an avatar that has lost its ending, so the loader is the one to say what it is.
  if (!mp4Files.length && unknown.length === 1) return { avatarFiles: unknown, xmlFiles, refusals };
  if (unknown.length) {
    const names = unknown.map(({ name }) => `"${name}"`).join(", ");
    refusals.push(`Left out: ${names}. The viewer takes .mp4 avatars and their .mpegv.xml.`);
  }
  return { avatarFiles: mp4Files, xmlFiles, refusals };
}
