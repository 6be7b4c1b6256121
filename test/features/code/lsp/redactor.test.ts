import { expect, test } from "bun:test";
import { DiagnosticRedactor } from "../../../../src/features/code/lsp/file-view.ts";

const CONCEALED = String.raw`
  const KEY = "open-sesame-for-the-forty-thieves", PIN = "4821", ODD = 'it\'s "café"\nnight';
  const TEXT = <<END
  hunter2
  END`;

test.each([
  ["Property '4821' doesn't exist on type '{ a: number; }'.", "Property '…' doesn't exist on type '{ a: number; }'."],
  [`"Literal['open-sesame-for…']" is not "int"`, `"Literal['…']" is not "int"`],
  ['Key (constant "open-sesame-for...) is no int', 'Key (constant "…) is no int'],
  ["clé « open-sesame-for-the-forty-thieves » inconnue", "clé « … » inconnue"],
  [`Type '"Bearer open-sesame-for-the-forty-thieves"'`, `Type '"Bearer …"'`],
  [String.raw`Type '"it's \"caf\u00E9\"\nnight"'`, String.raw`Type '"…'…\"…\u00E9\"\n…"'`],
  ["no field `hunter2` in ‘KEY’", "no field `…` in ‘KEY’"],
])("a concealed text is hidden whatever the wording: %s", (message, shown) => {
  expect(new DiagnosticRedactor([CONCEALED]).redact(message, "use(KEY)")).toBe(shown);
});

test("if the concealed files are unknown, only the diagnosed file's own words are quoted", () => {
  expect(new DiagnosticRedactor(undefined).redact("Expected 'mine', 'theirs'.", "mine")).toBe("Expected 'mine', '…'.");
});
