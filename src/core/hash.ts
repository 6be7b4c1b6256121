// Hashes and random ids.

export function sha256(content: string | Uint8Array): string {
  return Bun.CryptoHasher.hash("sha256", content, "hex");
}

/** Makes a random name such as `ses_3f9a01c2b7de`. */
export function newId(prefix: string): string {
  return `${prefix}_${crypto.getRandomValues(new Uint8Array(6)).toHex()}`;
}

export function isSessionId(name: string): boolean {
  return /^ses_[0-9a-f]{12}$/.test(name);
}
