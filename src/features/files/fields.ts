import * as v from "valibot";

export const filePath = v.pipe(v.string(), v.nonEmpty("must not be empty"));

export const fileContent = v.pipe(
  v.string(),
  v.check((text) => text.isWellFormed(), "holds half of a surrogate pair"),
);
