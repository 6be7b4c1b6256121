import * as v from "valibot";
import { count, nonEmptyText, oneOf, textList } from "./fields.ts";

export const SandboxSettings = v.object({
  backend: v.optional(oneOf(["local", "os", "docker", "ssh"]), "local"),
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
