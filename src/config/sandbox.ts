import * as v from "valibot";
import { oneOf } from "./fields.ts";

export const SandboxSettings = v.object({
  backend: v.optional(oneOf(["local"]), "local"),
});

export type SandboxSettings = v.InferOutput<typeof SandboxSettings>;
