import type { Delta, Event } from "../../core/events.ts";
import { printLine } from "../terminal/output.ts";
import { colorDiff, progressLine } from "../terminal/progress.ts";
import { type Colors, printable } from "../terminal/text.ts";

const MAX_DIFF_LINES = 40;

/** Prints a turn as it happens. */
export class Transcript {
  readonly #colors: Colors;
  /** The kind of text that is being streamed, while its last line is unfinished. */
  #streaming: Delta["type"] | undefined;
  /** A diff that the user has just approved is not shown again. */
  #wasAsked = false;

  constructor(colors: Colors) {
    this.#colors = colors;
  }

  show(event: Event | Delta): void {
    if (event.type === "delta.text" || event.type === "delta.reasoning") {
      this.#stream(event);
      return;
    }
    if (event.type === "call.started" || event.type === "question.asked") {
      this.#wasAsked = event.type === "question.asked";
    }
    if (event.type === "model.replied" || event.type === "run.ended") this.endLine();
    const isNewDiff = event.type === "files.changed" && !this.#wasAsked;
    const line = isNewDiff ? this.#diff(event.data.diff) : progressLine(event, "stdout");
    if (!line) return;
    this.endLine();
    printLine("stdout", line);
  }

  endLine(): void {
    if (this.#streaming) printLine("stdout", "");
    this.#streaming = undefined;
  }

  #stream({ type, data }: Delta): void {
    if (this.#streaming !== type) this.endLine();
    const text = printable(data.text.replaceAll("\r", ""));
    process.stdout.write(type === "delta.text" ? text : this.#colors.dim(text));
    this.#streaming = text.endsWith("\n") ? undefined : type;
  }

  #diff(diff: string | undefined): string | undefined {
    const lines = diff?.trimEnd().split("\n") ?? [];
    const more = lines.length > MAX_DIFF_LINES ? `\n… ${lines.length - MAX_DIFF_LINES} more lines` : "";
    return colorDiff(lines.slice(0, MAX_DIFF_LINES).join("\n"), this.#colors) + more;
  }
}
