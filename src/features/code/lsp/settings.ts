// These settings configure language servers, and say whether bmo detects them by itself.
import * as v from "valibot";
import { nonEmptyText, textList, textTable } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";

/** `ts`, `.ts` and `*.TS` are all the same. */
const extension = v.pipe(
  nonEmptyText,
  v.transform((written) => written.replace(/^\*?\./, "").toLowerCase()),
  v.regex(/^[\w+#-]+$/, 'must be an extension, such as "ts"'),
);

export const LspSettings = v.object({
  command: v.optional(nonEmptyText),
  args: v.optional(v.array(v.string())),
  env: textTable,
  filetypes: v.optional(v.array(extension), []),
  root_markers: textList,
  disabled: v.optional(v.boolean(), false),
});
export type LspSettings = v.InferOutput<typeof LspSettings>;

export const serversSetting = defineSetting({ key: "lsp", schema: v.optional(v.record(v.string(), LspSettings), {}) });
export const autoLspSetting = defineSetting({ key: "options.auto_lsp", schema: v.optional(v.boolean(), true) });
export const injectTypesSetting = defineSetting({
  key: "options.pruning.type_inject_for_read",
  schema: v.optional(v.boolean(), false),
});
