import { expect, test } from "bun:test";
import { extractKeywords, splitWords } from "../../../../src/features/code/semantic/words.ts";

test("identifiers are split into their words, in any script", () => {
  expect(splitWords("parseHTTPHeader(max_age2)")).toEqual(["parse", "http", "header", "max", "age", "2"]);
  expect(splitWords("größeÄndern 削除 حذف")).toEqual(["größe", "ändern", "削", "除", "حذف"]);
});

test("stop words are left out of a query, unless it has no others", () => {
  expect(extractKeywords("where is the cache")).toEqual(["cache"]);
  expect(extractKeywords("if")).toEqual(["if"]);
});
