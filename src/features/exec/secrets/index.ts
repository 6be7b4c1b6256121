// Knows secrets by their content: in the files that are read, and in what programs print.
import { type AgentRuntime, defineFeature, type Feature, type Services } from "../../../agent/index.ts";
import type { Effect, ReadEffect } from "../../../core/effect.ts";
import { memoizeWeakly } from "../../../core/memo.ts";
import { findDenial } from "../../../policy/paths.ts";
import type { SecretScanner } from "./scanner.ts";

/** Of the files that are secret by their names, only keys and certificates are ever made to be published. */
const KEY_FILE = /\.(pem|key|p8|p12|pfx|ppk|jks|keystore)$|[\\/]id_\w+$/i;

export const secretsFeature = defineFeature({ name: "secrets", scope: "tree", create });

function create(agent: AgentRuntime): Feature & { service: Services["secrets"] } {
  let loading: Promise<SecretScanner> | undefined;
  function loadScanner(): Promise<SecretScanner> {
    loading ??= import("./scanner.ts").then(({ SecretScanner }) => new SecretScanner(agent));
    return loading;
  }

  async function mark(read: ReadEffect, began: number): Promise<ReadEffect> {
    const scanner = await loadScanner();
    const result = await scanner.inspect(read.path, began);
    if (result === "key") return { ...read, secret: "whole" };
    if (result === "holder" && read.sliced) return { ...read, secret: "within" };
    if (result === "unscanned" && read.sliced) return { ...read, secret: "within", unchecked: true };
    const isSample = KEY_FILE.test(read.path) && (result === "sample" || (await scanner.isSample(read.path)));
    return isSample ? { ...read, sample: true } : read;
  }

  async function markReads(effects: Effect[]): Promise<Effect[]> {
    const began = performance.now();
    const marked: Effect[] = [];
    for (const effect of effects) {
      const showsContent =
        effect.kind === "read" && !effect.namesOnly && !effect.unchecked && !findDenial(effect, agent.rules);
      marked.push(showsContent ? await mark(effect, began) : effect);
    }
    return marked;
  }

  const learn = async (output: string, shownFile?: string): Promise<boolean> =>
    (await loadScanner()).learn(output, shownFile);
  return {
    refineEffects: (_, effects) => markReads(effects),
    async afterCall(_, { effects }, { text }) {
      // What is on the web is public.
      if (!effects.some(({ kind }) => kind === "network")) await learn(text);
      return undefined;
    },
    service: {
      markReads,
      isKey: async (path) => (await (await loadScanner()).inspect(path)) === "key",
      findHolders: async (folder, signal, includesBinary = false) =>
        (await loadScanner()).findHolders(folder, signal, includesBinary),
      learn,
      maskEnv: memoizeWeakly(async (env) => (await import("./scanner.ts")).maskEnv(env, agent.mask)),
    },
  };
}
