import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { createColors } from "picocolors";
import { MarkdownStream } from "../../../../src/frontends/repl/markdown/stream.ts";

const colors = createColors(true);
const streamOf = (columns = 80, colored = true) => new MarkdownStream(createColors(colored), () => columns);

function render(text, columns = 80, colored = true) {
  const stream = streamOf(columns, colored);
  return [...stream.push(text), ...stream.end()];
}

const seen = (text, columns = 80) => render(text, columns).map(Bun.stripANSI);
const code = (language, text) => render(`\`\`\`${language}\n${text}\n\`\`\``).slice(1, -1);

describe("prose", () => {
  test("markers become styles", () => {
    expect(render("**a** *b* ~~c~~ `d`")).toEqual([
      `${colors.bold("a")} ${colors.italic("b")} ${colors.strikethrough("c")} ${colors.cyan("d")}`,
    ]);
  });

  test.each([
    "Vec<T> and <div class='a'>b</div>",
    "snake_case_name, __init__.py and _private",
    "2 * 3 * 4 and 2*3*4 and 2**3**4",
    String.raw`C:\Users\_me\.git\*.ts, \\host\share and app\[id]\_page`,
    "src/**/*.ts, *.js and lib/*",
    "f(*args, **kwargs) and handlers[name](event)",
    "**unclosed `marker [here](",
    "~/a and ~/b, https://example.com/_a_/?b=1&copy=2",
    "7. seven",
  ])("%s is shown as written", (text) => {
    expect(seen(text)).toEqual([text]);
  });

  test("a link shows its target", () => {
    expect(seen("[the **docs**](https://example.com/a_(b))")).toEqual(["the docs (https://example.com/a_(b))"]);
  });

  test("control codes are harmless, even from entities", () => {
    expect(render("\x1b[2J &#27;[2J &#x202e; a\rb &amp;")).toEqual([String.raw`\u001b[2J \u001b[2J \u202e a\u000db &`]);
  });

  test("lists and quotes wrap under their own text", () => {
    expect(seen("10. one two three four\n    - five six seven\n- [x] done\n> eight nine ten eleven", 20)).toEqual([
      "10. one two three",
      "    four",
      "    ◦ five six",
      "      seven",
      "☑ done",
      "│ eight nine ten",
      "│ eleven",
    ]);
  });

  test("wrapping keeps joined emoji and URLs whole", () => {
    const url = "https://example.com/long";
    expect(seen(`${"👨‍👩‍👧".repeat(3)} ${url}`, 6)).toEqual(["👨‍👩‍👧👨‍👩‍👧", "👨‍👩‍👧", url]);
  });

  test("blank lines never lead, trail or run, with CRLF too", () => {
    expect(seen("\r\n\r\na\r\n \r\n\r\nb\r\n\r\n")).toEqual(["a", "", "b"]);
  });

  test("without colours the markers stay", () => {
    const lines = ["## Title", "- **a** `b`", "> c"];
    expect(render(lines.join("\n"), 80, false)).toEqual(lines);
  });
});

describe("tables", () => {
  const table = "| Name | Count |\n|---|--:|\n| 漢字 | 1 |\n| `a|b` | 200 | extra |\n";

  test("a table waits for its end, and is aligned with no cell lost", () => {
    const stream = streamOf();
    expect(stream.push(table)).toEqual([]);
    expect(stream.preview(1).map(Bun.stripANSI)).toEqual(["a|b     200  extra"]);
    expect(stream.end().map(Bun.stripANSI)).toEqual([
      "Name  Count",
      "────  ─────  ─────",
      "漢字      1",
      "a|b     200  extra",
    ]);
  });

  test("a table that is too wide becomes records", () => {
    expect(seen(table, 14)).toEqual(["Name: 漢字", "Count: 1", "", "Name: a|b", "Count: 200", "extra"]);
  });
});

