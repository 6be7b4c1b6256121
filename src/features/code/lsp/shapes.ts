import * as v from "valibot";

// As much of the protocol's answers as bmo reads.

const index = v.pipe(v.number(), v.integer(), v.minValue(0));
const position = v.object({ line: index, character: index });
const range = v.object({ start: position, end: position });
const location = v.object({ uri: v.string(), range });
const link = v.object({ targetUri: v.string(), targetSelectionRange: range });

const diagnostics = v.nullish(
  v.array(
    v.object({
      range,
      message: v.union([v.string(), v.object({ value: v.string() })]),
      severity: v.nullish(index),
      code: v.nullish(v.union([v.string(), v.number()])),
    }),
  ),
);

const named = { name: v.string(), kind: v.number() };
const placedSymbol = v.object({ ...named, location });
const nestedSymbol: v.GenericSchema = v.object({
  ...named,
  range,
  selectionRange: range,
  children: v.nullish(v.array(v.lazy(() => nestedSymbol))),
});

const edits = v.array(v.object({ range, newText: v.string() }));
const fileChange = v.union([
  v.object({ kind: v.string() }),
  v.object({ textDocument: v.object({ uri: v.string() }), edits }),
]);

const SHAPES: Record<string, v.GenericSchema> = {
  "textDocument/publishDiagnostics": diagnostics,
  "textDocument/diagnostic": v.object({ items: diagnostics }),
  "textDocument/definition": v.union([location, v.array(v.union([location, link]))]),
  "textDocument/references": v.array(location),
  "textDocument/documentSymbol": v.array(v.union([placedSymbol, nestedSymbol])),
  "workspace/symbol": v.array(placedSymbol),
  "textDocument/rename": v.object({
    changes: v.nullish(v.record(v.string(), edits)),
    documentChanges: v.nullish(v.array(fileChange)),
  }),
};

export function isWellFormed(method: string, content: unknown): boolean {
  return v.is(v.nullish(SHAPES[method] ?? v.unknown()), content);
}
