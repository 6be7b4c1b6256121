import { mentionedFiles } from "./input/mentions.ts";

/** The files that the user's lines attach. Pasted text may be a stranger's, so a mention in it is no approval. */
export class Attachments {
  readonly #cwd: string;
  readonly #pasted = new Set<string>();

  constructor(cwd: string) {
    this.#cwd = cwd;
  }

  /** A dragged image is pasted too, but as a bare path. */
  notePaste(text: string): void {
    if (/(^|\W)@/.test(text)) for (const file of mentionedFiles(text, this.#cwd)) this.#pasted.add(file);
  }

  forgetPastes(): void {
    this.#pasted.clear();
  }

  of(line: string): string[] {
    return mentionedFiles(line, this.#cwd).filter((file) => !this.#pasted.has(file));
  }

  /** The line with its pasted mentions in backticks, so that they attach nothing when it is recalled either. */
  forHistory(line: string): string | undefined {
    if (this.#pasted.size === 0) return line;
    const isPasted = (text: string): boolean => mentionedFiles(text, this.#cwd).some((file) => this.#pasted.has(file));
    const quoted = line.replace(/@(?:"[^"\n]*"|\S+)/g, (mention) => (isPasted(mention) ? `\`${mention}\`` : mention));
    return isPasted(quoted) ? undefined : quoted;
  }
}
