import { getErrorMessage, Problem } from "../core/errors.ts";
import type { Image } from "../core/message.ts";

/** Within what every provider accepts. One image that a provider rejects would spoil the whole session. */
const MAX_SIDE = 2000;
const MAX_BYTES = 3 * 1024 * 1024;
const MAX_PIXELS = 100_000_000;

export function isImageName(path: string): boolean {
  return /\.(png|jpe?g|gif|webp|bmp)$/i.test(path);
}

/** Decodes the image, which proves it whole, and scales it to fit. */
export async function prepareImage(bytes: Uint8Array, name: string): Promise<Image> {
  try {
    const image = new Bun.Image(bytes, { maxPixels: MAX_PIXELS });
    const { format } = await image.metadata();
    image.resize(MAX_SIDE, MAX_SIDE, { fit: "inside", withoutEnlargement: true });
    const png = format === "jpeg" ? undefined : await image.png().bytes();
    if (png && png.length <= MAX_BYTES) return { type: "image", mediaType: "image/png", base64: png.toBase64() };
    const jpeg = await image.jpeg({ quality: 80 }).bytes();
    return { type: "image", mediaType: "image/jpeg", base64: jpeg.toBase64() };
  } catch (error) {
    throw new Problem(
      `${name} cannot be read as an image (${getErrorMessage(error)}). Check it with the file command.`,
    );
  }
}
