import { type SchemaDraft, Validator } from "@cfworker/json-schema";
import { shorten } from "../../../core/format.ts";

const DRAFTS: Record<string, SchemaDraft> = { "draft-04": "4", "draft-06": "7", "draft-07": "7", "2019-09": "2019-09" };
const MOST_FAULTS = 5;

/** What a server's JSON Schema holds against a value. A schema that cannot be read leaves that to the server. */
export function faultsIn(value: unknown, schema: Record<string, unknown>): string[] {
  const draft = Object.entries(DRAFTS).find(([mark]) => String(schema.$schema).includes(mark))?.[1] ?? "2020-12";
  try {
    // The validator marks the schema that it is given, and throws at an undefined.
    const { errors } = new Validator(structuredClone(schema), draft).validate(JSON.parse(JSON.stringify(value)));
    const faults = errors.slice(-MOST_FAULTS).map(({ instanceLocation, error }) => {
      const place = instanceLocation.slice("#/".length);
      return shorten(place ? `${place}: ${error}` : error, 300);
    });
    return [...new Set(faults)];
  } catch {
    return [];
  }
}
