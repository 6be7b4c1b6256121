// The sandbox's settings, and which of them an untrusted project may set.
import * as v from "valibot";
import { SANDBOX_BACKENDS } from "../../../agent/index.ts";
import { count, nonEmptyText, oneOf, textList } from "../../../config/fields.ts";
import { defineSetting, type SettingDeclaration } from "../../../config/schema.ts";
import { isUnder } from "../../../config/settings.ts";

export const SandboxSettings = v.object({
  backend: v.optional(oneOf(SANDBOX_BACKENDS), "local"),
  network: v.optional(v.boolean(), false),
  writable_paths: textList,

  image: v.optional(nonEmptyText),
  engine: v.optional(oneOf(["docker", "podman"])),
  extra_args: textList,

  host: v.optional(nonEmptyText),
  port: v.optional(v.pipe(count, v.maxValue(65_535, "must be at most 65535"))),
  user: v.optional(nonEmptyText),
  key_file: v.optional(nonEmptyText),
  known_hosts_file: v.optional(nonEmptyText),
});

export type SandboxSettings = v.InferOutput<typeof SandboxSettings>;

export const sandboxSetting: SettingDeclaration<SandboxSettings> = defineSetting({
  key: "options.sandbox",
  schema: v.optional(SandboxSettings, {}),
  traits: { "options.sandbox": ["safety"] },
  tightens({ path, value }, inForce): boolean | undefined {
    if (isUnder(path, "options.sandbox.network")) return value === false;
    const isOff = sandboxSetting.read(inForce).backend === "local";
    return isUnder(path, "options.sandbox.backend") && isOff ? value === "os" || value === "local" : undefined;
  },
});
