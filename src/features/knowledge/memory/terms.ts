// Splits text in any script into the terms that facts are indexed and searched by.
/** These scripts have no spaces between words, or attach particles to them. */
const UNSPACED = ["Han", "Katakana", "Hiragana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"];
const UNSPACED_RUN = new RegExp(UNSPACED.map((script) => `\\p{sc=${script}}[\\p{sc=${script}}ー]*`).join("|"), "gu");
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const CASE_BOUNDARY = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** Matches a lone letter or digit, or Japanese grammar. */
const TRIVIAL = /^(\P{sc=Han}|\p{sc=Hiragana}+)$/u;

const STOP_WORDS = new Set(
  `about after again all also always am an and any are as at be because been before being both but by called can could
  did do does doing don done each else for from get go had has have he her here him his how if in into is isn it its
  just let like ll make may me might more most much must my named need never no not now of off ok okay on one only or
  other our out over please re same shall she should so some such tell than thanks that the their them then there
  these they this those to too under up us use used uses using ve very want was we were what when where which while
  who why will with would yes you your`.split(/\s+/),
);

/** Extracts the terms that a fact is found by. The index stems them. */
export function extractIndexTerms(text: string): string[] {
  return [...extractTerms(text), ...(text.normalize("NFKC").match(/\p{sc=Han}/gu) ?? [])];
}

/** Extracts the terms that say what a text is about. */
export function extractKeyTerms(text: string): string[] {
  return extractTerms(text).filter((term) => !STOP_WORDS.has(term) && !TRIVIAL.test(term));
}

/** Extracts each word, each part of an identifier, and each pair of characters in an unspaced script. */
export function extractTerms(text: string): string[] {
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize();
  const words = plain.replace(UNSPACED_RUN, " ").match(WORD) ?? [];
  const spaced = words.flatMap((word) => [word, ...word.split(CASE_BOUNDARY)]).map((word) => word.toLowerCase());
  return [...new Set([...spaced, ...(plain.match(UNSPACED_RUN) ?? []).flatMap(listBigrams)])];
}

function listBigrams(run: string): string[] {
  const characters = [...run];
  return characters.length === 1 ? characters : characters.slice(1).map((second, index) => characters[index] + second);
}
