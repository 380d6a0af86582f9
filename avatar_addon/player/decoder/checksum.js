const TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

/**
 * zlib's CRC-32, continued from `start`.
 * @param {Uint8Array} bytes
 */
export function crc32(bytes, start = 0) {
  let value = ~start;
  for (let place = 0; place < bytes.length; place++) value = TABLE[(value ^ bytes[place]) & 255] ^ (value >>> 8);
  return ~value >>> 0;
}
