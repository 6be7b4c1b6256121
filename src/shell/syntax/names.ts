/** A variable or one of its elements, as written. The subscript is not yet expanded. */
export interface Reference {
  name: string;
  subscript?: string;
}

export const KEYWORDS: ReadonlySet<string> = new Set(
  "if then else elif fi case esac for select while until do done in function time { } ! [[ ]] coproc".split(" "),
);

export function isName(text: string): boolean {
  return /^[A-Za-z_]\w*$/.test(text);
}

/** The position of the `]` that closes the `[` at `open`, or -1. */
export function closingBracket(text: string, open: number): number {
  const tokens = /\\.|'[^']*'|"(?:\\.|[^"\\])*"|[[\]]/gs;
  tokens.lastIndex = open;
  let depth = 0;
  for (let token = tokens.exec(text); token; token = tokens.exec(text)) {
    if (token[0] === "[") depth++;
    if (token[0] === "]" && --depth === 0) return token.index;
  }
  return -1;
}

/** The reference that `text` starts with, and what follows it. */
export function leadingReference(text: string): { reference: Reference; rest: string } | undefined {
  const name = /^[A-Za-z_]\w*/.exec(text)?.[0];
  if (name === undefined) return undefined;
  const close = text[name.length] === "[" ? closingBracket(text, name.length) : -1;
  if (close < 0) return { reference: { name }, rest: text.slice(name.length) };
  return { reference: { name, subscript: text.slice(name.length + 1, close) }, rest: text.slice(close + 1) };
}

export function parseReference(text: string): Reference | undefined {
  const found = leadingReference(text);
  return found?.rest === "" && found.reference.subscript !== "" ? found.reference : undefined;
}

export function isWholeArray(subscript: string | undefined): boolean {
  return subscript === "@" || subscript === "*";
}

export function showReference({ name, subscript }: Reference): string {
  return subscript === undefined ? name : `${name}[${subscript}]`;
}
