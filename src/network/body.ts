/** A response's bytes, up to a limit. The rest is never downloaded. */
export async function readResponseBody(
  response: Response,
  maxBytes: number,
): Promise<{ bytes: Buffer; isWhole: boolean }> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of response.body ?? []) {
    pieces.push(piece);
    size += piece.length;
    if (size > maxBytes) return { bytes: Buffer.concat(pieces, maxBytes), isWhole: false };
  }
  return { bytes: Buffer.concat(pieces), isWhole: true };
}
