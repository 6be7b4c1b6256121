import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { MAX_FACTS_IN_SCOPE } from "../../../../src/features/knowledge/memory/fact.ts";
import { RECALL, rankFacts, SEARCH } from "../../../../src/features/knowledge/memory/rank.ts";
import { FactStore } from "../../../../src/features/knowledge/memory/store.ts";
import { scratch } from "../../../support/scratch.ts";

/** So that a slow machine changes no result. */
const PATIENT = { ...RECALL, deadlineMs: 30_000 };

const draft = (text, scope = "project") => ({ text, scope, author: "user" });

function remembering(texts) {
  const store = new FactStore(join(scratch(), "memory.db"), "/project");
  for (const text of texts) store.save(draft(text));
  async function find(query, { embedder, criteria = PATIENT, signal = new AbortController().signal } = {}) {
    const found = await rankFacts({ store, findEmbedder: async () => embedder }, query, criteria, signal);
    return found.map(({ text }) => text);
  }
  return { store, find, [Symbol.dispose]: () => store.close() };
}

/** Each topic is one axis, and a text that names none lies on the last. */
function topicEmbedder(id, topics = [/car|vehicle/, /dog|puppy/]) {
  const embedded = [];
  function vectorOf(text) {
    const axis = [...topics, /./].findIndex((topic) => topic.test(text));
    return Float32Array.from([...topics, /./], (_, index) => Number(index === axis));
  }
  async function embed(texts) {
    embedded.push(...texts);
    return texts.map(vectorOf);
  }
  return { id, embed, embedded };
}

describe("keywords", () => {
  const cases = [
    ["parse the config", "parseConfigFile throws on a BOM"],
    ["where is maxRetryCount?", "MAX_RETRY_COUNT lives in limits.h"],
    ["github", "Reviews happen on GitHub"],
    ["the http side", "XMLHTTPRequest and HTTPServer are banned"],
    ["migrating", "Migrations are never edited"],
    ["cafe", "Le CAFÉ ferme tôt"],
    ["СБОРКА", "Сборка идёт ночью"],
    ["怎么连接数据库", "数据库在五号端口"],
    ["猫", "吉祥物是一只猫咪"],
    ["ｻｰﾊﾞｰを止めてください", "サーバーは毎晩再起動してください"],
    ["배포를 해줘", "배포는 금요일에 금지"],
    ["ทดสอบ", "ต้องทดสอบก่อนส่ง"],
    ['NEAR("linter" OR -x*) AND col:^', "The linter is slow"],
  ];

  test.each(cases)("%s finds only: %s", async (query, fact) => {
    using memory = remembering([...cases.map(([, text]) => text), "名前を書いてください"]);
    expect(await memory.find(query)).toEqual([fact]);
  });

  test("any text is a query, and a fact is found by its own text", async () => {
    using memory = remembering([]);
    const syntax = fc.constantFrom(
      '"',
      "'",
      "*",
      "(",
      ")",
      "NEAR",
      " AND ",
      "NOT",
      ":",
      "^",
      "-",
      "\0",
      "\ud800",
      "{a}",
    );
    const text = fc.array(fc.oneof(syntax, fc.string({ unit: "grapheme" }))).map((parts) => parts.join(""));
    const property = fc.asyncProperty(text, async (noise) => {
      const { fact } = memory.store.save(draft(`marker ${noise.toWellFormed().replaceAll("\0", "")}`));
      await memory.find(noise, { criteria: SEARCH });
      expect(await memory.find(`${noise} marker`)).toEqual([fact.text]);
      memory.store.delete(fact.id);
    });
    await fc.assert(property, { seed: 10, numRuns: 50 });
  });

  test("a word that most facts have recalls none of them, though a search finds them, the best first", async () => {
    using memory = remembering(Array.from({ length: 40 }, (_, index) => `Service number${index} is ours`));
    expect(await memory.find("fix the services")).toEqual([]);
    expect(await memory.find("fix the number7 service")).toEqual(["Service number7 is ours"]);
    const found = await memory.find("number7 service", { criteria: SEARCH });
    expect(found).toHaveLength(40);
    expect(found.slice(0, 2)).toEqual(["Service number7 is ours", "Service number39 is ours"]);
  });

  test("common words recall nothing, but can be searched for", async () => {
    using memory = remembering(["It is all in Go"]);
    expect(await memory.find("go")).toEqual([]);
    expect(await memory.find("go", { criteria: SEARCH })).toEqual(["It is all in Go"]);
  });
});

