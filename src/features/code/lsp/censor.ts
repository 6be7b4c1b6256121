const HIDDEN = "…";
const LITERAL = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`/g;
/** A shorter string is too often an ordinary word to be hidden where a message does not quote it by itself. */
const MIN_LITERAL_LENGTH = 8;
/** A server writes escapes in its own way, so what lies between them is compared. */
const ESCAPE = /\\(?:u\{\w+\}|u\w{4}|x\w{2}|.)/g;
/** Quotes nest and apostrophes do not pair, so a passage runs from any quotation mark or escape to the next, or to a cut. */
const PASSAGE = new RegExp(
  `${ESCAPE.source}|(?<=["'\`‘“]|${ESCAPE.source})[^"'\`‘’“”\\\\]+?(?:…|\\.{3}|(?=["'\`’”\\\\]|$))`,
  "g",
);
const CUT_SHORT = /(…|\.{3})$/;

/** A type checker quotes constants from other files. This takes those of concealed files out of its messages. */
export class Censor {
  readonly #concealed: string | undefined;
  /** The longest first, since one may hold another. */
  readonly #literals: string[];

  /** If the concealed texts are unknown, anything that is quoted may be from one. */
  constructor(concealed: string[] | undefined) {
    const literals = (concealed ?? []).flatMap((text) => text.match(LITERAL) ?? []).map((each) => each.slice(1, -1));
    this.#concealed = concealed?.join("\n").replace(ESCAPE, "\n");
    this.#literals = [...new Set(literals)]
      .filter((each) => each.length >= MIN_LITERAL_LENGTH)
      .sort((a, b) => b.length - a.length);
  }

  /** What the diagnosed file holds itself is no secret. */
  clean(message: string, own: string): string {
    let cleaned = message.replace(PASSAGE, (passage) => (this.#isConcealed(passage, own) ? HIDDEN : passage));
    for (const literal of this.#literals) {
      if (cleaned.includes(literal) && !own.includes(literal)) cleaned = cleaned.replaceAll(literal, HIDDEN);
    }
    return cleaned;
  }

  #isConcealed(passage: string, own: string): boolean {
    const words = passage.replace(CUT_SHORT, "");
    if (passage.startsWith("\\") || !/[\p{L}\p{N}]/u.test(words)) return false;
    const whole = new RegExp(`(?<!\\w)${RegExp.escape(words)}${words === passage ? "(?!\\w)" : ""}`);
    return !whole.test(own) && (this.#concealed === undefined || whole.test(this.#concealed));
  }
}
