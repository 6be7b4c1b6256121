// Holds one object of a call's arguments while other agents' terms in it are turned into the tool's own.
import type { Table } from "../../config/settings.ts";
import { foldName } from "../../config/tool-names.ts";
import { Problem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { coerceValue, type SchemaShape } from "./coerce.ts";

export class ArgumentDraft {
  /** These arguments are the tool's own. */
  readonly #own = new Map<string, { value: unknown; written: string }>();
  /** These are the rest. Validation refuses whichever of them remain. */
  readonly #foreign = new Map<string, unknown>();
  readonly #properties: Record<string, SchemaShape>;

  /** `synonyms` lists the other names of each argument. One applies only if the tool has that argument. */
  constructor(given: Table, properties: Record<string, SchemaShape>, synonyms: Record<string, string[]>) {
    this.#properties = properties;
    const keys = Object.keys(properties);
    for (const [written, value] of Object.entries(given)) {
      // Models write null for an argument that they mean to leave out.
      if (value === null) continue;
      const isSame = (name: string): boolean => foldName(name) === foldName(written);
      const key = this.accepts(written)
        ? written
        : (keys.find(isSame) ?? keys.find((each) => synonyms[each]?.some(isSame)));
      if (key) this.add(key, value, written);
      else this.#foreign.set(written, value);
    }
  }

  accepts(key: string): boolean {
    return Object.hasOwn(this.#properties, key);
  }

  getSchema(key: string): SchemaShape | undefined {
    return this.accepts(key) ? this.#properties[key] : undefined;
  }

  get(key: string): unknown {
    return this.#own.get(key)?.value;
  }

  /** Gives one of the tool's arguments the value that was `written` under another name. Two values are an error. */
  add(key: string, given: unknown, written: string): void {
    const value = coerceValue(given, this.getSchema(key) ?? {}, key);
    const earlier = this.#own.get(key);
    if (earlier && !Bun.deepEquals(earlier.value, value)) {
      const names = [earlier.written, written].map((name) => shorten(name, 60)).join(" and ");
      throw new Problem(`${names} both give ${key}, and they differ. Call it again with ${key} alone.`);
    }
    this.#own.set(key, { value, written });
  }

  /** Replaces the value of one of the tool's arguments, or with undefined removes it. */
  set(key: string, value: unknown): void {
    if (value === undefined) this.#own.delete(key);
    else this.#own.set(key, { value, written: key });
  }

  /**
   * Takes the arguments of these names that the tool lacks, and returns what `read` makes of each. One for which `read`
   * returns undefined stays.
   */
  take<Value>(names: readonly string[], read: (value: unknown, written: string) => Value | undefined): Value[] {
    return [...this.#foreign].flatMap(([written, given]) => {
      const value = names.some((name) => foldName(name) === foldName(written)) ? read(given, written) : undefined;
      if (value === undefined) return [];
      this.#foreign.delete(written);
      return [value];
    });
  }

  toTable(): Table {
    return Object.fromEntries([...[...this.#own].map(([key, { value }]) => [key, value]), ...this.#foreign]);
  }
}
