import * as v from "valibot";
import { CHARSET_ADVICE, isCharset } from "../../../core/charset.ts";

export const filePath = v.pipe(v.string(), v.nonEmpty("must not be empty"));

/** Some models fill every optional argument, so an empty one names nothing. */
export const encodingName = v.optional(
  v.pipe(
    v.string(),
    v.check((name) => name === "" || isCharset(name), CHARSET_ADVICE),
  ),
);

export const fileContent = v.pipe(
  v.string(),
  v.check((text) => text.isWellFormed(), "holds half of a surrogate pair"),
);
