import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { encode } from "iconv-lite";
import { call, DONE, setUp } from "../support/bmo.ts";

const view = (file_path, more = {}) => call("view", { file_path, ...more });
const search = (pattern, more = {}) => call("search", { pattern, ...more });
const write = (file_path, content, more = {}) => call("write", { file_path, content, ...more });
const edit = (file_path, old_string, new_string, more = {}) =>
  call("edit", { file_path, old_string, new_string, ...more });
const patch = (...lines) => call("apply_patch", { input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const mapping = (pattern, name) => `[options.encodings]\n"${pattern}" = "${name}"\n`;

async function play(steps, files, more = {}, args = []) {
  using user = setUp([...steps, DONE], { files, ...more });
  const { code, stderr } = await user.run("-y", ...args);
  expect(code, stderr).toBe(0);
  const sent = JSON.stringify(user.server.requests[0].body);
  return { user, stderr, sent, results: user.results(), bytes: (name) => readFileSync(user.path(name)) };
}

const SAMPLES = [
  ["shift_jis", "ポイント", "表示"],
  ["gbk", "积分", "中文"],
  ["big5", "許功蓋", "中文"],
  ["euc-kr", "점수", "한글"],
  ["windows-1251", "очки", "— да"],
  ["windows-1252", "café", "— €"],
];
const source = (word, value = "1") => `name = "${word}"\r\nC = "${value}"\r\n`;
const UNKNOWN = expect.stringMatching(/encoding is unknown.*\[options\.encodings\]/s);

describe.each(SAMPLES)("a file in %s", (encoding, word, added) => {
  const files = { "a.py": encode(source(word), encoding) };

  test("that has no named encoding says so, takes ASCII edits, and refuses other characters", async () => {
    const steps = [
      view("a.py"),
      search(word),
      search("name"),
      edit("a.py", '"1"', '"— 中"'),
      write("a.py", source(word)),
      patch("*** Update File: a.py", "@@", '-C = "1"', '+C = "—"'),
      edit("a.py", word, "x"),
      edit("a.py", '"1"', '"2"'),
    ];
    const { results, bytes } = await play(steps, files);
    // The one encoding that stray bytes are shown in can be matched and kept as it is shown.
    if (encoding === "windows-1252") {
      for (const step of [0, 1, 3, 5]) expect(results[step], `step ${step}`).toEqual(UNKNOWN);
      expect(bytes("a.py")).toEqual(encode(source("x", "2"), encoding));
    } else {
      expect(results.slice(0, -1)).toEqual(Array(7).fill(UNKNOWN));
      expect(bytes("a.py")).toEqual(encode(source(word, "2"), encoding));
    }
    expect(results[0]).toContain('2|C = "1"');
  });

  test.each([
    ["a call", { encoding }, {}],
    ["an untrusted project", {}, { "bmo.toml": mapping("*.py", encoding) }],
  ])("is read, searched and written in the encoding that %s names", async (_, named, config) => {
    const steps = [
      view("a.py", named),
      search(word, named),
      edit("a.py", '"1"', '"😀"', named),
      edit("a.py", '"1"', `"${added}"`, named),
      call("multiedit", { file_path: "a.py", edits: [{ old_string: word, new_string: word + word }], ...named }),
      write("new/b.py", added, named),
    ];
    const { results, bytes } = await play(steps, { ...files, ...config });
    expect(results.slice(0, 3)).toEqual([
      expect.stringContaining(`1|name = "${word}"`),
      `a.py\n1:name = "${word}"\n2-C = "1"`,
      expect.stringContaining('has no "😀"'),
    ]);
    expect(bytes("a.py")).toEqual(encode(source(word + word, added), encoding));
    expect(bytes("new/b.py")).toEqual(encode(added, encoding));
  });
});

test.each([
  ["shift_jis", "ポイント", "C"],
  ["shift_jis", "表", "\\"],
  ["gbk", "丂", "@"],
  ["gb18030", "😀", "9"],
])("an edit never matches inside a character of %s", async (encoding, word, part) => {
  const files = { f: encode(`${part} "${word}"\n`, encoding), g: encode(`${part} "${word}"\n`, encoding) };
  const steps = [edit("f", part, "X", { replace_all: true }), edit("g", part, "X", { replace_all: true, encoding })];
  const { results, bytes } = await play(steps, files);
  expect(results[0]).toContain("inside a character");
  expect(bytes("f")).toEqual(files.f);
  expect(bytes("g")).toEqual(encode(`X "${word}"\n`, encoding));
});

test("Latin-1 and a stray byte stay editable, also on and around the lines that hold them", async () => {
  const stray = (value) => Buffer.concat([Buffer.from("世界 "), Buffer.of(0xff), Buffer.from(` ${value}\n`)]);
  const steps = [
    edit("latin", 'a = "niño"; b = "café"; c = 1', 'x = "niño"; y = "cafés"; z = 2'),
    edit("latin", "Müller", "Miller"),
    view("latin"),
    write("latin", '# Miller\nfirst = 0\ny = "cafés"\nx = "niño"\n'),
    edit("stray", "old", "new"),
  ];
  const files = { latin: encode('# Müller\na = "niño"; b = "café"; c = 1\n', "latin1"), stray: stray("old") };
  const { results, bytes } = await play(steps, files);
  expect(results[2]).toContain('1|# Miller\n2|x = "niño"; y = "cafés"; z = 2');
  expect(bytes("latin")).toEqual(encode('# Miller\nfirst = 0\ny = "cafés"\nx = "niño"\n', "latin1"));
  expect(bytes("stray")).toEqual(stray("new"));
});

test("a named encoding that would not give the bytes back is refused, and so is one that is none", async () => {
  const files = { f: encode('a = "é"\n', "latin1"), plain: "abc\n" };
  const steps = [
    ...["shift_jis", "utf-8"].map((encoding) => edit("f", "a", "b", { encoding })),
    view("plain", { encoding: "utf-16le" }),
    ...["klingon", "base64", "hex"].map((encoding) => view("plain", { encoding })),
    view("plain", { encoding: "" }),
  ];
  const { results, bytes } = await play(steps, files);
  expect(results).toEqual([
    ...Array(3).fill(expect.stringContaining("is not text in")),
    ...Array(3).fill(expect.stringContaining("must name an encoding")),
    "1|abc",
  ]);
  expect(bytes("f")).toEqual(files.f);
});

test("an ASCII file that declares another encoding is not given UTF-8", async () => {
  const head = "# -*- coding: shift_jis -*-\n";
  const steps = [edit("a.py", "x", "表"), edit("a.py", "x", "表", { encoding: "shift_jis" })];
  const { results, bytes } = await play(steps, { "a.py": `${head}x\n` });
  expect(results[0]).toContain("declares the encoding shift_jis");
  expect(bytes("a.py")).toEqual(encode(`${head}表\n`, "shift_jis"));
});

test("UTF-16 without a BOM is read once it is named, and a BOM outranks a name", async () => {
  const encoding = "utf-16le";
  const steps = [
    view("bare"),
    search("one", { path: "bare" }),
    search("one", { encoding }),
    edit("bare", "one", "é", { encoding }),
    edit("marked", "one", "é", { encoding: "windows-1252" }),
  ];
  const { results, bytes } = await play(steps, { bare: encode("one\n", encoding), marked: "\ufeffone\n" });
  expect(results.slice(0, 3)).toEqual([expect.stringContaining(encoding), UNKNOWN, "bare:1:one\nmarked:1:one"]);
  expect(bytes("bare")).toEqual(encode("é\n", encoding));
  expect(bytes("marked")).toEqual(Buffer.from("\ufeffé\n"));
});

test.each([
  ["on disk", ""],
  ["staged", '[options]\nsandbox_mode = "staged"\n'],
])("one search covers files of several encodings, %s, and leaves out denied ones", async (_, staging) => {
  const files = {
    "bmo.toml": `${mapping("jp", "cp932")}"jp/zh.txt" = "gbk"\n`,
    "jp/a.txt": encode("x\n中 C\nポイント", "cp932"),
    "jp/denied.txt": encode("中\n", "cp932"),
    "jp/zh.txt": encode("中\n", "gbk"),
    "plain.txt": "中\n",
  };
  const steps = [patch("*** Update File: jp/zh.txt", "@@", " 中", "+中文"), search("中|C", { glob: "*.txt" })];
  const config = `${staging}[permissions]\ndenied_paths = ["jp/denied.txt"]\n`;
  const { results } = await play(steps, files, { config });
  expect(results[1]).toBe("jp/a.txt\n1-x\n2:中 C\n3-ポイント\njp/zh.txt\n1:中\n2:中文\nplain.txt:1:中");
});

test.each([
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["a BOM", (text) => `\ufeff${text}`],
  ["no last line end", (text) => text.trimEnd()],
  ["UTF-16LE", (text) => encode(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf-16le")],
  ["UTF-16BE", (text) => encode(`\ufeff${text}`, "utf-16be")],
])("source, instructions and a skill that are saved with %s are read as any other", async (_, save) => {
  const code = (value) => save(`# café\n${"pass\n".repeat(500)}total = ${value}\n`);
  const files = {
    "a.py": code(1),
    "AGENTS.md": save("Rules\nUse the café style.\n"),
    ".bmo/skills/s/SKILL.md": save("---\ndescription: Order a café\n---\nx\n"),
  };
  const steps = [
    view("a.py", { offset: 502 }),
    search("^(# café|total = 1)$", { context: 1 }),
    edit("a.py", "= 1", "= 2"),
  ];
  const { results, sent, bytes } = await play(steps, files);
  expect(results[0]).toStartWith("502|total = 1");
  expect(results[1]).toBe("a.py\n1:# café\n2-pass\n--\n501-pass\n502:total = 1");
  expect(bytes("a.py")).toEqual(Buffer.from(code(2)));
  for (const words of [String.raw`\nRules\nUse the café style.`, ": Order a café"]) expect(sent).toContain(words);
});

test("a search names no binary file as one of unknown encoding, and leaves out a long line", async () => {
  const files = { "a.png": Buffer.from("\x89PNG\r\n\x1a\n\0\0\xff", "latin1"), long: `é${"x".repeat(3000)}\n` };
  const { results } = await play([search("é")], files);
  expect(results).toEqual(["long:1:[Omitted long matching line]"]);
});

test("a nested config's patterns hold from its folder", async () => {
  const files = { "sub/bmo.toml": mapping("*.txt", "gbk"), "sub/deep/a.txt": encode("中", "gbk"), "b.txt": "中" };
  const steps = [view("deep/a.txt"), view("../b.txt")];
  const { results } = await play(steps, { ...files, ".git/HEAD": "" }, {}, ["--cwd", "sub"]);
  expect(results).toEqual(["1|中\n[Read as gbk.]", "1|中"]);
});

test("a misspelt encoding in the config is an error at the start", async () => {
  using user = setUp([write("a.c", "x"), DONE], { files: { "bmo.toml": mapping("*.c", "shift-gis") } });
  expect(await user.bmo("run", "-y", "go")).toMatchObject({ code: 2, stderr: expect.stringContaining("must name an") });
  expect(existsSync(user.path("a.c"))).toBe(false);
});

describe("instructions, skills and attachments", () => {
  const files = {
    "AGENTS.md": encode("規則を守る\n", "shift_jis"),
    ".bmo/skills/s/SKILL.md": encode("---\ndescription: 技能の説明\n---\nx\n", "shift_jis"),
    "note.md": encode("添付の文\n", "shift_jis"),
  };

  test("follow the config's encodings", async () => {
    const { sent } = await play([], files, { config: mapping("*.md", "shift_jis") }, ["--attach", "note.md"]);
    for (const words of ["規則を守る", "技能の説明", "添付の文"]) expect(sent).toContain(words);
    expect(sent).not.toContain("encoding is unknown");
  });

  test("say when their encoding is unknown", async () => {
    const { sent, stderr, user } = await play([], files, {}, ["--attach", "note.md"]);
    for (const name of Object.keys(files)) expect(sent).toContain(`${name} is not UTF-8`);
    expect(stderr).toContain("AGENTS.md is not UTF-8");
    expect((await user.bmo("skills")).stdout).toEqual(UNKNOWN);
  });
});

test("a UTF-8 file that a pattern maps to another encoding is not turned into a mix of both", async () => {
  const steps = [edit("u.c", "x", "新"), edit("u.c", "x", "新", { encoding: "utf-8" })];
  const { results, bytes } = await play(steps, { "u.c": "// 表示 x\n" }, { config: mapping("*.c", "shift_jis") });
  expect(results[0]).toContain("it is valid UTF-8");
  expect(bytes("u.c").toString()).toBe("// 表示 新\n");
});
