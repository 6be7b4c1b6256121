import { describe, expect, test } from "bun:test";
import {
  applyModelSettings,
  computeCost,
  findByMaker,
  findInCatalogue,
  listCatalogueModels,
  UNKNOWN_MODEL,
} from "../../src/providers/catalogue.ts";
import { VENDORS } from "../../src/providers/vendors.ts";
import { choose } from "./support.ts";

const KEY = "key-0123456789abcdef";
const AWS = { AWS_REGION: "eu-west-1", AWS_ACCESS_KEY_ID: "AKIADUMMY", AWS_SECRET_ACCESS_KEY: KEY };
const OWN_SERVER = '[providers.Own]\nbase_url = "http://127.0.0.1:9/v1"\n';

const getInfo = (name, settings?) => applyModelSettings(findInCatalogue(name) ?? UNKNOWN_MODEL, settings);

test("a cloud's or a gateway's spelling of a model finds its maker's limits, and only a cloud its price", () => {
  const limits = { contextWindow: 1_000_000, maxOutputTokens: 128_000 };
  expect(choose("bedrock/eu.anthropic.claude-opus-5-6-v1:0", "", AWS)).toMatchObject({
    ...limits,
    unpriced: undefined,
  });
  expect(choose("vertex/claude-opus-5-6@1", "", { GOOGLE_CLOUD_PROJECT: "p" })).toMatchObject({
    ...limits,
    unpriced: undefined,
  });
  expect(choose("own/claude-opus-5-6", OWN_SERVER)).toMatchObject({ ...limits, unpriced: "own/claude-opus-5-6" });
});

test("every default model is in the catalogue, and every line of it can be read", () => {
  for (const [id, { defaultModel }] of VENDORS) {
    if (defaultModel)
      expect(findInCatalogue(`${id}/${defaultModel}`) ?? findByMaker(defaultModel)).toHaveProperty("rates.input");
  }
  for (const info of listCatalogueModels().map(findInCatalogue)) {
    expect(Math.min(info.contextWindow, info.maxOutputTokens, ...Object.values(info.rates ?? {}))).toBeGreaterThan(0);
  }
});

describe("cost", () => {
  const usage = { input_tokens: 10_000, output_tokens: 1000, cache_read_tokens: 80_000, cache_write_tokens: 10_000 };

  test("cache reads and writes have their own rates", () => {
    expect(computeCost(usage, getInfo("anthropic/claude-sonnet-5-6"))).toBeCloseTo(0.02 + 0.01 + 0.008 + 0.025, 9);
  });

  test("one token past the tier, cached or not, raises every rate", () => {
    const haiku = getInfo("anthropic/claude-haiku-5-5");
    const longer = { ...usage, cache_read_tokens: 80_001 };
    expect(computeCost(longer, haiku) / computeCost(usage, haiku)).toBeCloseTo(5, 3);
  });

  test("a configured price replaces the catalogue's, and a free model stays free", () => {
    expect(computeCost(usage, getInfo("anthropic/claude-sonnet-5-6", { output_price: 20 }))).toBeCloseTo(0.073, 9);
    expect(computeCost(usage, getInfo("anthropic/claude-sonnet-5-6", { input_price: 0, output_price: 0 }))).toBe(0);
    expect(computeCost(usage, getInfo("own/m", { input_price: 1 }))).toBeNull();
  });
});
