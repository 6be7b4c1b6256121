export function hashOf(content: string | Uint8Array): string {
  return Bun.CryptoHasher.hash("sha256", content, "hex");
}

/** A random name such as `ses_3f9a01c2b7de`. */
export function newId(prefix: string): string {
  return `${prefix}_${crypto.getRandomValues(new Uint8Array(6)).toHex()}`;
}
