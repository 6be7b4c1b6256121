// These settings choose the embedding model, and limit the size of the index.
import * as v from "valibot";
import { count, nonEmptyText } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";

export const DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2";

const HUB_NAME = /^\w[\w.-]*\/\w[\w.-]*$/;
const FOLDER = /^([~.]|[a-z]:[\\/]|[\\/])/i;

export function isHubName(model: string): boolean {
  return HUB_NAME.test(model);
}

const model = v.pipe(
  nonEmptyText,
  v.check(
    (name) => isHubName(name) || FOLDER.test(name),
    "must be a hub name such as owner/model, or a folder that begins with /, ./ or ~/",
  ),
);

const EmbeddingSettings = v.object({
  enabled: v.optional(v.boolean(), true),
  model: v.optional(model, DEFAULT_EMBEDDING_MODEL),
  max_chunks: v.optional(count, 120_000),
});

export const embeddingSetting = defineSetting({ key: "options.embedding", schema: v.optional(EmbeddingSettings, {}) });
