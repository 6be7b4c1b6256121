/** HTML that bmo wrote. Any other value that is put in a page is escaped. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type Piece = Markup | string | number | false | null | undefined | Piece[];

/** Control codes but tab and line feed, and the marks that would reorder the text around them. */
const HIDDEN = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/** Every attribute that takes a value must be quoted. */
export function html(fixed: TemplateStringsArray, ...pieces: Piece[]): Markup {
  return new Markup(fixed.map((part, index) => part + sourceOf(pieces[index])).join(""));
}

function sourceOf(piece: Piece): string {
  if (piece instanceof Markup) return piece.source;
  if (Array.isArray(piece)) return piece.map(sourceOf).join("");
  if (typeof piece === "number") return String(Number(piece.toFixed(2)));
  const text = (piece || "").replaceAll("\r\n", "\n");
  return Bun.escapeHTML(text.replace(HIDDEN, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`));
}
