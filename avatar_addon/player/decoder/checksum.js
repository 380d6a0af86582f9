// CRC-32, a byte at a time from a table of the 256 remainders.

/** zlib's generator polynomial, with its lowest power in the highest bit. */
const POLYNOMIAL = 0xedb88320;
const REMAINDERS = Int32Array.from({ length: 256 }, (_, byte) => remainderOf(byte));

/** @param {number} byte */
function remainderOf(byte) {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) {
    const shifted = remainder >>> 1;
    remainder = remainder & 1 ? POLYNOMIAL ^ shifted : shifted;
  }
  return remainder;
}

/**
 * zlib's CRC-32, continued from `start`.
 * @param {Uint8Array} bytes
 */
export function crc32(bytes, start = 0) {
  let value = ~start;
  for (let place = 0; place < bytes.length; place++) {
    value = REMAINDERS[(value ^ bytes[place]) & 0xff] ^ (value >>> 8);
  }
  return ~value >>> 0;
}
