import type { Colors } from "../../terminal/text.ts";
import type { Completer, Completion } from "./completion.ts";
import type { Draft } from "./draft.ts";
import { clip } from "./layout.ts";

const MAX_ROWS = 8;

/** The completions on offer for the text before the cursor. */
export class Menu {
  readonly #complete: Completer | undefined;
  readonly #onChange: (() => void) | undefined;
  /** Stays in sight while newer results are awaited, so that the menu does not flicker. */
  #completion: Completion | undefined;
  #selected: number | undefined;
  #request: { isWanted: boolean } | undefined;

  constructor(complete?: Completer, onChange?: () => void) {
    this.#complete = complete;
    this.#onChange = onChange;
  }

  get isOpen(): boolean {
    return this.#completion !== undefined;
  }

  get hasSelection(): boolean {
    return this.#selected !== undefined;
  }

  close(): void {
    this.#completion = undefined;
    this.#selected = undefined;
    this.#request = undefined;
  }

  async refresh(draft: Draft, isWanted: boolean = false): Promise<void> {
    if (!this.#complete) return;
    const request = { isWanted };
    this.#request = request;
    this.#selected = undefined;
    const result = await this.#complete(draft.text.slice(0, draft.cursor)).catch(() => undefined);
    if (this.#request !== request) return;
    const wasOpen = this.isOpen;
    this.close();
    if (result?.items.length) this.#completion = result;
    if (!wasOpen && !this.isOpen) return;
    if (request.isWanted && this.isOpen) this.accept(draft);
    this.#onChange?.();
  }

  move(step: number): void {
    const count = this.#completion?.items.length ?? 1;
    this.#selected = ((this.#selected ?? (step > 0 ? -1 : 0)) + step + count) % count;
    // What the user is choosing from must not change under them.
    this.#request = undefined;
  }

  /** Takes the selected item or else the first, as soon as there are results for the present text. */
  accept(draft: Draft): void {
    const item = this.#completion?.items[this.#selected ?? 0];
    if (this.#request) this.#request.isWanted = true;
    else if (!this.#completion || !item) void this.refresh(draft, true);
    else {
      draft.replace(Math.min(this.#completion.from, draft.cursor), draft.cursor, item.value);
      this.close();
      void this.refresh(draft);
    }
  }

  rows(room: number, colors: Colors): string[] {
    const items = this.#completion?.items ?? [];
    const height = items.length > MAX_ROWS ? MAX_ROWS - 1 : MAX_ROWS;
    const first = Math.max((this.#selected ?? 0) - height + 1, 0);
    const shown = items.slice(first, first + height);
    const labels = shown.map((item, index) =>
      clip(`${first + index === this.#selected ? ">" : " "} ${item.label ?? item.value}`, room),
    );
    const hintColumn = Math.max(...labels.map((label) => Bun.stringWidth(label))) + 2;
    const rows = labels.map((label, index) => {
      const hint = clip(shown[index]?.hint ?? "", room - hintColumn);
      const gap = " ".repeat(hintColumn - Bun.stringWidth(label));
      return (first + index === this.#selected ? colors.cyan(label) : label) + (hint && gap + colors.dim(hint));
    });
    const count = `  ${first + 1}-${first + height} of ${items.length}`;
    return items.length > height ? [...rows, colors.dim(clip(count, room))] : rows;
  }
}
