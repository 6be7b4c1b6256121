// The small schemas that settings and operations' inputs are built from.
import * as v from "valibot";

export const nonEmptyText = v.pipe(v.string(), v.trim(), v.nonEmpty("must not be empty"));

export const nonBlankText = v.pipe(v.string(), v.regex(/\S/, "must not be blank"));
export const textList = v.optional(v.array(nonEmptyText), []);

export const textTable = v.optional(v.record(v.string(), v.string()), {});

export const count = v.pipe(v.number(), v.integer("must be a whole number"), v.minValue(1, "must be at least 1"));

export const seconds = v.pipe(
  v.number(),
  v.gtValue(0, "must be more than 0 seconds"),
  v.maxValue(86_400, "must be at most 86400 seconds"),
);

export const url = v.pipe(
  v.string(),
  v.trim(),
  v.check((value) => /^https?:\/\//i.test(value) && URL.canParse(value), "must be an http:// or https:// URL"),
);

/** Takes one of a few words, in any letter case. */
export function oneOf<const Word extends string>(words: readonly Word[]): v.GenericSchema<string, Word> {
  return v.pipe(v.string(), v.trim(), v.toLowerCase(), v.picklist(words, `must be one of ${words.join(", ")}`));
}

/** Declares an operation's input that is a switch, such as `--all`. */
export function flag(description: string): v.GenericSchema<boolean | undefined> {
  return v.optional(v.pipe(v.boolean(), v.description(description)));
}
