// What an image file says of itself, so that no browser is handed a larger one than the scene graph states.

/** @typedef {{width: number, height: number}} Size In pixels. */

/** The markers of a JPEG's frame header: baseline, extended and progressive. */
const FIRST_FRAME_MARKER = 0xc0;
const LAST_FRAME_MARKER = 0xc2;
/** A JPEG may have any number of these before a marker. */
const FILL_BYTE = 0xff;
/** Lossy and lossless WebP state a side in so many bits. */
const WEBP_SIDE_BITS = 14;
const WEBP_SIDE_MASK = 2 ** WEBP_SIDE_BITS - 1;

/**
 * The MIME type and size of a PNG, JPEG, WebP or AVIF file; nothing for others, or for one that is cut short.
 * @param {Uint8Array} bytes
 * @returns {(Size & {mime: string}) | undefined}
 */
export function describePicture(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  try {
    if (hasText(bytes, 0, "\x89PNG\r\n\x1a\n")) return { mime: "image/png", ...pngSize(view) };
    if (hasText(bytes, 0, "\xff\xd8")) return { mime: "image/jpeg", ...jpegSize(view) };
    if (hasText(bytes, 4, "ftypavif")) {
      const size = avifSize(bytes, view);
      return size && { mime: "image/avif", ...size };
    }
    if (hasText(bytes, 0, "RIFF") && hasText(bytes, 8, "WEBP")) return { mime: "image/webp", ...webpSize(bytes, view) };
    return undefined;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** @param {Uint8Array} bytes @param {number} start @param {string} text */
function hasText(bytes, start, text) {
  return [...text].every((letter, place) => bytes[start + place] === letter.charCodeAt(0));
}

/** From the IHDR chunk, which comes first. @param {DataView} view @returns {Size} */
function pngSize(view) {
  return { width: view.getUint32(16), height: view.getUint32(20) };
}

/**
 * From the frame header. Each segment before it is 0xff, a marker, and a length that counts its own two bytes.
 * @param {DataView} view
 * @returns {Size}
 */
function jpegSize(view) {
  let segment = 2;
  while (true) {
    const marker = view.getUint8(segment + 1);
    if (marker >= FIRST_FRAME_MARKER && marker <= LAST_FRAME_MARKER) break;
    if (marker === FILL_BYTE) segment += 1;
    else segment += 2 + view.getUint16(segment + 2);
  }
  return { width: view.getUint16(segment + 7), height: view.getUint16(segment + 5) };
}

/**
 * From the first `ispe` box, where the sides follow the type, the version and the flags.
 * @param {Uint8Array} bytes
 * @param {DataView} view
 * @returns {Size | undefined}
 */
function avifSize(bytes, view) {
  const firstLetter = "i".charCodeAt(0);
  const type = bytes.findIndex((byte, start) => byte === firstLetter && hasText(bytes, start, "ispe"));
  if (type < 0) return undefined;
  return { width: view.getUint32(type + 8), height: view.getUint32(type + 12) };
}

/**
 * From the first chunk, which is extended (VP8X), lossless (VP8L) or lossy. The first two state each side less one.
 * @param {Uint8Array} bytes
 * @param {DataView} view
 * @returns {Size}
 */
function webpSize(bytes, view) {
  if (hasText(bytes, 12, "VP8X")) {
    const uint24 = (/** @type {number} */ at) => view.getUint16(at, true) + (view.getUint8(at + 2) << 16);
    return { width: uint24(24) + 1, height: uint24(27) + 1 };
  }
  if (hasText(bytes, 12, "VP8L")) {
    const sides = view.getUint32(21, true);
    return { width: (sides & WEBP_SIDE_MASK) + 1, height: ((sides >> WEBP_SIDE_BITS) & WEBP_SIDE_MASK) + 1 };
  }
  return { width: view.getUint16(26, true) & WEBP_SIDE_MASK, height: view.getUint16(28, true) & WEBP_SIDE_MASK };
}