describe("embeddings", () => {
  const facts = ["The vehicle is red", "The car is insured", "The puppy sleeps"];

  test("find a fact that shares no word, after one that shares both word and meaning", async () => {
    using memory = remembering(facts.toReversed());
    const found = await memory.find("wash the car", { embedder: topicEmbedder("a") });
    expect(found).toEqual(["The car is insured", "The vehicle is red"]);
  });

  test("recall a fact that is only as alike as summed token vectors make one", async () => {
    using memory = remembering(["Deploys go through ship.sh", "My dog is called Rex"]);
    const cosineOf = (text) => (/release/.test(text) ? 1 : /ship/.test(text) ? 0.22 : 0.1);
    const embed = async (texts) =>
      texts.map(cosineOf).map((cosine) => Float32Array.of(cosine, (1 - cosine ** 2) ** 0.5));
    const found = await memory.find("release the build called foo", { embedder: { id: "a", embed } });
    expect(found).toEqual(["Deploys go through ship.sh"]);
  });

  test("are made once for each wording and embedder", async () => {
    using memory = remembering(facts);
    const [first, second] = [topicEmbedder("a"), topicEmbedder("b", [/dog|puppy/, /car|vehicle/])];
    for (const embedder of [first, second, first]) {
      expect(await memory.find("dog", { embedder })).toEqual(["The puppy sleeps"]);
    }
    expect(first.embedded.toSorted()).toEqual(["car insured", "dog", "dog", "puppy sleeps", "vehicle red"]);
    memory.store.edit("mem_3", () => draft("The vehicle sleeps"));
    expect(await memory.find("dog", { embedder: first })).toEqual([]);
  });

  test.each([
    ["fails", () => Promise.reject(new Error("no model"))],
    ["never answers", () => new Promise(() => {})],
    ["answers with nothing", async () => []],
  ])("give way to keywords when the embedder %s", async (_, embed) => {
    using memory = remembering(facts);
    expect(await memory.find("car", { embedder: { id: "a", embed }, criteria: RECALL })).toEqual([
      "The car is insured",
    ]);
  });

  test("that block the thread are cut off at the deadline, and later prompts go on from there", async () => {
    using memory = remembering(["The puppy sleeps", ...Array.from({ length: 40 }, (_, index) => `car ${index}`)]);
    const quick = topicEmbedder("a");
    const embed = (texts) => {
      if (texts[0] !== "dog") Bun.sleepSync(RECALL.deadlineMs);
      return quick.embed(texts);
    };
    expect(await memory.find("dog", { embedder: { id: "a", embed }, criteria: RECALL })).toEqual([]);
    expect(await memory.find("dog", { embedder: quick, criteria: SEARCH })).toEqual(["The puppy sleeps"]);
    expect(quick.embedded).toHaveLength(41 + 2);
  });

  test("do not bring back a fact that is deleted meanwhile, nor hold up a cancel", async () => {
    using memory = remembering(facts);
    const quick = topicEmbedder("a");
    const embed = (texts) => {
      memory.store.delete("mem_3");
      return quick.embed(texts);
    };
    expect(await memory.find("puppy", { embedder: { id: "a", embed } })).toEqual([]);
    const cancel = new AbortController();
    const hanging = { id: "b", embed: () => new Promise(() => cancel.abort(new Error("cancelled"))) };
    await expect(memory.find("car", { embedder: hanging, signal: cancel.signal })).rejects.toThrow("cancelled");
  });
});

describe("saving", () => {
  test("a fact again keeps one, in its latest wording and its wider scope", () => {
    using memory = remembering(["Use tabs."]);
    const saved = [draft("Use tabs."), draft("use TABS"), draft("use TABS", "user"), draft("Use tabs")];
    expect(saved.map((each) => memory.store.save(each).isNew)).toEqual([false, true, true, false]);
    expect(memory.store.list()).toMatchObject([{ id: "mem_1", text: "use TABS", scope: "user" }]);
  });

  test("an edit cannot make a second copy, and an id is never used again", () => {
    using memory = remembering(["Use tabs", "Use spaces"]);
    expect(() => memory.store.edit("mem_2", () => draft("use tabs"))).toThrow("mem_1 says that already");
    memory.store.delete("mem_2");
    expect(memory.store.save(draft("Use nothing")).fact.id).toBe("mem_3");
  });

  test("a full scope refuses more, drops nothing, and leaves the other scope free", () => {
    using memory = remembering(Array.from({ length: MAX_FACTS_IN_SCOPE }, (_, index) => `fact ${index}`));
    expect(() => memory.store.save(draft("one more"))).toThrow("has 2000 facts, which is the limit");
    memory.store.save(draft("one more", "user"));
    expect(memory.store.list()).toHaveLength(MAX_FACTS_IN_SCOPE + 1);
  });
});