describe("code", () => {
  test("lines keep their tabs, blanks and length, and lose only the margin of their fence", () => {
    const lines = ["\tif a:", "", "", `  ${"**long** ".repeat(20)}`];
    const inList = `1. Run\n   \`\`\`py\n${lines.map((line) => `   ${line}\n`).join("")}   \`\`\``;
    expect(seen(inList, 20)).toEqual(["1. Run", "```py", ...lines, "```"]);
  });

  test.each([
    ["ts", "a = `\nif b\n`", "green"],
    ["python", 'a = """\nif b\n"""', "green"],
    ["go", "a := `\nif b\n`", "green"],
    ["sh", 'echo "\nif b\n"', "green"],
    ["toml", 'a = """\nif b\n"""', "green"],
    ["rust", "/*\nif b\n*/", "dim"],
    ["C", "/*\nif b\n*/", "dim"],
    ["sql", "/*\nif b\n*/", "dim"],
    ["html", "<!--\nif b\n-->", "dim"],
  ])("%s carries a string or comment over lines", (language, text, style) => {
    expect(code(language, text)[1]).toBe(colors[style]("if b"));
  });

  test("YAML tells keys from values and blocks of text", () => {
    expect(code("yaml", "- run: |\n    a: b\n  n: 1 # c\n  s: it's 2")).toEqual([
      `- ${colors.cyan("run:")} |`,
      `    ${colors.green("a: b")}`,
      `  ${colors.cyan("n:")} ${colors.yellow("1")} ${colors.dim("# c")}`,
      `  ${colors.cyan("s:")} it's 2`,
    ]);
  });

  test("no language hangs on, or changes, repetitive lines", async () => {
    const { languages } = await import("../../../../src/frontends/repl/markdown/languages.ts");
    const lines = [..." a\\<(\"'"].map((letter) => `${letter.repeat(900)}~`);
    for (const name of new Map([...languages].map(([name, parser]) => [parser, name])).values()) {
      expect(code(name, lines.join("\n")).map(Bun.stripANSI)).toEqual(lines);
    }
  });
});

describe("streaming", () => {
  const parts = [
    ..."\n\n\n \t*_`|\\[]()#>-漢😀\r\x1b",
    ...["word", "Z", "**", "~~", "\n```ts\n", "\n```\n", "\n- ", "\n1. ", "\n|a|b|\n|-|-|\n", "&#27;", "[Z](/Z)"],
    "https://example.com/a/long/path/that/goes/on/and/on",
  ];
  const documents = fc.array(fc.constantFrom(...parts), { maxLength: 80, size: "max" }).map((all) => all.join(""));
  const runs = { seed: 6, numRuns: 400 };

  test("chunking changes nothing, and previews fit", async () => {
    const sizes = fc.integer({ min: 1, max: 9 });
    const property = fc.property(documents, sizes, fc.integer({ min: 8, max: 60 }), (text, size, columns) => {
      const stream = streamOf(columns);
      const lines = [];
      for (let at = 0; at < text.length; at += size) {
        lines.push(...stream.push(text.slice(at, at + size)));
        const rows = stream.preview(4);
        expect(rows.length).toBeLessThanOrEqual(4);
        expect(rows.filter((row) => Bun.stringWidth(row) >= columns || /[\t\n\r]/.test(row))).toEqual([]);
      }
      expect([...lines, ...stream.end()]).toEqual(render(text, columns));
      expect(stream.preview(4)).toEqual([]);
    });
    await fc.assert(property, runs);
  });

  test("no letter is lost, and the only codes are styles that their line closes", async () => {
    const property = fc.property(documents, (text) => {
      expect(render(text, 30, false).join("")).not.toMatch(/[^\P{Cc}\t]/u);
      const lines = render(text, 30);
      expect(lines.join("").split("Z").length).toBeGreaterThanOrEqual(text.split("Z").length);
      for (const line of lines) {
        const codes = line.split("\x1b").slice(1);
        expect(codes.filter((rest) => !/^\[\d+m/.test(rest))).toEqual([]);
        for (const [opener, closer] of Object.entries({ 1: 22, 2: 22, 3: 23, 4: 24, 9: 29, "3[1-6]": 39 })) {
          const afterLastClose = line.split(`\x1b[${closer}m`).at(-1);
          expect(afterLastClose).not.toMatch(new RegExp(`\x1b\\[${opener}m`));
        }
      }
    });
    await fc.assert(property, runs);
  });

  test.each([
    ["line", "word ".repeat(40_000), 2500],
    ["code block", `\`\`\`ts\n${"const a = 1;\n".repeat(10_000)}`, 10_001],
    ["table", `|a|b|\n|-|-|\n${"|c|d|\n".repeat(5000)}`, 5002],
  ])("a huge %s streams in small chunks", (_, text, expected) => {
    const stream = streamOf(81);
    let count = 0;
    for (let at = 0; at < text.length; at += 4) {
      count += stream.push(text.slice(at, at + 4)).length;
      stream.preview(5);
    }
    expect(count + stream.end().length).toBe(expected);
  });
});
