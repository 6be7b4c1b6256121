// Knows secrets by their content: in the files that are read, and in what programs print.
import { type AgentRuntime, defineFeature, type Feature, type Services } from "../../../agent/index.ts";
import type { Effect, ReadEffect } from "../../../core/effect.ts";
import { memoizeWeakly } from "../../../core/memo.ts";
import { findDenial } from "../../../policy/paths.ts";
import type { SecretFiles } from "./files.ts";

/** Of the files that are secret by their names, only keys and certificates are ever made to be published. */
const KEY_FILE = /\.(pem|key|p8|p12|pfx|ppk|jks|keystore)$|[\\/]id_\w+$/i;

export const secretsFeature = defineFeature({
  name: "secrets",
  scope: "tree",
  create,
});

function create({ workspace, mask, git, rules }: AgentRuntime): Feature & { service: Services["secrets"] } {
  const parts = { workspace, mask, git };
  let opening: Promise<SecretFiles> | undefined;
  function files(): Promise<SecretFiles> {
    opening ??= import("./files.ts").then(({ SecretFiles }) => new SecretFiles(parts));
    return opening;
  }

  async function mark(read: ReadEffect, began: number): Promise<ReadEffect> {
    const opened = await files();
    const verdict = await opened.inspect(read.path, began);
    if (verdict === "key") return { ...read, secret: "whole" };
    if (verdict === "holder" && read.sliced) return { ...read, secret: "within" };
    if (verdict === "unscanned" && read.sliced) return { ...read, secret: "within", unchecked: true };
    const isSample = KEY_FILE.test(read.path) && (verdict === "sample" || (await opened.isSample(read.path)));
    return isSample ? { ...read, sample: true } : read;
  }

  async function markReads(effects: Effect[]): Promise<Effect[]> {
    const began = performance.now();
    const marked: Effect[] = [];
    for (const effect of effects) {
      const showsContent =
        effect.kind === "read" && !effect.namesOnly && !effect.unchecked && !findDenial(effect, rules);
      marked.push(showsContent ? await mark(effect, began) : effect);
    }
    return marked;
  }

  const learn = async (output: string, shownFile?: string): Promise<boolean> =>
    (await files()).learn(output, shownFile);
  return {
    refineEffects: (_, effects) => markReads(effects),
    async afterCall(_, { effects }, { text }) {
      // What is on the web is public.
      if (!effects.some(({ kind }) => kind === "network")) await learn(text);
      return undefined;
    },
    service: {
      markReads,
      isKey: async (path) => (await (await files()).inspect(path)) === "key",
      holdersIn: async (folder, signal, includesBinary = false) =>
        (await files()).holdersIn(folder, signal, includesBinary),
      learn,
      veil: memoizeWeakly(async (env) => (await import("./variables.ts")).veil(env, parts.mask)),
    },
  };
}
