// Splits text into words, in the same way for the index, for queries and for the embedding model.
/** Matches an identifier's parts, as in `parse`, `HTTP` and `Header`. Scripts without spaces count by the character. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|[\p{L}\p{M}]+|\p{N}+/gu;
const ASCII_WORD = /[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+/g;
/** Anything longer is data. */
const MAX_WORD_LENGTH = 40;

/** Splits code or prose into words in lower case. */
export function splitWords(text: string): string[] {
  const found = text.match(/[^\0-\x7f]/.test(text) ? WORD : ASCII_WORD) ?? [];
  return found.filter((word) => word.length <= MAX_WORD_LENGTH).map((word) => word.toLowerCase());
}

const STOP_WORDS = new Set(
  `a an and are as at be by do does for from has have how if in is it its of on or so that the this to was what when
  where whether which with`.split(/\s+/),
);

/** Gives a text's words without the stop words, unless there are no others. */
export function extractKeywords(text: string): string[] {
  const words = splitWords(text);
  const keywords = words.filter((word) => !STOP_WORDS.has(word));
  return keywords.length > 0 ? keywords : words;
}
