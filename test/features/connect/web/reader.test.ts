import { expect, test } from "bun:test";
import * as fc from "fast-check";
import * as v from "valibot";
import { createMask } from "../../../../src/core/mask.ts";
import { WebSettings } from "../../../../src/features/connect/web/index.ts";
import { decodeBody, findPages, PageReader, splitPages } from "../../../../src/features/connect/web/reader.ts";
import { startSite } from "../../../network/site.ts";

const bytes = (text) => Buffer.from(text, "latin1");
const { signal } = new AbortController();
const readerWith = (settings) =>
  new PageReader({ settings: v.parse(WebSettings, settings), env: {}, mask: createMask([]) });

test("the time that the user takes to approve is not held against the server", async () => {
  using site = startSite(() => new Response("hello"));
  const answer = Bun.sleep(2200);
  const output = await readerWith({ timeout: 2 }).read({ url: site.url.href }, "a", {
    signal,
    authorize: () => answer,
  });
  expect(output.report).toContain("hello");
});

test("a kept copy serves only the session that fetched it, and the oldest copies are let go", async () => {
  using site = startSite(() => new Response("hello"));
  const reader = readerWith({});
  async function isCopy(path, session) {
    const input = { url: `${site.url}${path}`, find: "hello" };
    return (await reader.read(input, session, { signal, async authorize() {} })).report.includes("fetched earlier");
  }
  expect(await isCopy(0, "a")).toBe(false);
  expect(await isCopy(0, "a")).toBe(true);
  expect(await isCopy(0, "b")).toBe(false);
  for (let path = 1; path <= 64; path++) await isCopy(path, "a");
  expect(await isCopy(64, "a")).toBe(true);
  expect(await isCopy(0, "a")).toBe(false);
});

test.each([
  ["the header", bytes("\x93\xfa\x96\x7b"), "text/plain; charset=Shift_JIS", "日本"],
  ["a meta tag", bytes("<meta charset=koi8-r>\xc4\xc1"), "text/html", "да"],
  ["an old meta tag", bytes('<META http-equiv="Content-Type" content="text/html; charset=gb2312">\xd6\xd0'), "", "中"],
  ["an XML declaration", bytes("<?xml version='1.0' encoding='iso-8859-2'?>\xb3"), "application/xml", "ł"],
  ["the header before the markup", Buffer.from("<meta charset=koi8-r>é"), 'text/html; charset="utf-8"', "é"],
  ["a byte order mark before the header", Buffer.from("\ufeffé", "utf16le"), "text/html; charset=latin1", "é"],
  ["a guess at Windows-1252", bytes("caf\xe9 \x80"), "text/plain", "café €"],
  ["a guess at UTF-8, for an unknown label", Buffer.from("café"), "text/plain; charset=nonsense", "café"],
  ["ignoring a claim of UTF-16 made in ASCII", Buffer.from("<meta charset=utf-16>é"), "text/html", "é"],
])("text is decoded by %s", (_, content, type, ending) => expect(decodeBody(content, type)).toEndWith(ending));

test("pages lose nothing, keep to their size and split no character", () => {
  const texts = fc.string({ unit: fc.constantFrom("a", " ", "\n", "😀"), maxLength: 200, size: "max" });
  const property = fc.property(texts, fc.integer({ min: 2, max: 40 }), (text, size) => {
    const pages = splitPages(text, size);
    expect(pages.join("")).toBe(text);
    expect(pages.filter((page) => page.length > size || !page.isWellFormed())).toEqual([]);
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});

test("a phrase is found in any case, through escapes and across the end of a page", () => {
  expect(findPages("MAX_size is", ["a max\\_size ", "is 4", "max_size\nis", "none"])).toEqual([1, 3]);
});
