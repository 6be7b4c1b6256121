// A template tag that builds HTML safely from untrusted text.
/** This is HTML that bmo wrote. Any other value that is put in a page is escaped. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type HtmlPiece = Markup | string | number | false | null | undefined | HtmlPiece[];

/** This matches control codes but tab and line feed, and the marks that would reorder the text around them. */
const HIDDEN = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/** Builds markup, and escapes each value. Every attribute that takes a value must be quoted. */
export function html(fixed: TemplateStringsArray, ...pieces: HtmlPiece[]): Markup {
  return new Markup(fixed.map((part, index) => part + toSource(pieces[index])).join(""));
}

function toSource(piece: HtmlPiece): string {
  if (piece instanceof Markup) return piece.source;
  if (Array.isArray(piece)) return piece.map(toSource).join("");
  if (typeof piece === "number") return String(Number(piece.toFixed(2)));
  const text = (piece || "").replaceAll("\r\n", "\n");
  return Bun.escapeHTML(text.replace(HIDDEN, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`));
}
